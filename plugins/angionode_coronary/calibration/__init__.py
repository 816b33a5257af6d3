"""Millimetres for a run whose header gives none: from the catheter, a known distance or a given pixel size."""
