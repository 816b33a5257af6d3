"""What a destination's answer means for an object."""

import logging
import ssl
from collections.abc import Mapping

from angionode.errors import AngionodeError
from angionode.store.job import COMMITTED, REFUSED, STORED, Job, by_state

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30
CONNECT_SECONDS = 10
DUPLICATE, CLASS_NOT_SUPPORTED = 0x0111, 0x0122
SILENT = "waiting: the destination did not answer"


class AwayError(AngionodeError):
    """The destination takes nothing at all just now, so there is no use in going on to the next run."""


def tls_fault(error: ssl.SSLError) -> AwayError:
    cause = getattr(error, "verify_message", None) or (error.reason or "the connection ended").lower().replace("_", " ")
    return AwayError(f"TLS with the destination failed: {cause}")


def log_states(job: Job, address: str, states: Mapping[str, str]) -> None:
    for state, names in by_state(states).items():
        fields = {"event": "delivery", "job": job.id, "destination": address, "status": state.partition(":")[0]}
        level = logging.INFO if state in (STORED, COMMITTED) else logging.WARNING
        log.log(level, "%s to %s: %s %s", job.id, address, names, state, extra=fields)


def state_of(status: int | None, failed: bool = False) -> str:
    """For a C-STORE status or a STOW-RS failure reason. Any failure may pass, so only a class is refused for good."""
    if status is None:
        return SILENT
    success_or_warning = status in (0x0000, 0x0001, 0x0107, 0x0116) or status >> 12 == 0xB
    if status == DUPLICATE or (success_or_warning and not failed):
        return STORED
    return REFUSED if status == CLASS_NOT_SUPPORTED else f"waiting: the destination answered 0x{status:04X}"
