"""A DICOM file's header, and its values as real systems write them."""

import io
import math
from dataclasses import dataclass
from typing import Any, BinaryIO

from pydicom import DataElement, Dataset, FileDataset, FileMetaDataset, uid
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_partial, read_preamble, read_sequence
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence

from angionode import limits
from angionode.dicom.read.deflate import Inflated
from angionode.errors import InputError
from angionode.files import File, open_file, size_of

PIXEL_DATA = 0x7FE00010
UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM_TAGS = (b"\xfe\xff\x00\xe0", b"\xff\xfe\xe0\x00", bytes(4))  # pydicom takes zeros for an item too


@dataclass
class _Count:
    """What has been parsed of one header. An item or element of 8 bytes costs hundreds of bytes in memory."""

    items: int = 0
    elements: int = 0

    def check(self) -> None:
        limits.check("sequence items", self.items, limits.SEQUENCE_ITEMS)
        limits.check("elements", self.elements, limits.ELEMENTS)


class _Bounded:
    """A stream for pydicom that enforces the limits, and lets no damaged length allocate gigabytes."""

    def __init__(self, stream: BinaryIO, size: float, count: _Count) -> None:
        self._read, self._size, self._count = stream.read, size, count
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if size > 132:  # pydicom itself deals with a file that ends within a tag or the preamble
            if self.tell() + size > self._size:
                raise InputError("the header is truncated or malformed: an element runs past its end")
            limits.check("bytes of header", self.tell() + size, limits.HEADER_BYTES)
        data = self._read(size)
        if size == 8:  # a tag and its length
            self._count.elements += 1
            self._count.items += data.startswith(_ITEM_TAGS)
            self._count.check()
        return data


def _bounded(stream: BinaryIO, size: float, count: _Count) -> Any:
    return _Bounded(stream, size, count)


def _at_pixel_data(tag: int, vr: str | None, length: int) -> bool:
    return tag >= PIXEL_DATA


def read_file_meta(stream: BinaryIO, size: int) -> FileMetaDataset:
    """Read group 2 from the start of a stream of `size` bytes, and leave the stream at the data set."""
    bounded = _bounded(stream, size, _Count())
    read_preamble(bounded, force=True)
    return FileMetaDataset(read_dataset(bounded, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2))


def _parse(stream: BinaryIO, size: int, count: _Count) -> tuple[FileDataset, int]:
    meta = read_file_meta(stream, size)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        # pydicom would inflate the whole file in memory before any limit could be checked.
        inflated = io.BufferedReader(Inflated(stream))
        dataset = read_dataset(_bounded(inflated, math.inf, count), False, True, stop_when=_at_pixel_data)
        header = FileDataset("", dataset, None, meta, is_implicit_VR=False)
        header.set_original_encoding(False, True, dataset.original_character_set)
        return header, inflated.tell()
    stream.seek(0)
    header = read_partial(_bounded(stream, size, count), stop_when=_at_pixel_data, force=True)
    header.buffer = header.fileobj_type = None  # or the header could be neither copied nor pickled
    return header, stream.tell()


def read_header(file: File) -> tuple[FileDataset, int]:
    """Read everything before the main image's Pixel Data.

    Returns:
        The header, and the position of the Pixel Data element: in the file, or in the inflated data set if the
        file is deflated.

    Raises:
        InputError: The header is damaged or past a limit.
    """
    count = _Count()
    try:
        with open_file(file) as stream:
            header, position = _parse(stream, size_of(file), count)
        _parse_sequences(header, 0, count)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"sequences are nested past the limit of {limits.NESTING}") from None
    except Exception as error:  # pydicom raises a dozen kinds, and their texts can quote values
        count.check()  # it also replaces our error, when that comes at an item's tag
        raise InputError(f"the header is truncated or has a malformed element ({type(error).__name__})") from None
    return header, position


def _parse_sequences(dataset: Dataset, depth: int, count: _Count) -> None:
    """pydicom leaves a sequence of defined length unparsed until it is used, which would escape the limits."""
    limits.check("levels of nested sequences", depth, limits.NESTING)
    for tag in list(dataset.keys()):
        element = dataset.get_item(tag, keep_deferred=True)
        if isinstance(element, RawDataElement):
            data = element.value or b""
            if element.length != UNDEFINED_LENGTH and len(data) < element.length:
                raise InputError("the header has a malformed sequence item" if depth else "the header is truncated")
            unstated = element.VR in (None, "UN")
            if element.VR == "SQ" or (unstated and dictionary_has_tag(tag) and dictionary_VR(tag) == "SQ"):
                sequence = read_sequence(
                    _bounded(io.BytesIO(data), len(data), count),
                    element.is_implicit_VR,
                    element.is_little_endian,
                    len(data),
                    dataset.original_character_set,
                )
                element = dataset[tag] = DataElement(tag, "SQ", sequence)
        if element.VR == "SQ":
            for item in element.value or ():
                _parse_sequences(item, depth + 1, count)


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
    """An element's values as one string, joined by backslashes; empty if it has none."""
    return "\\".join(str(value).strip() for value in values(dataset, keyword))


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """An element's values as finite numbers; none if any of them is not one."""
    try:
        found = [float(value) for value in values(dataset, keyword)]
    except (TypeError, ValueError):
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str) -> float:
    """The first value, or 0."""
    return next(iter(numbers(dataset, keyword)), 0.0)


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """A sequence's items; none if it is absent or no sequence."""
    return [item for item in values(dataset, keyword) if isinstance(item, Dataset)]


def functional_group(header: Dataset, keyword: str) -> list[Dataset]:
    """An Enhanced XA group's items: the shared one, or one for each frame."""
    groups = items(header, "SharedFunctionalGroupsSequence") + items(header, "PerFrameFunctionalGroupsSequence")
    return [item for group in groups for item in items(group, keyword)]


def frame_level(header: Dataset, group: str) -> list[Dataset]:
    """Where to look for a value that XA keeps at the top level, and Enhanced XA in the functional group `group`."""
    return [header, *functional_group(header, group)[:1]]
