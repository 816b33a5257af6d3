"""A result as pictures, words and codes."""
