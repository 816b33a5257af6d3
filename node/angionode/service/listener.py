"""C-ECHO and C-STORE. Success means that the instance is whole and on disk."""

import hashlib
import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset, uid
from pynetdicom import AE, _config, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from angionode.errors import InputError, NotAngiographyError
from angionode.reading import limits
from angionode.reading.codecs import LOSSLESS, LOSSY, NATIVE
from angionode.reading.dicom import XA_CLASSES, open_frames
from angionode.reading.header import text
from angionode.service.spool import Job, Spool
from angionode.settings import Settings

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
ASSOCIATIONS = 64
IDLE_SECONDS = 600


def preference(syntax: str) -> int:
    """Lower is better: never make a sender compress lossily, nor drop the VRs if it need not."""
    tiers = ((uid.ExplicitVRLittleEndian, *LOSSLESS), NATIVE, LOSSY)
    return next((rank for rank, tier in enumerate(tiers) if syntax in tier), len(tiers))


def _failure(status: int, comment: str) -> Dataset:
    response = Dataset()
    response.Status, response.ErrorComment = status, comment[:64]
    return response


class Listener:
    """`analysis` names the models and options: under other ones, the same instance is a new job."""

    def __init__(self, settings: Settings, spool: Spool, analysis: str, submit: Callable[[Job], None]) -> None:
        self._settings, self._spool, self._analysis, self._submit = settings, spool, analysis, submit

    @contextmanager
    def listening(self) -> Iterator[int]:
        """Yields the port."""
        _config.STORE_RECV_CHUNKED_DATASET = True
        _config.UNRESTRICTED_STORAGE_SERVICE = True
        _config.LOG_HANDLER_LEVEL = "none"
        # pynetdicom streams into the default temporary folder, which must be on the spool's volume.
        usual, tempfile.tempdir = tempfile.tempdir, str(self._spool.incoming)
        entity = AE(self._settings.ae_title)
        entity.add_supported_context(Verification)
        entity.require_called_aet = True
        entity.maximum_associations, entity.maximum_pdu_size = ASSOCIATIONS, 2**20
        entity.network_timeout = IDLE_SECONDS
        handlers: list[evt.EventHandlerType] = [
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_REJECTED, self._on_rejected),
            (evt.EVT_C_STORE, self._on_store),
        ]
        try:
            server = entity.start_server((self._settings.host, self._settings.port), False, evt_handlers=handlers)
            assert server is not None
            assert server.socket is not None
            server.socket.listen(ASSOCIATIONS)  # socketserver's backlog of five would stall a burst of senders
            yield server.server_address[1]
        finally:
            entity.shutdown()
            tempfile.tempdir = usual

    def _on_request(self, event: evt.Event) -> None:
        peer = event.assoc.requestor
        request = peer.primitive
        assert request is not None
        allowed = self._settings.allow
        if allowed and not any(sender.admits(request.calling_ae_title, peer.address) for sender in allowed):
            event.assoc.acse.send_reject(0x01, 0x01, 0x03)  # permanent: calling AE title not recognised
            self._on_rejected(event)
            event.assoc.kill()
        for context in request.presentation_context_definition_list:
            context.transfer_syntax.sort(key=preference)  # the first is accepted

    def _on_rejected(self, event: evt.Event) -> None:
        peer = event.assoc.requestor
        assert peer.primitive is not None
        calling, called = peer.primitive.calling_ae_title, peer.primitive.called_ae_title
        log.warning("rejected an association from %r at %s to %r", calling, peer.address, called)

    def _on_store(self, event: evt.Event) -> int | Dataset:
        sender = event.assoc.requestor.ae_title
        try:
            if event.request.AffectedSOPClassUID not in XA_CLASSES:
                raise NotAngiographyError
            if self._spool.free_mb() < self._settings.min_free_mb:
                raise OSError(0, f"under {self._settings.min_free_mb} MB of disk is free")
            job, new = self._spool.store(event.dataset_path, self._key(event.dataset_path))
        except NotAngiographyError:
            log.info("dropped an object from %r: not X-ray angiography", sender)
            return SUCCESS
        except InputError as error:
            log.warning("refused an instance from %r: %s", sender, error)
            return _failure(CANNOT_UNDERSTAND, str(error))
        except OSError as error:
            log.error("refused an instance from %r: %s", sender, error.strerror)
            return _failure(OUT_OF_RESOURCES, error.strerror or "")
        log.info("%s received from %r%s", job.id, sender, "" if new else " again")
        self._submit(job)
        return SUCCESS

    def _key(self, path: Path) -> str:
        """Checks the instance, and names its job without giving anything away in a log."""
        limits.check("bytes", path.stat().st_size, limits.FILE_BYTES)
        header, _ = open_frames(path)
        identity = [text(header, keyword) for keyword in ("SOPInstanceUID", "StudyInstanceUID", "PatientID")]
        return hashlib.sha256(repr((identity, self._analysis)).encode()).hexdigest()[:24]
