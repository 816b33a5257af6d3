"""Calling a DICOM peer: C-STORE and C-ECHO."""

import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydicom import dcmread, uid
from pynetdicom import evt
from pynetdicom.association import Association

from angionode.net import states, upper_layer
from angionode.net.states import AwayError
from angionode.settings import Settings
from angionode.store.receipts import Reply
from angionode.store.routing import Route

VERIFICATION, COMMITMENT = "1.2.840.10008.1.1", "1.2.840.10008.1.20.1"
CLASSES = {
    "seg": uid.SegmentationStorage,
    "sr": uid.ComprehensiveSRStorage,
    "key-image": uid.SecondaryCaptureImageStorage,
    "study-sr": uid.ComprehensiveSRStorage,
    "study-image": uid.SecondaryCaptureImageStorage,
}
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]


@contextmanager
def associated(
    route: Route, settings: Settings, classes: Iterable[str], handlers: Sequence[evt.EventHandlerType] = ()
) -> Iterator[Association]:
    """Raises AwayError, unless the peer has at least said which of the classes it takes."""
    peer, destination = route.peer, route.destination
    assert peer is not None
    entity = upper_layer.entity(settings.ae_title)
    entity.connection_timeout = states.CONNECT_SECONDS
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = states.TIMEOUT_SECONDS
    for sop_class in dict.fromkeys(classes):
        entity.add_requested_context(sop_class, SYNTAXES)
    faults: list[ssl.SSLError] = []
    connected: list[evt.Event] = []
    tls = None
    if destination.tls:
        context = upper_layer.tls_wrapper(settings.tls.client_context(route.name, destination.ca), faults)
        tls = context, destination.server_name or peer.host
    try:
        association = entity.associate(
            peer.host,
            peer.port,
            ae_title=peer.ae_title,
            max_pdu=upper_layer.PDU_BYTES,
            tls_args=tls,
            evt_handlers=[(evt.EVT_CONN_OPEN, upper_layer.tune), (evt.EVT_CONN_OPEN, connected.append), *handlers],
        )
    except (OSError, UnicodeError):
        raise AwayError("the destination cannot be reached: its name does not resolve") from None
    if faults:
        raise states.tls_fault(faults[0])
    if association.is_rejected and (answer := association.acceptor.primitive):
        raise AwayError(f"the destination rejects the association: {answer.reason_str.lower()}")
    if not association.is_established and not association.rejected_contexts:
        if connected:
            raise AwayError("the destination took the connection but no association; check TLS on both sides")
        raise AwayError("the destination cannot be reached")
    try:
        yield association
    finally:
        association.release()


def refused_classes(association: Association) -> set[str]:
    return {str(context.abstract_syntax) for context in association.rejected_contexts}


def send(files: Sequence[Path], route: Route, settings: Settings) -> Iterator[Reply]:
    """Send the files in order, and yield a reply for each. Raises AwayError if no association can be made.

    After an abort or a silence, the rest go on a new association. Verification and every class of result are always
    proposed: dcmtk rejects a whole association if it accepts no context, which would look like an outage.
    """
    left = [dcmread(path) for path in files]
    classes = [*(dataset.SOPClassUID for dataset in left), *CLASSES.values(), VERIFICATION]
    while left:
        with associated(route, settings, classes) as association:
            status: int | None = 0
            while left and status is not None:
                dataset = left.pop(0)
                try:
                    status = association.send_c_store(dataset, len(files) - len(left)).get("Status")
                except (RuntimeError, ValueError):  # the association has ended, or has no context for this class
                    status = states.CLASS_NOT_SUPPORTED if dataset.SOPClassUID in refused_classes(association) else None
                yield states.reply_for(status)
            if status is None:
                association.abort()  # a release would wait for a peer that has gone


def echo(route: Route, settings: Settings) -> str:
    """Raises AwayError unless the destination answers and takes something."""
    wanted = {kind: str(CLASSES[kind]) for kind in route.destination.objects}
    extra = [COMMITMENT] * route.destination.commitment
    with associated(route, settings, [VERIFICATION, *wanted.values(), *extra]) as association:
        refused = refused_classes(association)
        if refused >= set(wanted.values()):
            raise AwayError("the destination takes none of the objects")
        if COMMITMENT in refused:
            raise AwayError("the destination does not offer storage commitment")
        if VERIFICATION not in refused and association.send_c_echo().get("Status") != 0:
            raise AwayError("the destination does not answer C-ECHO with Success")
    taken = ", ".join(kind for kind, sop_class in wanted.items() if sop_class not in refused)
    left = ", ".join(kind for kind, sop_class in wanted.items() if sop_class in refused)
    return f"answers, and takes {taken}{f' but refuses {left}' if left else ''}"
