"""Telling the kind of a file from its first bytes."""

from pathlib import Path
from typing import Literal

Kind = Literal["dicom", "still", "video"]

SUFFIXES = {".dcm", ".dicom", ".ima", ".png", ".jpg", ".jpeg", ".avi", ".mp4"}


def sniff(path: Path) -> Kind | None:
    if path.exists() and not path.is_file():
        return None  # opening a pipe would wait for ever
    with path.open("rb") as file:
        start = file.read(132)
    # Old systems leave out the preamble and start at group 2 or 8.
    if start[128:] == b"DICM" or (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"):
        return "dicom"
    if start.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        return "still"
    if start[8:12] == b"AVI " or start[4:8] == b"ftyp":
        return "video"
    return None
