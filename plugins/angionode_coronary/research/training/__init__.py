"""Fitting and exporting the shipped models. Needs the `train` extra; serving never imports it."""
