"""A DICOM file's header, and its values as real systems write them."""

import io
import math
import os
from pathlib import Path
from typing import Any

from pydicom import Dataset, FileDataset, uid
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_file_meta_info, read_partial
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence

from angionode import limits
from angionode.errors import InputError

PIXEL_DATA = 0x7FE00010


class _BoundedFile(io.BufferedReader):
    """Stops a damaged length from making pydicom allocate gigabytes or accept half a value."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self.size = os.fstat(self.fileno()).st_size

    def read(self, size: int | None = -1, /) -> bytes:
        end = self.size if size is None or size < 0 else self.tell() + size
        if end > self.size and end - self.tell() > 132:
            raise InputError("the header is truncated or damaged: an element runs past the end of the file")
        limits.check("bytes of header", end, limits.HEADER_BYTES)
        return super().read(size)


def read_header(path: Path) -> tuple[FileDataset, int]:
    """Everything before the main image's Pixel Data, and the position of that element."""
    try:
        with _BoundedFile(path) as file:
            if file.peek(132)[128:132] == b"DICM":
                _refuse_deflate(path)
            header = read_partial(file, stop_when=lambda tag, vr, length: tag >= PIXEL_DATA, force=True)
            position = file.tell()
        _check_sequences(header, 0)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"sequences are nested past the limit of {limits.NESTING}") from None
    except Exception as error:  # pydicom raises a dozen kinds, and their texts can quote values
        raise InputError(f"the header is truncated or has a malformed element ({type(error).__name__})") from None
    return header, position


def _refuse_deflate(path: Path) -> None:
    """pydicom would inflate the whole file in memory before any limit could be checked."""
    if read_file_meta_info(path).get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        raise InputError("the deflated transfer syntax is not supported")


def _check_sequences(dataset: Dataset, depth: int) -> None:
    limits.check("levels of nested sequences", depth, limits.NESTING)
    for tag in list(dataset.keys()):
        raw = dataset.get_item(tag, keep_deferred=True)
        if isinstance(raw, RawDataElement) and raw.length != 0xFFFFFFFF and len(raw.value or b"") < raw.length:
            raise InputError("the header has a malformed sequence item" if depth else "the header is truncated")
        if (raw.VR or (dictionary_has_tag(tag) and dictionary_VR(tag))) == "SQ":
            for item in dataset[tag].value:
                _check_sequences(item, depth + 1)


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """All values of an element; none if it is absent, empty or unreadable."""
    try:
        value = dataset.get(keyword)
    except Exception:  # as above
        return []
    if value is None or value == "":
        return []
    return list(value) if isinstance(value, MultiValue | Sequence | list) else [value]


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(str(value).strip() for value in values(dataset, keyword))


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    try:
        found = [float(value) for value in values(dataset, keyword)]
    except (TypeError, ValueError):
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str) -> float:
    """The first value, or 0."""
    return next(iter(numbers(dataset, keyword)), 0.0)


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    return [item for item in values(dataset, keyword) if isinstance(item, Dataset)]


def functional_group(header: Dataset, keyword: str) -> list[Dataset]:
    """An Enhanced XA group's items: the shared one, or one for each frame."""
    groups = items(header, "SharedFunctionalGroupsSequence") + items(header, "PerFrameFunctionalGroupsSequence")
    return [item for group in groups for item in items(group, keyword)]
