"""From a run to its folder of results, its revisions and the summary of its study."""
