"""What a destination's response means for an object."""

import logging
import ssl
from collections.abc import Mapping

from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from angionode.errors import AngionodeError
from angionode.store.job import Job
from angionode.store.receipts import DeliveryState, Reply, by_state

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30
CONNECT_SECONDS = 10
DUPLICATE, CLASS_NOT_SUPPORTED = 0x0111, 0x0122
ALREADY_STORED = 0xB00E
"""Azure's Failure Reason 45070."""
STORED, REFUSED = Reply(DeliveryState.STORED), Reply(DeliveryState.REFUSED)
SILENT = Reply(DeliveryState.WAITING, "the destination did not answer", unanswered=True)
_MEANINGS = {0xA7: "is out of resources, and may be full", 0xA9: "finds that it does not match its class"}


class AwayError(AngionodeError):
    """The destination takes nothing at all just now."""


def waiting(reason: object) -> Reply:
    return Reply(DeliveryState.WAITING, str(reason))


def tls_fault(error: ssl.SSLError) -> AwayError:
    cause = getattr(error, "verify_message", None) or (error.reason or "the connection ended").lower().replace("_", " ")
    return AwayError(f"TLS with the destination failed: {cause}")


def log_replies(job: Job, address: str, replies: Mapping[str, Reply]) -> None:
    """One line for each outcome. `replies` is by the objects' names."""
    states = {str(reply): reply.state for reply in replies.values()}
    for words, names in by_state(replies).items():
        fields = {"event": "delivery", "job": job.id, "destination": address, "status": states[words]}
        level = logging.INFO if states[words] in (DeliveryState.STORED, DeliveryState.COMMITTED) else logging.WARNING
        log.log(level, "%s to %s: %s %s", job.id, address, names, words, extra=fields)


def reply_for(status: int | None, failed: bool = False) -> Reply:
    """For a C-STORE status, or a STOW-RS Failure Reason if `failed`. Only a class is refused for good."""
    if status is None:
        return SILENT
    accepted = not failed and code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING)
    if accepted or status in (DUPLICATE, ALREADY_STORED):
        return STORED
    if status == CLASS_NOT_SUPPORTED:
        return REFUSED
    meaning = "cannot understand it" if status >> 12 == 0xC else _MEANINGS.get(status >> 8, "failed to store it")
    return waiting(f"the destination {meaning} (0x{status:04X})")
