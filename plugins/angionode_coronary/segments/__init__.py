"""Naming the SYNTAX segments of one frame."""
