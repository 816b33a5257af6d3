"""Taking an instance in, by C-STORE or STOW-RS. Success means that it is whole and on disk."""

import hashlib
import logging
import weakref
from collections.abc import Callable
from typing import NamedTuple

from angionode import metrics
from angionode.dicom.read.header import text
from angionode.dicom.read.instance import XA_CLASSES, open_frames
from angionode.errors import InputError, NotAngiographyError
from angionode.store.arrival import Arrival
from angionode.store.job import WEB_TITLE, Job, Sender
from angionode.store.routing import Router
from angionode.store.spool import Spool

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000


class Verdict(NamedTuple):
    status: int
    comment: str = ""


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
        arrival.finish()
        header, _ = open_frames(arrival.path)
        if self._router.names(sender, header) is None:
            return None, False
        # The hash names the job without giving anything away in a log.
        identity = [text(header, keyword) for keyword in ("SOPInstanceUID", "StudyInstanceUID", "PatientID")]
        key = hashlib.sha256(repr((identity, self._analysis)).encode()).hexdigest()[:24]
        return self._spool.store(arrival.path, key, sender)
