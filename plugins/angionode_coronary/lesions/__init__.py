"""Finding lesions: where the networks see one, on how many frames, and whether to report it."""
