"""Scoring the shipped pipeline on validation data."""
