"""The data folder: the record of every run, its answer and its deliveries. See docs/architecture.md.

Everything appears by an atomic rename after fsync, so a crash at any moment leaves each step whole or absent.
"""

import fcntl
import itertools
import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from angionode.answer import Status, overall, read_results
from angionode.errors import SetupError

FORMAT = "1"
STORED, REFUSED = "stored", "refused"
Receipts = dict[str, dict[str, str]]


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _publish(draft: Path, target: Path) -> None:
    for path in (*draft.rglob("*"), draft):
        _sync(path)
    draft.rename(target)
    _sync(target.parent)


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def source(self) -> Path:
        return self.folder / "source.dcm"

    @property
    def answer(self) -> Path:
        return self.folder / "answer"

    @property
    def received(self) -> float:
        return self.source.stat().st_mtime

    def outcome(self) -> tuple[Status, str | None] | None:
        """None until the run has been analysed."""
        return overall(read_results(self.answer)) if self.answer.exists() else None

    def objects(self) -> list[str]:
        """The DICOM results, as paths inside the answer."""
        return sorted(str(path.relative_to(self.answer)) for path in self.answer.rglob("*.dcm"))

    def receipts(self) -> Receipts:
        """For each destination, the last word on each object: stored, refused, or why it is still waiting."""
        path = self.folder / "receipts.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def owed(self, destination: str, settled: Sequence[str] = (STORED, REFUSED)) -> list[str]:
        states = self.receipts().get(destination, {})
        return [name for name in self.objects() if states.get(name) not in settled]


class Spool:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.incoming, self._runs = self.root / "incoming", self.root / "runs"
        marker = self.root / "format"
        if marker.exists() and (found := marker.read_text().strip()) != FORMAT:
            raise SetupError(f"{self.root} is in format {found}, and this release reads format {FORMAT}")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder if need be, keep other nodes out of it, and clear away what a crash left half done."""
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        with (self.root / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(f"another node is using {self.root}") from None
            marker = self.root / "format"
            if not marker.exists():
                if any(folder.exists() and any(folder.iterdir()) for folder in (self.incoming, self._runs)):
                    raise SetupError(f"{self.root} holds another program's files; choose an empty data folder")
                marker.with_suffix(".new").write_text(FORMAT + "\n")
                _publish(marker.with_suffix(".new"), marker)
            shutil.rmtree(self.incoming, ignore_errors=True)
            for folder in (self.incoming, self._runs):
                folder.mkdir(0o700, exist_ok=True)
            _sync(self.root)
            yield

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.incoming) as scratch:
            yield Path(scratch) / "draft"

    def free_mb(self) -> float:
        return shutil.disk_usage(self.root).free / 2**20

    def job(self, job_id: str) -> Job:
        return Job(self._runs / job_id)

    def jobs(self) -> list[Job]:
        """Oldest first."""
        return sorted((Job(source.parent) for source in self._runs.glob("*/source.dcm")), key=lambda job: job.received)

    def store(self, received: Path, key: str) -> tuple[Job, bool]:
        """Take a whole instance in, and say whether it is new. A run that failed may be sent again."""
        for attempt in itertools.count(1):
            job = self.job(key if attempt == 1 else f"{key}-{attempt}")
            if (job.outcome() or ("waiting",))[0] != "failed":
                break
        with self._draft() as draft:
            draft.mkdir()
            received.rename(draft / job.source.name)
            try:
                _publish(draft, job.folder)
            except OSError:
                if draft.exists() and job.source.exists():
                    _sync(self._runs)  # its twin may be in the middle of the same steps
                    return job, False
                raise
        return job, True

    @contextmanager
    def answering(self, job: Job) -> Iterator[Path]:
        """A folder to be made and filled, which becomes the job's answer if nothing raises."""
        with self._draft() as draft:
            yield draft
            _publish(draft, job.answer)

    def note(self, job: Job, destination: str, states: Mapping[str, str]) -> None:
        with self._draft() as draft, (job.folder / "source.dcm").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # each destination has a thread of its own
            receipts = job.receipts()
            merged = {**receipts, destination: {**receipts.get(destination, {}), **states}}
            if merged != receipts:
                draft.write_text(json.dumps(merged, indent=1))
                _publish(draft, job.folder / "receipts.json")

    def remove(self, job: Job) -> None:
        job.folder.rename(gone := self.incoming / uuid.uuid4().hex)
        shutil.rmtree(gone)

    def sweep_incoming(self, idle_seconds: float) -> None:
        """Remove what killed senders left behind."""
        for path in self.incoming.glob("*.dcm"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > idle_seconds:
                    path.unlink()
