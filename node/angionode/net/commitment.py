"""Storage commitment, push model. Open requests are kept in memory alone: after a restart, the node asks again."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydicom import Dataset, uid
from pynetdicom import evt

from angionode.dicom.read.header import items, number, text
from angionode.net.dimse import COMMITMENT, associated
from angionode.net.states import AwayError, waiting
from angionode.settings import Settings
from angionode.store.job import ResultObject
from angionode.store.receipts import DeliveryState, Reply
from angionode.store.routing import Route

WELL_KNOWN_INSTANCE = "1.2.840.10008.1.20.1.1"
UNRECOGNISED_OPERATION = 0x0211
LINGER_SECONDS = 1
"""How long the association stays open, for a peer that would rather report on it than open one of its own."""
PATIENCE, REMEMBERED = 60, 24
"""A request is repeated after this many times `retry_seconds`, and forgotten after this many repeats."""
OnReport = Callable[[Mapping[ResultObject, Reply]], None]


@dataclass(frozen=True)
class _Request:
    objects: Sequence[ResultObject]
    on_report: OnReport
    made: float = field(default_factory=time.monotonic)
    answered: threading.Event = field(default_factory=threading.Event)


class Commitments:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.patience = PATIENCE * settings.retry_seconds
        self._open: dict[str, _Request] = {}

    def ask(self, route: Route, objects: Sequence[ResultObject], on_report: OnReport) -> None:
        """Raises AwayError if the destination does not take the request. Its report may come at any later time."""
        for transaction, old in list(self._open.items()):
            if time.monotonic() - old.made > REMEMBERED * self.patience:
                self._open.pop(transaction, None)
        action = Dataset()
        action.TransactionUID, action.ReferencedSOPSequence = uid.generate_uid(None), []
        for each in objects:
            cited = Dataset()
            cited.ReferencedSOPClassUID, cited.ReferencedSOPInstanceUID = each.sop_class, each.uid
            action.ReferencedSOPSequence.append(cited)
        with associated(route, self._settings, [COMMITMENT], [(evt.EVT_N_EVENT_REPORT, self.on_report)]) as association:
            request = self._open[action.TransactionUID] = _Request(objects, on_report)
            status = None
            with suppress(RuntimeError):  # it does not offer the class, or has ended the association
                status = association.send_n_action(action, 1, COMMITMENT, WELL_KNOWN_INSTANCE)[0].get("Status")
            if status != 0:
                self._open.pop(action.TransactionUID, None)
                raise AwayError(f"the destination answered {'nothing' if status is None else f'0x{status:04X}'}")
            if request.answered.wait(LINGER_SECONDS):
                time.sleep(0.05)  # our response to its report is sent once the handler has returned

    def on_report(self, event: evt.Event) -> tuple[int, None]:
        """For EVT_N_EVENT_REPORT. What the destination has not committed to is sent again."""
        report = event.event_information
        request = self._open.pop(text(report, "TransactionUID"), None)
        if request is None:
            return UNRECOGNISED_OPERATION, None
        committed = (text(each, "ReferencedSOPInstanceUID") for each in items(report, "ReferencedSOPSequence"))
        said = dict.fromkeys(committed, Reply(DeliveryState.COMMITTED))
        for item in items(report, "FailedSOPSequence"):
            reason = f"the destination would not commit to it (0x{int(number(item, 'FailureReason')):04X})"
            said[text(item, "ReferencedSOPInstanceUID")] = waiting(reason)
        request.on_report({each: said[each.uid] for each in request.objects if each.uid in said})
        request.answered.set()
        return 0, None
