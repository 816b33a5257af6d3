"""Telling the kind of a file from its content."""

from pathlib import Path
from typing import Literal, NamedTuple

from angionode.files import File, open_file

Kind = Literal["dicom", "picture", "video", "zip"]

SUFFIXES = {
    *(".dcm", ".dicom", ".ima", ".zip", ".avi", ".mp4", ".mov"),
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm", ".webp", ".jp2"),
}
"""A file that is named like an input is one even if its content says otherwise, so that it fails and is noticed."""
_PICTURE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide")
_PICTURE_BRANDS = (b"avif", b"avis", b"mif1", b"heic", b"heix")


class Content(NamedTuple):
    """`kind` is None for anything that is not read. `size` is a picture's width and height, if its header is sound."""

    kind: Kind | None
    size: tuple[int, int] | None = None


def sniff(file: File) -> Content:
    """What a file holds, by its first bytes. Raises OSError or InputError if it cannot be opened."""
    if isinstance(file, Path) and file.exists() and not file.is_file():
        return Content(None)  # opening a pipe would wait for ever
    with open_file(file) as stream:
        start = stream.read(132)
        # Old systems leave out the preamble and start at group 2 or 8.
        if start[128:] == b"DICM" or (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00"):
            return Content("dicom")
        if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return Content("zip")
        if start[8:12] == b"AVI " or (start[4:8] in _MP4_BOXES and start[8:12] not in _PICTURE_BRANDS):
            return Content("video")
        from angionode.inputs.pictures import picture_size  # Pillow's formats take a while to load

        size = picture_size(stream)
    return Content("picture" if size or start.startswith(_PICTURE_STARTS) else None, size)
