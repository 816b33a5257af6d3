"""Taking an instance in, by C-STORE or STOW-RS. Success means that it is whole and on disk."""

import errno
import hashlib
import logging
import os
import uuid
import weakref
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from typing import NamedTuple

from angionode.errors import InputError, NotAngiographyError
from angionode.reading import limits
from angionode.reading.dicom import XA_CLASSES, open_frames
from angionode.reading.header import text
from angionode.service import metrics
from angionode.service.job import WEB_TITLE, Job, Sender
from angionode.service.routing import Router
from angionode.service.spool import Spool

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
STRIDE = 8 * 2**20
"""Bytes between two looks at the free space."""


class Verdict(NamedTuple):
    status: int
    comment: str = ""


class Arrival:
    """A file on its way in. A fault is kept, not raised, so that the sender can finish and then be told of it."""

    def __init__(self, spool: Spool, min_free_mb: int) -> None:
        self._spool, self._min_free_mb = spool, min_free_mb
        self.path = spool.incoming / f"{uuid.uuid4().hex}.dcm"
        self.fault: OSError | InputError | None = None
        self.closed = False
        self._file: FileIO | None = None
        self._size = self._checked = 0

    def write(self, data: bytes | memoryview) -> None:
        if self.fault:
            return
        try:
            self._size += len(data)
            limits.check("bytes", self._size, limits.FILE_BYTES)
            if self._file is None or self._size - self._checked > STRIDE:
                if self._spool.free_mb() < self._min_free_mb:
                    raise OSError(errno.ENOSPC, f"under {self._min_free_mb} MB of disk is free")
                self._file = self._file or FileIO(self.path, "x")
                if hasattr(os, "posix_fadvise"):  # starts the writing that the final fsync would have to wait for
                    os.posix_fadvise(self._file.fileno(), self._checked, 0, os.POSIX_FADV_DONTNEED)
                self._checked = self._size
            left = memoryview(data)
            while left:
                left = left[self._file.write(left) :]
        except (OSError, InputError) as error:
            self.fault = error.with_traceback(None)
            self.path.unlink(missing_ok=True)

    def close(self) -> None:
        """Removes the file, unless the spool has taken it."""
        self.closed = True
        with suppress(OSError):
            if self._file:
                self._file.close()
            self.path.unlink()


class Intake:
    """`analysis` names the models and options: under other ones, the same instance is a new job."""

    def __init__(
        self, spool: Spool, router: Router, min_free_mb: int, analysis: str, submit: Callable[[Job], None]
    ) -> None:
        self._spool, self._router, self._min_free_mb = spool, router, min_free_mb
        self._analysis, self._submit = analysis, submit
        self.draining = False
        self._arrivals: weakref.WeakValueDictionary[int, Arrival] = weakref.WeakValueDictionary()

    @property
    def busy(self) -> bool:
        return any((arrival := each()) and not arrival.closed for each in self._arrivals.valuerefs())

    def begin(self) -> Arrival:
        arrival = Arrival(self._spool, self._min_free_mb)
        self._arrivals[id(arrival)] = arrival
        return arrival

    def accept(self, arrival: Arrival, sender: Sender, sop_class: str | None = None) -> Verdict:
        """`sop_class` is the one that the sender names, if it does."""
        job, verdict, level = None, Verdict(SUCCESS), logging.INFO
        try:
            if sop_class is not None and sop_class not in XA_CLASSES:
                raise NotAngiographyError
            job, new = self._store(arrival, sender)
            if job is None:
                outcome, line = "dropped", "dropped a run from {}: a rule says so"
            else:
                outcome, line = ("stored", "received from {}") if new else ("duplicate", "received from {} again")
        except NotAngiographyError:
            outcome, line = "dropped", "dropped an object from {}: not X-ray angiography"
        except InputError as error:
            outcome, line, level = "malformed", "refused an instance from {}: ", logging.WARNING
            verdict = Verdict(CANNOT_UNDERSTAND, str(error))
        except OSError as error:
            outcome, line, level = "no_space", "refused an instance from {}: ", logging.ERROR
            verdict = Verdict(OUT_OF_RESOURCES, error.strerror or "")
        metrics.INSTANCES.labels("stow-rs" if sender.ae_title == WEB_TITLE else "c-store", outcome).inc()
        fields = {"event": "instance", "status": outcome, "sender": sender.ae_title} | ({"job": job.id} if job else {})
        words = line.format(repr(sender.ae_title)) + verdict.comment
        log.log(level, "%s", f"{job.id} {words}" if job else words, extra=fields)
        if job:
            self._submit(job)
        return verdict

    def _store(self, arrival: Arrival, sender: Sender) -> tuple[Job | None, bool]:
        if arrival.fault:
            raise arrival.fault
        header, _ = open_frames(arrival.path)
        if self._router.names(sender, header) is None:
            return None, False
        # The hash names the job without giving anything away in a log.
        identity = [text(header, keyword) for keyword in ("SOPInstanceUID", "StudyInstanceUID", "PatientID")]
        key = hashlib.sha256(repr((identity, self._analysis)).encode()).hexdigest()[:24]
        return self._spool.store(arrival.path, key, sender)
