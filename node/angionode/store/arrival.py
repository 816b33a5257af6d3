"""A file on its way into the spool."""

import errno
import os
import threading
import uuid
from contextlib import suppress
from io import FileIO

from angionode import limits
from angionode.errors import InputError
from angionode.store.spool import Spool

STRIDE = 8 * 2**20
"""Bytes between two looks at the free space."""


class Arrival:
    """A fault is kept until `finish`, so that the sender can end its message and then be told of it."""

    def __init__(self, spool: Spool, min_free_mb: int) -> None:
        self._spool, self._min_free_mb = spool, min_free_mb
        self.path = spool.incoming / f"{uuid.uuid4().hex}.dcm"
        self.closed = False
        self._fault: OSError | InputError | None = None
        self._file: FileIO | None = None
        self._syncing: threading.Thread | None = None
        self._size = self._checked = 0

    def write(self, data: bytes | memoryview) -> None:
        if self._fault:
            return
        try:
            self._size += len(data)
            limits.check("bytes", self._size, limits.FILE_BYTES)
            if self._file is None or self._size - self._checked > STRIDE:
                if self._spool.free_mb() < self._min_free_mb:
                    raise OSError(errno.ENOSPC, f"under {self._min_free_mb} MB of disk is free")
                if self._file and not (self._syncing and self._syncing.is_alive()):
                    self._syncing = threading.Thread(target=self._sync, args=[self._file.fileno()], daemon=True)
                    self._syncing.start()
                self._file, self._checked = self._file or FileIO(self.path, "x"), self._size
            left = memoryview(data)
            while left:
                left = left[self._file.write(left) :]
        except (OSError, InputError) as error:
            self._fault = error.with_traceback(None)
            self._let_go()

    def _sync(self, descriptor: int) -> None:
        """The disk works while the rest arrives. A write error is reported to one fsync only, so it must be kept."""
        try:
            os.fsync(descriptor)
        except OSError as error:
            self._fault = error.with_traceback(None)

    def finish(self) -> None:
        """Raises whatever went wrong."""
        if self._syncing:
            self._syncing.join()
        if self._fault:
            raise self._fault

    def _let_go(self) -> None:
        if self._syncing:
            self._syncing.join()
        with suppress(OSError):
            if self._file:
                self._file.close()
        with suppress(OSError):
            self.path.unlink()

    def close(self) -> None:
        """Removes the file, unless the spool has taken it."""
        self._let_go()
        self.closed = True
