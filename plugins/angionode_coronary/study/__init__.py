"""A study's runs as one answer: each lesion once, what was read and what was not, and the dominance."""
