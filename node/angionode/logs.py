"""Logging that keeps patient data out."""

import logging
import warnings


def configure(level: int) -> None:
    """Log our own lines from this level. The DICOM libraries quote header values in theirs, so they say nothing."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger().setLevel(level)
    for library in ("pydicom", "pynetdicom", "highdicom"):
        logger = logging.getLogger(library)
        logger.propagate, logger.handlers = False, [logging.NullHandler()]
    warnings.filterwarnings("ignore", module="(pydicom|pynetdicom|highdicom)")
