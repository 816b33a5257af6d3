"""Storage commitment, push model. Open requests are kept in memory alone: after a restart, the node asks again."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from pydicom import Dataset, uid
from pydicom.filereader import read_file_meta_info
from pynetdicom import evt

from angionode.dicom.read.header import items, number, text
from angionode.net.dimse import COMMITMENT, associated
from angionode.net.states import AwayError, log_states
from angionode.settings import Settings
from angionode.store.job import COMMITTED, Job
from angionode.store.routing import Route
from angionode.store.spool import Spool

WELL_KNOWN_INSTANCE = "1.2.840.10008.1.20.1.1"
UNRECOGNISED_OPERATION = 0x0211
LINGER_SECONDS = 1
"""How long the association stays open, for a peer that would rather report on it than open one of its own."""
PATIENCE, REMEMBERED = 60, 24
"""A request is repeated after this many times `retry_seconds`, and forgotten after this many repeats."""


@dataclass(frozen=True)
class _Request:
    job: Job
    address: str
    names: dict[str, str]
    made: float = field(default_factory=time.monotonic)
    answered: threading.Event = field(default_factory=threading.Event)


class Commitments:
    def __init__(self, settings: Settings, spool: Spool) -> None:
        self._settings, self._spool = settings, spool
        self._patience = PATIENCE * settings.retry_seconds
        self._open: dict[str, _Request] = {}
        self._asked: dict[tuple[str, str], float] = {}

    def due(self, job: Job, address: str) -> bool:
        return time.monotonic() - self._asked.get((job.id, address), -self._patience) >= self._patience

    def ask(self, job: Job, route: Route, names: list[str]) -> None:
        """Raises AwayError if the destination does not take the request."""
        for transaction, old in list(self._open.items()):
            if time.monotonic() - old.made > REMEMBERED * self._patience:
                self._open.pop(transaction, None)
        action, instances = Dataset(), {}
        action.TransactionUID, action.ReferencedSOPSequence = uid.generate_uid(None), []
        for name in names:
            meta, cited = read_file_meta_info(job.answer / name), Dataset()
            cited.ReferencedSOPClassUID = meta.MediaStorageSOPClassUID
            cited.ReferencedSOPInstanceUID = meta.MediaStorageSOPInstanceUID
            action.ReferencedSOPSequence.append(cited)
            instances[str(meta.MediaStorageSOPInstanceUID)] = name
        with associated(route, self._settings, [COMMITMENT], [(evt.EVT_N_EVENT_REPORT, self.on_report)]) as association:
            request = self._open[action.TransactionUID] = _Request(job, route.address, instances)
            self._asked[job.id, route.address] = request.made
            status = None
            with suppress(RuntimeError):  # it does not offer the class, or has ended the association
                status = association.send_n_action(action, 1, COMMITMENT, WELL_KNOWN_INSTANCE)[0].get("Status")
            if status != 0:
                self._open.pop(action.TransactionUID, None)
                self._asked.pop((job.id, route.address), None)
                raise AwayError(f"the destination answered {'nothing' if status is None else f'0x{status:04X}'}")
            if request.answered.wait(LINGER_SECONDS):
                time.sleep(0.05)  # our response to its report is sent once the handler has returned

    def on_report(self, event: evt.Event) -> tuple[int, None]:
        """For EVT_N_EVENT_REPORT. What the destination has not committed to is sent again."""
        report = event.event_information
        request = self._open.pop(text(report, "TransactionUID"), None)
        if request is None:
            return UNRECOGNISED_OPERATION, None
        said = {text(each, "ReferencedSOPInstanceUID"): COMMITTED for each in items(report, "ReferencedSOPSequence")}
        for each in items(report, "FailedSOPSequence"):
            reason = f"waiting: the destination would not commit to it (0x{int(number(each, 'FailureReason')):04X})"
            said[text(each, "ReferencedSOPInstanceUID")] = reason
        states = {name: said[instance] for instance, name in request.names.items() if instance in said}
        job, address = request.job, request.address
        if job.source.exists():
            self._spool.note(job, address, states)
        if len(states) == len(request.names):
            self._asked.pop((job.id, address), None)
        log_states(job, address, states)
        request.answered.set()
        return 0, None
