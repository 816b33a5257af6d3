"""Finding each frame in a DICOM file's Pixel Data, and decoding one at a time to its stored values."""

import io
import struct
import threading
import weakref
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydicom import FileDataset, uid

from angionode import limits
from angionode.dicom.read.codecs import CODECS, NATIVE
from angionode.dicom.read.deflate import Inflated
from angionode.dicom.read.header import UNDEFINED_LENGTH, number, read_file_meta, text
from angionode.errors import InputError
from angionode.files import File, open_seekable, size_of

Span = tuple[int, int]
"""A position in the file and a length, in bytes."""
ITEM, END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
GREY = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
COLOUR = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_PARTIAL_422", "YBR_ICT", "YBR_RCT")
MOST_PADDING = 4096


def transfer_syntax(header: FileDataset) -> uid.UID:
    """The file's transfer syntax. One with no file meta information is in the default one."""
    return uid.UID(text(header.file_meta, "TransferSyntaxUID") or uid.ImplicitVRLittleEndian)


def frame_count(header: FileDataset) -> int:
    """Number of Frames, which a single-frame instance may leave out."""
    return max(int(number(header, "NumberOfFrames")), 1)


class StoredFrames:
    """The frames of one instance, as (rows, columns) or (rows, columns, 3) arrays of the values in the file.

    Making one decodes nothing, but proves that the Pixel Data is whole and holds as many frames as the header says.
    `position` is where `read_header` stopped.
    """

    def __init__(self, file: File, header: FileDataset, position: int) -> None:
        syntax = transfer_syntax(header)
        self._codec = CODECS.get(syntax)
        self._order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
        self._lock = threading.Lock()
        self._stream: BinaryIO = open_seekable(file)
        weakref.finalize(self, self._stream.close)
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            read_file_meta(self._stream, size_of(file))
            self._stream = io.BufferedReader(Inflated(self._stream))
        start, length = self._find_value(position)
        if syntax not in NATIVE and syntax not in CODECS:
            raise InputError(f"the transfer syntax is not supported: {syntax.name if syntax.keyword else 'unknown'}")
        self._describe(header)
        count = frame_count(header)
        limits.check("frames", count, limits.FRAMES)
        if (length == UNDEFINED_LENGTH) != (self._codec is not None):
            raise InputError("the Pixel Data is not encoded as the transfer syntax says")
        self._spans = self._fragments(start, size_of(file)) if self._codec else self._native(start, length, count)
        if len(self._spans) != count:
            raise InputError(f"Number of Frames is {count}, but the Pixel Data holds {len(self._spans)}")

    def _read(self, position: int, length: int) -> bytes:
        with self._lock:
            self._stream.seek(position)
            return self._stream.read(length)

    def _find_value(self, position: int) -> Span:
        element = self._read(position, 12)
        size = 12 if element[4:8] in (b"OB\0\0", b"OW\0\0", b"UN\0\0") else 8
        if element[:4] != struct.pack(f"{self._order}HH", 0x7FE0, 0x10) or len(element) < size:
            raise InputError("there is no Pixel Data: the file is truncated or its header is malformed")
        self._big_endian_words = self._order == ">" and element[4:6] == b"OW"
        return position + size, struct.unpack(f"{self._order}L", element[size - 4 : size])[0]

    def _describe(self, header: FileDataset) -> None:
        self.shape = int(number(header, "Rows")), int(number(header, "Columns"))
        limits.check_shape(*self.shape)
        photometric, samples = text(header, "PhotometricInterpretation"), int(number(header, "SamplesPerPixel")) or 1
        if photometric not in {1: GREY, 3: COLOUR}.get(samples, ()):
            raise InputError("Photometric Interpretation is not supported, or contradicts Samples per Pixel")
        self._decoded_shape = self.shape if samples == 1 else (*self.shape, 3)
        self._planar = samples == 3 and number(header, "PlanarConfiguration") == 1
        self._paired = photometric.endswith("422")
        allocated, stored = int(number(header, "BitsAllocated")), int(number(header, "BitsStored"))
        # A compressed stream has a depth of its own, so there the header's is only a hint.
        self._allocated = 16 if self._codec and 8 < allocated < 16 else allocated
        if self._allocated not in (8, 16) or not 6 <= (stored or allocated) <= (16 if self._codec else allocated):
            raise InputError(f"{stored} Bits Stored in {allocated} allocated is not supported")

    def _native(self, start: int, length: int, count: int) -> list[list[Span]]:
        each = int(np.prod(self._decoded_shape)) * self._allocated // 8
        self._paired &= length < count * each  # decompressing tools often leave YBR_FULL_422 on whole pixels
        each = each * 2 // 3 if self._paired else each
        stride = self._stride(start, length, count, each)
        if length < count * each:
            raise InputError(
                f"Pixel Data is truncated or Number of Frames wrong: {length / each:.1f} of {count} frames"
            )
        if length // stride != count:
            raise InputError(f"Number of Frames is {count}, but the Pixel Data holds {length // stride}")
        if length - count * stride > 1024:
            raise InputError("the Pixel Data is longer than Rows, Columns and Number of Frames allow")
        if not self._read(start + length - 1, 1):
            raise InputError(f"the Pixel Data is truncated: it ends before its {length:,} bytes")
        return [[(start + index * stride, each)] for index in range(count)]

    def _stride(self, start: int, length: int, count: int, each: int) -> int:
        """Bytes from one frame to the next. Some writers pad every frame, and not only the last."""
        padding = length // count - each
        if count == 1 or length % count > 1 or not 0 < padding < min(MOST_PADDING, each):
            return each
        if padding == 1 and each % 2:
            return each + 1
        gaps = b"".join(self._read(start + n * (each + padding) - padding, padding) for n in (1, count // 2, count))
        return each + padding if len(set(gaps)) == 1 else each

    def _fragments(self, position: int, size: int) -> list[list[Span]]:
        """Walk the items. The offset table is not read: it may be empty, and is sometimes wrong."""
        assert self._codec is not None
        frames: list[list[Span]] = []
        for index in range(limits.FRAGMENTS + 2):
            start = self._read(position, 16)
            if start[:4] == END:
                return frames
            length = int.from_bytes(start[4:8], "little")
            if len(start) < 8 or (start[:4] == ITEM and position + 8 + length > size):
                raise InputError(f"the Pixel Data is truncated in frame {len(frames) + 1}")
            if start[:4] != ITEM:
                raise InputError(f"the Pixel Data has a malformed item after frame {len(frames)}")
            if index and length:
                if not frames or not self._codec.starts or start[8:].startswith(self._codec.starts):
                    frames.append([])
                frames[-1].append((position + 8, length))
            position += 8 + length
        raise InputError(f"the Pixel Data is past the limit of {limits.FRAGMENTS:,} fragments")

    def _unpack(self, data: bytes) -> NDArray[Any]:
        values = np.frombuffer(data, f"{self._order}u{self._allocated // 8}")
        if self._big_endian_words and self._allocated == 8:
            values = values.view(np.uint16).byteswap().view(np.uint8)
        if self._paired:  # two luminances, then the chrominance that they share
            pairs = values.reshape(-1, 4)
            values = np.c_[pairs[:, :2].ravel(), pairs[:, 2:].repeat(2, axis=0)]
        elif self._planar:
            values = values.reshape(3, -1).T
        return values.reshape(self._decoded_shape).astype(values.dtype.newbyteorder("="), copy=False)

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: int) -> NDArray[Any]:
        spans = self._spans[index]
        limits.check("bytes in one frame", sum(length for _, length in spans), 6 * limits.SIDE**2)
        data = b"".join(self._read(*span) for span in spans)
        try:
            if self._codec:
                return self._codec.decode(data, self._decoded_shape, self._allocated).reshape(self._decoded_shape)
            return self._unpack(data)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"frame {index + 1} cannot be decoded: {error}") from None
