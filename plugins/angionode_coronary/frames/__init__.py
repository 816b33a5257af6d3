"""Choosing the frames of a run that are worth reading."""
