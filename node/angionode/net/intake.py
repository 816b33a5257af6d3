"""Taking an instance in, by C-STORE or STOW-RS. Success means that it is whole and on disk."""

import logging
import time
import weakref
from typing import NamedTuple

from pydicom import uid

from angionode import metrics
from angionode.dicom.read.instance import open_frames
from angionode.errors import InputError, NotAngiographyError
from angionode.store import queries
from angionode.store.arrival import Arrival
from angionode.store.instances import file_instance
from angionode.store.job import Facts, RunJob
from angionode.store.routing import WEB_TITLE, Sender
from angionode.store.store import Store

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
BY_RULE = "a run that a rule drops"


class Verdict(NamedTuple):
    status: int
    comment: str = ""


def _drop_unless_an_image(sop_class: uid.UID) -> None:
    """A report or a waveform is dropped unread, so that neither its size nor a full disk makes its sender fail."""
    if sop_class.keyword and "Image" not in sop_class.keyword:
        raise NotAngiographyError(sop_class.name)


class Intake:
    """`analysis` names the models and options: under other ones, the same instance is a new job."""

    def __init__(self, store: Store, min_free_mb: int, analysis: str) -> None:
        self._store, self._min_free_mb, self._analysis = store, min_free_mb, analysis
        self.dropped = store.dropped
        """The objects that were acknowledged and not kept, by their kind."""
        self.draining = False
        self._arrivals: weakref.WeakValueDictionary[int, Arrival] = weakref.WeakValueDictionary()

    @property
    def busy(self) -> bool:
        return any((arrival := each()) and not arrival.closed for each in self._arrivals.valuerefs())

    def begin(self) -> Arrival:
        arrival = Arrival(self._store.spool, self._min_free_mb)
        self._arrivals[id(arrival)] = arrival
        return arrival

    def accept(self, arrival: Arrival, sender: Sender, sop_class: str | None = None) -> Verdict:
        """`sop_class` is the one that the sender names, if it does."""
        job, verdict, level = None, Verdict(SUCCESS), logging.INFO
        try:
            if sop_class:
                _drop_unless_an_image(uid.UID(sop_class))
            job, new = self._file(arrival, sender)
            if job is None:
                outcome, line = "dropped", "dropped a run from {}: a rule says so"
                self._count_dropped(BY_RULE)
            else:
                outcome, line = ("stored", "received from {}") if new else ("duplicate", "received from {} again")
        except NotAngiographyError as error:
            outcome, line = "dropped", f"dropped an object from {{}}: {error}"
            self._count_dropped(error.kind)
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
        if verdict.status != SUCCESS:
            queries.note_refusal(self._store.index, sender, verdict.comment)
        return verdict

    def _count_dropped(self, kind: str) -> None:
        self.dropped[kind] += 1
        metrics.DROPPED.labels(kind).inc()

    def _file(self, arrival: Arrival, sender: Sender) -> tuple[RunJob | None, bool]:
        arrival.finish()
        header, _ = open_frames(arrival.path)
        if self._store.router.names(sender, header) is None:
            return None, False
        return file_instance(self._store, arrival.path, Facts.of(header, time.time(), self._analysis), sender)
