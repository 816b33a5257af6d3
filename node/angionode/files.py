"""Opening a file that lies on disk or inside a zip, within the limits."""

import io
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, cast

from angionode import limits
from angionode.errors import InputError

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


@dataclass(frozen=True)
class Member:
    """The file at position `index` in a zip. `name` is only ever shown: nothing is written under it."""

    archive: Path
    index: int
    name: str


File = Path | Member


class _ZipStream(io.FileIO):
    """zipfile takes in a zip's whole directory with one read, and reads members in small pieces."""

    def read(self, size: int | None = -1, /) -> bytes:
        limits.check("bytes of zip directory", size or 0, limits.ZIP_DIRECTORY_BYTES)
        return super().read(size)


@lru_cache(1)
def _opened_zip(path: Path, version: tuple[int, ...]) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(_ZipStream(path))
    allowed = max(limits.ZIP_RATIO * path.stat().st_size, limits.ZIP_FREE_BYTES)
    limits.check("bytes unpacked from one zip", sum(entry.file_size for entry in archive.infolist()), allowed)
    return archive


def _zip(path: Path) -> zipfile.ZipFile:
    """The last zip stays open, since a series may take thousands of members from it."""
    status = path.stat()
    try:
        return _opened_zip(path, (status.st_ino, status.st_size, status.st_mtime_ns))
    except (*_ZIP_ERRORS, ValueError):
        raise InputError("the zip is truncated or damaged") from None


def members(archive: Path) -> list[Member]:
    """The files in a zip, in order of name. Raises InputError if it is damaged or past a limit."""
    found = []
    for index, entry in enumerate(_zip(archive).infolist()):
        parts = [part for part in entry.filename.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if parts and not entry.filename.endswith(("/", "\\")):
            found.append(Member(archive, index, "/".join(parts)))
    return sorted(found, key=lambda member: member.name.split("/"))


def path_of(file: File) -> Path:
    """The path to show for a file. A zip counts as a folder."""
    return file if isinstance(file, Path) else file.archive / file.name


def _entry(member: Member) -> zipfile.ZipInfo:
    entries = _zip(member.archive).infolist()
    if member.index >= len(entries):
        raise InputError("the zip changed while it was read")
    return entries[member.index]


def size_of(file: File) -> int:
    """The size in bytes, unpacked."""
    return file.stat().st_size if isinstance(file, Path) else _entry(file).file_size


@contextmanager
def open_file(file: File) -> Iterator[BinaryIO]:
    """Open a file to read it mostly forwards. A damaged or unsupported member of a zip raises InputError."""
    if isinstance(file, Path):
        with file.open("rb") as stream:
            yield stream
        return
    entry = _entry(file)
    if entry.flag_bits & 1:
        raise InputError("the zip is encrypted: unpack it first")
    # zipfile puts no bound on the memory that the other methods take.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("the zip is packed by another method than deflate: unpack it first")
    try:
        with _zip(file.archive).open(entry) as packed:
            yield io.BufferedReader(cast(io.RawIOBase, packed), 2**16)
    except _ZIP_ERRORS:
        raise InputError("the zip is truncated or damaged") from None


def open_seekable(file: File) -> BinaryIO:
    """Open a file to read it in any order. The caller closes it.

    A member of a zip is unpacked into a temporary file that has no name, so that not even a crash leaves it behind.
    """
    if isinstance(file, Path):
        return file.open("rb")
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    with open_file(file) as stream:
        shutil.copyfileobj(stream, copy, 2**20)
    copy.seek(0)
    return copy


def descriptor_path(stream: BinaryIO) -> str:
    """A path by which a C library can read an open file from its start.

    It serves for a file with no name, and for a name that OpenCV would crash on or take for a pattern or a URL.
    """
    stream.seek(0, os.SEEK_END)  # empties the buffer, so that the next line moves the descriptor itself
    stream.seek(0)  # macOS shares that position with whoever opens the path
    return f"/dev/fd/{stream.fileno()}"
