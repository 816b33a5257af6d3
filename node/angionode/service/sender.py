"""One attempt to send results by C-STORE."""

from collections.abc import Mapping
from pathlib import Path

from pydicom import dcmread, uid
from pynetdicom import AE

from angionode.service.spool import REFUSED, STORED
from angionode.settings import Destination

AWAY = "waiting: the destination cannot be reached, or rejects the association"
TIMEOUT_SECONDS = 30
CLASS_NOT_SUPPORTED = 0x0122


def _state(status: int | None) -> str:
    if status is None:
        return "waiting: the destination did not answer"
    # A warning means stored with changes; 0x0111 means that it has the instance already.
    if status in (0x0000, 0x0001, 0x0107, 0x0111, 0x0116) or status >> 12 == 0xB:
        return STORED
    return REFUSED if status == CLASS_NOT_SUPPORTED else f"waiting: the destination answered 0x{status:04X}"


def send(files: Mapping[str, Path], destination: Destination, ae_title: str) -> dict[str, str]:
    """Send the files over one association, and return the state of each."""
    datasets = {name: dcmread(path) for name, path in files.items()}
    entity = AE(ae_title)
    entity.connection_timeout = 10
    entity.acse_timeout = entity.dimse_timeout = TIMEOUT_SECONDS
    for sop_class in {dataset.SOPClassUID for dataset in datasets.values()}:
        entity.add_requested_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
    try:
        association = entity.associate(destination.host, destination.port, ae_title=destination.ae_title)
    except OSError:  # the name does not resolve
        return dict.fromkeys(files, AWAY)
    refused = {context.abstract_syntax for context in association.rejected_contexts}
    if not association.is_established and not refused:
        return dict.fromkeys(files, AWAY)
    states = {}
    try:
        for name, dataset in datasets.items():
            try:
                status = association.send_c_store(dataset).get("Status")
            except (RuntimeError, ValueError):  # the association has ended, or has no context for this class
                status = CLASS_NOT_SUPPORTED if dataset.SOPClassUID in refused else None
            states[name] = _state(status)
    finally:
        association.release()
    return states
