"""Reading the deflated transfer syntax at any position, without holding the whole data set."""

import io
import zlib
from typing import Any, BinaryIO

from angionode.errors import InputError

CHECKPOINT_BYTES = 2 * 2**20
_PIECE = 2**16


class Inflated(io.RawIOBase):
    """The inflated form of what follows the current position of `packed`.

    Deflate can only be read forwards. So the decompressor's state, of about 50 KB, is kept at every
    CHECKPOINT_BYTES of output, and a read that jumps starts again from the checkpoint before it.
    """

    def __init__(self, packed: BinaryIO) -> None:
        self._packed = packed
        self._checkpoints = [(zlib.decompressobj(-zlib.MAX_WBITS), packed.tell())]
        self._position = 0
        self._restore(0)

    def _restore(self, checkpoint: int) -> None:
        decompressor, self._consumed = self._checkpoints[checkpoint]
        self._decompressor, self._produced = decompressor.copy(), checkpoint * CHECKPOINT_BYTES

    def _inflate(self, most: int) -> bytes:
        """The next 1 to `most` bytes, never passing a checkpoint; none at the end."""
        most = min(most, CHECKPOINT_BYTES - self._produced % CHECKPOINT_BYTES)
        data = b""
        while not data and not self._decompressor.eof:
            self._packed.seek(self._consumed)
            piece = self._packed.read(_PIECE)
            try:
                data = self._decompressor.decompress(piece, most)
            except zlib.error:
                raise InputError("the deflated data set is damaged") from None
            self._consumed += len(piece) - len(self._decompressor.unconsumed_tail)
            if not piece:
                break
        self._produced += len(data)
        if self._produced == len(self._checkpoints) * CHECKPOINT_BYTES:
            self._checkpoints.append((self._decompressor.copy(), self._consumed))
        return data

    def readinto(self, buffer: Any) -> int:
        nearest = min(self._position // CHECKPOINT_BYTES, len(self._checkpoints) - 1)
        if not nearest * CHECKPOINT_BYTES <= self._produced <= self._position:
            self._restore(nearest)
        while self._produced < self._position:
            if not self._inflate(self._position - self._produced):
                return 0
        data = self._inflate(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            raise io.UnsupportedOperation("the end is not known before it is reached")
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
