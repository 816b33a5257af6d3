"""Logging that keeps patient data out, as text or as JSON lines."""

import json
import logging
import traceback
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

Format = Literal["text", "json"]
FIELDS = ("event", "job", "status", "sender", "destination", "seconds")
"""What a line may carry in `extra`."""


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: vars(record)[name] for name in FIELDS if name in vars(record)}
        return json.dumps({"time": time, "level": record.levelname, "message": super().format(record), **fields})


_handler = logging.StreamHandler()


def configure(level: int, log_format: Format = "text") -> None:
    """Log our own lines from this level. The DICOM and HTTP libraries quote what peers send, so they say nothing."""
    _handler.setFormatter(
        _Json() if log_format == "json" else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[_handler])
    logging.getLogger().setLevel(level)
    for library in ("pydicom", "pynetdicom", "urllib3", "python_multipart"):
        logger = logging.getLogger(library)
        logger.propagate, logger.handlers = False, [logging.NullHandler()]
    logging.getLogger("dbos").handlers = [logging.NullHandler()]  # or it adds a handler with a format of its own
    warnings.filterwarnings("ignore", module="(pydicom|pynetdicom)")


def describe_bug(error: Exception) -> str:
    """Logs and returns where it happened, without the error's text, which may quote a header."""
    frames = traceback.extract_tb(error.__traceback__)
    logging.getLogger(__name__).error("%s\n%s", type(error).__name__, "".join(frames.format()))
    return f"internal error: {type(error).__name__} in {Path(frames[-1].filename).name}, line {frames[-1].lineno}"


def current() -> tuple[int, Format]:
    """The arguments that make a child process log alike."""
    return logging.getLogger().getEffectiveLevel(), "json" if isinstance(_handler.formatter, _Json) else "text"
