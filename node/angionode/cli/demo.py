"""`angionode demo`: a node, a stand-in for the PACS and a sender, all on loopback."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import dcmread, uid
from pynetdicom import AE, evt
from rich.console import Console

from angionode import about
from angionode.cli.serve import running_node
from angionode.dicom.write.xa import xa_instance
from angionode.errors import InputError, SetupError
from angionode.inputs import open_run
from angionode.registry import plugin_entries
from angionode.settings import Settings, load_settings
from angionode.settings.addresses import Peer
from angionode.store import queries
from angionode.store.job import RunJob
from angionode.store.store import Store

LOOPBACK = "127.0.0.1"
OBJECTS = {
    uid.SegmentationStorage: ("seg.dcm", "the masks, as a DICOM SEG"),
    uid.ComprehensiveSRStorage: ("sr.dcm", "the structured report"),
    uid.SecondaryCaptureImageStorage: ("key-image.dcm", "the picture, as the PACS shows it"),
}


@contextmanager
def _receiver(out: Path, received: dict[Path, str]) -> Iterator[int]:
    def store(event: evt.Event) -> int:
        name, description = OBJECTS[event.context.abstract_syntax]
        (out / name).write_bytes(event.dataset_path.read_bytes())
        received[out / name] = description
        return 0

    entity = AE("PACS")
    for sop_class in OBJECTS:
        entity.add_supported_context(sop_class, uid.ExplicitVRLittleEndian)
    server = entity.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    assert server is not None
    try:
        yield server.server_address[1]
    finally:
        entity.shutdown()


def _send(file: Path, port: int, ae_title: str) -> None:
    run = dcmread(file, force=True)
    entity = AE("CATHLAB")
    entity.add_requested_context(
        run.SOPClassUID, run.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    )
    association = entity.associate(LOOPBACK, port, ae_title=ae_title)
    response = association.send_c_store(run)
    association.release()
    if response.get("Status") != 0:
        raise InputError(f"the node refused the run: {response.get('ErrorComment', 'no answer')}")


def _generate(file: Path) -> dict[str, Any]:
    """Write the first plugin's demo run, and return the options that it needs."""
    entry = plugin_entries()[0]
    generated = entry.load().demo()
    if generated is None:
        raise SetupError(f"the plugin {entry.name} cannot generate a run; name a DICOM file")
    xa_instance(generated.frames).save_as(file, enforce_file_format=True)
    print(generated.note)
    return {entry.name: dict(generated.options)}


def _await(store: Store, seconds: float) -> RunJob:
    deadline, job = time.monotonic() + seconds, store.spool.run(queries.run_ids(store.index)[0])
    while (status := store.status(job)).status != "failed" and not status.finished:
        if time.monotonic() > deadline:
            raise SetupError(f"nothing came back within {seconds:g} s")
        time.sleep(0.02)
    return job


def run_demo(file: Path | None, out: Path) -> bool:
    """Returns whether the run was answered or skipped, rather than failed."""
    if file and open_run(file).header is None:
        raise InputError("the demo sends DICOM; for a still or a video, use `angionode analyze`")
    out.mkdir(parents=True, exist_ok=True)
    received: dict[Path, str] = {}
    with tempfile.TemporaryDirectory() as scratch, _receiver(out, received) as pacs_port:
        source, pacs = file or Path(scratch) / "run.dcm", Peer("PACS", LOOPBACK, pacs_port)
        # What the environment says of a real node's destinations, database and TLS must not reach this one.
        own = load_settings()
        settings = Settings.model_construct(
            port=0,
            http_port=0,
            time_limit=own.time_limit,
            device=own.device,
            to=[pacs],
            data_dir=Path(scratch) / "node",
            min_free_mb=0,
            series_quiet_seconds=0,
            plugins=[plugin_entries()[0].name],
            options=own.options if file else _generate(source),
        )
        with Console(stderr=True).status("Starting the node and sending the run"), running_node(settings) as node:
            _send(source, node.port, settings.ae_title)
            sent = time.monotonic()
            job = _await(node.store, settings.time_limit + 60)
            seconds = time.monotonic() - sent
        status, reason = job.outcome() or ("failed", None)
        if status != "analyzed":
            print(f"The node {'skipped' if status == 'skipped' else 'failed on'} the run and sent nothing: {reason}")
            return status == "skipped"
        picture = out / "overlay.png"
        picture.write_bytes((job.results / picture.name).read_bytes())
    print(f"Sent one run by C-STORE. {len(received)} objects came back {seconds:.1f} s later:")
    for path, description in received.items():
        print(f"  {path}: {description}")
    print(f"{about.NOTICE}\nThe picture is at {picture.absolute()}")
    return True
