"""`angionode demo`: a node, a stand-in for the PACS and a sender, all on loopback."""

import datetime
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, evt
from rich.console import Console

from angionode import about
from angionode.cli.lifetime import Signals
from angionode.cli.serve import Node, running_node
from angionode.dicom.write.objects import STUDY_IMAGE_SERIES, STUDY_SR_SERIES
from angionode.dicom.write.xa import xa_instance
from angionode.errors import InputError, SetupError
from angionode.inputs import open_run
from angionode.registry import plugin_entries
from angionode.settings import Settings, load_settings
from angionode.settings.addresses import Peer
from angionode.store import queries
from angionode.store.status import JobStatus
from angionode.web.link import sign_in_link

LOOPBACK = "127.0.0.1"
OBJECTS = {
    uid.SegmentationStorage: ("seg", "the masks, as a DICOM SEG"),
    uid.ComprehensiveSRStorage: ("sr", "the structured report"),
    uid.SecondaryCaptureImageStorage: ("key-image", "the picture, as the PACS shows it"),
}
STUDY_OBJECTS = {
    STUDY_SR_SERIES: ("study-sr", "the study's report"),
    STUDY_IMAGE_SERIES: ("study-image", "the study's summary, as the PACS shows it"),
}


@contextmanager
def _receiver(out: Path, received: dict[Path, str]) -> Iterator[int]:
    """Stores the first object of each kind as KIND.dcm, and further ones as KIND-2.dcm and so on."""
    counts: Counter[str] = Counter()

    def store(event: evt.Event) -> int:
        series = dcmread(event.dataset_path, stop_before_pixels=True).SeriesNumber
        kind, description = STUDY_OBJECTS.get(series) or OBJECTS[event.context.abstract_syntax]
        counts[kind] += 1
        path = out / (f"{kind}.dcm" if counts[kind] == 1 else f"{kind}-{counts[kind]}.dcm")
        path.write_bytes(event.dataset_path.read_bytes())
        received[path] = description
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


def _send(runs: Sequence[Dataset], port: int, ae_title: str) -> None:
    entity, syntax = AE("CATHLAB"), runs[0].file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    entity.add_requested_context(runs[0].SOPClassUID, syntax)
    association = entity.associate(LOOPBACK, port, ae_title=ae_title)
    responses = [association.send_c_store(run) for run in runs]
    association.release()
    for response in responses:
        if response.get("Status") != 0:
            raise InputError(f"the node refused the run: {response.get('ErrorComment', 'no answer')}")


def drawn_study() -> tuple[list[Dataset], dict[str, Any], str]:
    """The first plugin's demo runs as one study of today, the options that they need, and its note for the user."""
    entry = plugin_entries()[0]
    if (demo := entry.load().demo()) is None:
        raise SetupError(f"the plugin {entry.name} cannot generate a run; name a DICOM file")
    study: dict[Any, Any] = {"StudyInstanceUID": uid.generate_uid(None), "StudyDate": f"{datetime.date.today():%Y%m%d}"}
    study |= {"PatientName": "Demo^Drawn", "PatientID": "DRAWN-1"}
    runs = [xa_instance(frames) for frames, _ in demo.runs]
    for number, (run, (_, elements)) in enumerate(zip(runs, demo.runs, strict=True), 1):
        run.update(study | dict(elements))
        run.SeriesNumber, run.AcquisitionTime = number, f"10{2 * number:02}00"
    return runs, {entry.name: dict(demo.options)}, demo.note


def _await(node: Node, seconds: float, stop: Signals | None) -> list[JobStatus]:
    """The runs in order and then their study, once nothing more is to come."""
    deadline, store = time.monotonic() + seconds, node.store
    runs = queries.run_ids(store.index)[::-1]
    while True:
        statuses = store.statuses([*runs, store.index.study_of(runs[0]) or ""])
        if all(each.status == "failed" or each.finished for each in statuses):
            return statuses
        if time.monotonic() > deadline or (stop and stop.stop.is_set()):
            raise SetupError(f"nothing came back within {seconds - deadline + time.monotonic():.0f} s")
        time.sleep(0.05)


def _report(statuses: Sequence[JobStatus], received: dict[Path, str], seconds: float, out: Path) -> None:
    *runs, study = statuses
    count = "one run" if len(runs) == 1 else f"{len(runs)} runs"
    print(f"Sent {count} by C-STORE. {len(received)} objects came back {seconds:.1f} s later:")
    for description in dict.fromkeys(received.values()):
        print(f"  {', '.join(path.name for path, own in received.items() if own == description)}: {description}")
    print(*study.statements, about.NOTICE, sep="\n")
    pictures = (study, "study.png", "The summary"), (runs[0], "overlay.png", "The picture")
    for status, name, title in pictures:
        for path in (path for folder in status.job.revisions()[-1:] for path in folder.glob(name)):
            (out / name).write_bytes(path.read_bytes())
            print(f"{title} is at {(out / name).absolute()}")


def run_demo(file: Path | None, out: Path, wait: bool) -> bool:
    """Returns whether no run failed. With `wait`, the node then serves its pages until SIGINT or SIGTERM."""
    if file and open_run(file).header is None:
        raise InputError("the demo sends DICOM; for a still or a video, use `angionode analyze`")
    out.mkdir(parents=True, exist_ok=True)
    # What the environment says of a real node's destinations, database and TLS must not reach this one.
    own = load_settings()
    runs, options, note = ([dcmread(file, force=True)], own.options, "") if file else drawn_study()
    for line in filter(None, (note, not wait and "To end at the review pages, add --wait.")):
        print(line)
    received: dict[Path, str] = {}
    signals = Signals() if wait else None
    with tempfile.TemporaryDirectory() as scratch, _receiver(out, received) as pacs_port:
        settings = Settings.model_construct(
            port=0,
            http_port=0,
            time_limit=own.time_limit,
            device=own.device,
            to=[Peer("PACS", LOOPBACK, pacs_port)],
            data_dir=Path(scratch) / "node",
            min_free_mb=0,
            series_quiet_seconds=0,
            study_quiet_seconds=1,
            plugins=[plugin_entries()[0].name],
            options=options,
        )
        with running_node(settings) as node:
            with Console(stderr=True).status("Sending the runs, and waiting for their results"):
                _send(runs, node.port, settings.ae_title)
                sent = time.monotonic()
                statuses = _await(node, len(runs) * settings.time_limit + 60, signals)
            for run in (each for each in statuses[:-1] if each.status != "analyzed"):
                verb = "skipped" if run.status == "skipped" else "failed on"
                print(f"The node {verb} the run and sent nothing: {run.reason}")
            if received:
                _report(statuses, received, time.monotonic() - sent, out)
            if signals:
                print("Review, correct and sign at this link; what you sign comes back too. Ctrl-C ends the demo.")
                print(sign_in_link(node.store.spool), flush=True)
                signals.stop.wait()
    return all(each.status != "failed" for each in statuses)
