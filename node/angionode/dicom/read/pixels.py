"""Finding each frame in a DICOM file's Pixel Data, and decoding one at a time."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydicom import FileDataset, uid

from angionode import limits
from angionode.dicom.read.codecs import CODECS, NATIVE
from angionode.dicom.read.header import number, text
from angionode.errors import InputError

Span = tuple[int, int]
ITEM, END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
UNDEFINED = 0xFFFFFFFF


class DicomFrames:
    """Making one proves that the Pixel Data is whole and holds as many frames as the header says."""

    def __init__(self, path: Path, header: FileDataset, position: int) -> None:
        self._path, self._size = path, path.stat().st_size
        syntax = uid.UID(text(header.file_meta, "TransferSyntaxUID") or uid.ImplicitVRLittleEndian)
        self._codec = CODECS.get(syntax)
        self._order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
        with path.open("rb", buffering=0) as file:
            file.seek(position)
            length = self._read_length(file)
            if syntax not in NATIVE and syntax not in CODECS:
                raise InputError(
                    f"the transfer syntax is not supported: {syntax.name if syntax.keyword else 'unknown'}"
                )
            count = self._describe(header)
            if (length == UNDEFINED) != (self._codec is not None):
                raise InputError("the Pixel Data is not encoded as the transfer syntax says")
            self._spans = self._fragments(file) if self._codec else self._native(file.tell(), length, count)
        if len(self._spans) != count:
            raise InputError(f"Number of Frames is {count}, but the Pixel Data holds {len(self._spans)}")

    def _read_length(self, file: BinaryIO) -> int:
        element = file.read(8)
        explicit = element[4:] in (b"OB\0\0", b"OW\0\0", b"UN\0\0")
        length = file.read(4) if explicit else element[4:]
        if element[:4] != struct.pack(f"{self._order}HH", 0x7FE0, 0x10) or len(length) < 4:
            raise InputError("there is no Pixel Data: the file is truncated or its header is malformed")
        return int(struct.unpack(f"{self._order}L", length)[0])

    def _describe(self, header: FileDataset) -> int:
        self.shape = int(number(header, "Rows")), int(number(header, "Columns"))
        limits.check_shape(*self.shape)
        photometric = text(header, "PhotometricInterpretation")
        if number(header, "SamplesPerPixel") > 1 or photometric not in ("MONOCHROME1", "MONOCHROME2"):
            raise InputError("Photometric Interpretation is not MONOCHROME1 or MONOCHROME2")
        self._allocated = int(number(header, "BitsAllocated"))
        self._stored = int(number(header, "BitsStored")) or self._allocated
        if self._allocated not in (8, 16) or not 6 <= self._stored <= self._allocated:
            raise InputError(f"{self._stored} Bits Stored in {self._allocated} allocated is not supported")
        # One exclusive-or moves signed values above zero and turns MONOCHROME1 over.
        self._flip = (number(header, "PixelRepresentation") == 1) << (self._stored - 1)
        self._flip ^= (photometric == "MONOCHROME1") * (2**self._stored - 1)
        count = max(int(number(header, "NumberOfFrames")), 1)
        limits.check("frames", count, limits.FRAMES)
        return count

    def _native(self, start: int, length: int, count: int) -> list[list[Span]]:
        each = self.shape[0] * self.shape[1] * self._allocated // 8
        if start + length > self._size:
            raise InputError(f"the Pixel Data is truncated: {self._size - start:,} of {length:,} bytes are there")
        if length < count * each:
            raise InputError(
                f"Pixel Data is truncated or Number of Frames wrong: {length / each:.1f} of {count} frames"
            )
        if length % each > 1 and length // each == count and length - count * each > 1024:
            raise InputError("the Pixel Data is longer than Rows, Columns and Number of Frames allow")
        return [[(start + index * each, each)] for index in range(length // each)]

    def _fragments(self, file: BinaryIO) -> list[list[Span]]:
        """Walk the items. The offset table is not read: it may be empty, and is sometimes wrong."""
        assert self._codec is not None
        frames: list[list[Span]] = []
        position = file.tell()
        for index in range(limits.FRAGMENTS + 2):
            file.seek(position)
            start = file.read(16)
            if start[:4] == END:
                return frames
            length = int.from_bytes(start[4:8], "little")
            if len(start) < 8 or (start[:4] == ITEM and position + 8 + length > self._size):
                raise InputError(f"the Pixel Data is truncated in frame {len(frames) + 1}")
            if start[:4] != ITEM:
                raise InputError(f"the Pixel Data has a malformed item after frame {len(frames)}")
            if index and length:
                if not frames or not self._codec.starts or start[8:].startswith(self._codec.starts):
                    frames.append([])
                frames[-1].append((position + 8, length))
            position += 8 + length
        raise InputError(f"the Pixel Data is past the limit of {limits.FRAGMENTS:,} fragments")

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: int) -> NDArray[Any]:
        spans = self._spans[index]
        limits.check("bytes in one frame", sum(length for _, length in spans), 4 * limits.SIDE**2)
        with self._path.open("rb", buffering=0) as file:
            data = b"".join(_read(file, span) for span in spans)
        try:
            if self._codec:
                frame = self._codec.decode(data, self.shape, self._allocated)
            else:
                frame = np.frombuffer(data, f"{self._order}u{self._allocated // 8}")
            frame = frame.reshape(self.shape).astype(np.uint8 if self._stored <= 8 else np.uint16, copy=False)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"frame {index + 1} cannot be decoded: {error}") from None
        if self._stored not in (8, 16):
            frame = frame & (2**self._stored - 1)  # the unused bits can hold an overlay
        return frame ^ self._flip if self._flip else frame


def _read(file: BinaryIO, span: Span) -> bytes:
    file.seek(span[0])
    return file.read(span[1])
