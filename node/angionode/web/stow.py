"""STOW-RS, inbound. Each part is streamed to the spool, and judged as a C-STORE is."""

import asyncio
from contextlib import suppress

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydicom import Dataset
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from angionode.dicom.read.header import read_header, text
from angionode.errors import InputError
from angionode.net.intake import CANNOT_UNDERSTAND, OUT_OF_RESOURCES, SUCCESS, Intake, Verdict
from angionode.net.listener import IDLE_SECONDS
from angionode.store.arrival import Arrival
from angionode.store.routing import WEB_TITLE, Sender
from angionode.web.guard import client_address

MOST_PARTS = 10_000


class _Upload:
    def __init__(self, boundary: bytes, intake: Intake, sender: Sender, study: str | None) -> None:
        self._intake, self._sender, self._study = intake, sender, study
        self._arrival: Arrival | None = None
        self.ended = False
        self.stored: list[Dataset] = []
        self.failed: list[Dataset] = []
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_part_data": self._write,
                "on_part_end": self._judge,
                "on_end": lambda: setattr(self, "ended", True),
            },
        )

    def _begin(self) -> None:
        if len(self.stored) + len(self.failed) == MOST_PARTS:
            raise HTTPException(413, f"the request is past the limit of {MOST_PARTS:,} instances")
        self._arrival = self._intake.begin()

    def _write(self, data: bytes, start: int, end: int) -> None:
        assert self._arrival is not None
        self._arrival.write(memoryview(data)[start:end])

    def _judge(self) -> None:
        assert self._arrival is not None
        header, item = Dataset(), Dataset()
        with suppress(InputError):
            header = read_header(self._arrival.path)[0]
        if header and self._study and text(header, "StudyInstanceUID") != self._study:
            verdict = Verdict(CANNOT_UNDERSTAND, "the instance is of another study than the URL names")
        else:
            verdict = self._intake.accept(self._arrival, self._sender)
        self.close()
        meta = getattr(header, "file_meta", Dataset())
        uids = [
            (text(header, key) or text(meta, f"MediaStorage{key}"))[:64] for key in ("SOPClassUID", "SOPInstanceUID")
        ]
        if all(uids):
            item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = uids
        if verdict.status == SUCCESS:
            item.RetrieveURL = None  # required, and empty since nothing can be retrieved from the node
        else:
            item.FailureReason, item.ErrorComment = verdict.status, verdict.comment[:64]
        (self.stored if verdict.status == SUCCESS else self.failed).append(item)

    def close(self) -> None:
        if self._arrival:
            self._arrival.close()

    def response(self) -> JSONResponse:
        answer, status = Dataset(), 200
        answer.RetrieveURL = None
        if self.stored:
            answer.ReferencedSOPSequence = self.stored
        if named := [item for item in self.failed if "ReferencedSOPInstanceUID" in item]:
            answer.FailedSOPSequence = named
        if nameless := [item for item in self.failed if "ReferencedSOPInstanceUID" not in item]:
            answer.OtherFailuresSequence = nameless
        if self.failed:
            no_space = any(item.FailureReason == OUT_OF_RESOURCES for item in self.failed)
            status = 202 if self.stored else 503 if no_space else 409
        return JSONResponse(answer.to_json_dict(), status, media_type="application/dicom+json")


async def store_instances(request: Request, intake: Intake, study: str | None) -> JSONResponse:
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    parts = parameters.get(b"type", b"application/dicom").lower()
    if (kind.lower(), parts) != (b"multipart/related", b"application/dicom") or "content-encoding" in request.headers:
        raise HTTPException(415, 'send multipart/related; type="application/dicom", with no content encoding')
    if not 0 < len(boundary := parameters.get(b"boundary", b"")) <= 200:
        raise HTTPException(400, "the Content-Type names no usable boundary")
    if intake.draining:
        raise HTTPException(503, "the node is stopping")
    upload, chunks = _Upload(boundary, intake, Sender(WEB_TITLE, client_address(request)), study), request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(chunks, b""), IDLE_SECONDS):
            await run_in_threadpool(upload.parser.write, chunk)
    except (FormParserError, ClientDisconnect, TimeoutError):
        upload.ended = False
    finally:
        upload.close()
    if not upload.ended or not (upload.stored or upload.failed):
        raise HTTPException(400, "the multipart body is empty, malformed or cut short")
    return upload.response()
