"""The DICOM port: C-ECHO, C-STORE, and the reports of storage commitment."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import Dataset, uid
from pynetdicom import build_role, evt

from angionode import metrics
from angionode.dicom.read.codecs import LOSSLESS, LOSSY, NATIVE
from angionode.net import upper_layer
from angionode.net.commitment import Commitments
from angionode.net.dimse import COMMITMENT, VERIFICATION
from angionode.net.intake import CANNOT_UNDERSTAND, Intake, Verdict
from angionode.settings import Settings
from angionode.store.routing import Sender

log = logging.getLogger(__name__)

ASSOCIATIONS = 64
IDLE_SECONDS = 600


def preference(syntax: str) -> int:
    """Lower is better: never make a sender compress lossily, nor drop the VRs if it need not."""
    tiers = ((uid.ExplicitVRLittleEndian, *LOSSLESS), NATIVE, LOSSY)
    return next((rank for rank, tier in enumerate(tiers) if syntax in tier), len(tiers))


def _turned_away(message: str, *arguments: object) -> None:
    metrics.REJECTIONS.labels("c-store").inc()
    log.warning(message, *arguments, extra={"event": "rejected"})


class Listener:
    def __init__(self, settings: Settings, intake: Intake, commitments: Commitments) -> None:
        self._settings, self._intake, self._commitments = settings, intake, commitments

    @contextmanager
    def listening(self) -> Iterator[int]:
        """Yields the port."""
        entity = upper_layer.entity(self._settings.ae_title)
        entity.add_supported_context(VERIFICATION)
        entity.add_supported_context(COMMITMENT, scu_role=True, scp_role=True)
        entity.require_called_aet = True
        entity.maximum_associations, entity.network_timeout = ASSOCIATIONS, IDLE_SECONDS
        handlers: list[evt.EventHandlerType] = [
            (evt.EVT_CONN_OPEN, upper_layer.tune),
            (evt.EVT_CONN_CLOSE, upper_layer.abandon),
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_REJECTED, self._on_rejected),
            (evt.EVT_C_STORE, self._on_store),
            (evt.EVT_N_EVENT_REPORT, self._commitments.on_report),
        ]
        with upper_layer.streaming_into(self._intake.begin):
            server = upper_layer.make_server(
                entity,
                (self._settings.host, self._settings.port),
                self._settings.tls.server_context(),
                handlers,
                lambda address: self._settings.admits(None, address),
                _turned_away,
            )
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield server.server_address[1]
            finally:
                entity.shutdown()

    def _on_request(self, event: evt.Event) -> None:
        admitted = self._settings.admits(*upper_layer.peer_of(event.assoc))
        if self._intake.draining or not admitted:
            # Transient, temporary congestion; or permanent, calling AE title not recognised.
            event.assoc.acse.send_reject(*((0x02, 0x03, 0x01) if admitted else (0x01, 0x01, 0x03)))
            self._on_rejected(event)
            event.assoc.kill()
        assert event.assoc.requestor.primitive is not None
        for context in event.assoc.requestor.primitive.presentation_context_definition_list:
            context.transfer_syntax.sort(key=preference)  # the first is accepted
        # When it accepts every storage class, pynetdicom negotiates this role but leaves it out of its response.
        if role := event.assoc.requestor.role_selection.get(uid.UID(COMMITMENT)):
            event.assoc.acceptor.add_negotiation_item(build_role(COMMITMENT, bool(role.scu_role), bool(role.scp_role)))

    def _on_rejected(self, event: evt.Event) -> None:
        request, answer = event.assoc.requestor.primitive, event.assoc.acceptor.primitive
        assert request is not None
        assert answer is not None
        calling, address = upper_layer.peer_of(event.assoc)
        cause = answer.reason_str.lower()
        _turned_away(
            "rejected an association from %r at %s to %r: %s", calling, address, request.called_ae_title, cause
        )

    def _on_store(self, event: evt.Event) -> Dataset:
        verdict = Verdict(CANNOT_UNDERSTAND, "the request has no data set")
        if arrival := upper_layer.arrival_of(event):
            sender = Sender(*upper_layer.peer_of(event.assoc))
            verdict = self._intake.accept(arrival, sender, event.request.AffectedSOPClassUID)
        response = Dataset()
        response.Status = verdict.status
        if verdict.comment:
            response.ErrorComment = verdict.comment[:64]
        return response
