"""The data folder: the record of every run, its answer and its deliveries. See docs/architecture.md.

Everything appears by an atomic rename after fsync, so a crash at any moment leaves each step whole or absent.
"""

import fcntl
import itertools
import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from angionode.errors import SetupError
from angionode.store.job import REFUSED, Job, Sender

FORMAT = "1"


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


class Spool:
    """Drafts are made in `drafts`: the node's are in `incoming`, and a worker has a folder of its own."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.incoming, self.members, self._runs = (self.root / name for name in ("incoming", "members", "runs"))
        self.drafts, self.wake = self.incoming, self.root / "wake"
        if (found := self.read("format")) not in (None, FORMAT):
            raise SetupError(f"{self.root} is in format {found}, and this release reads format {FORMAT}")

    def existing(self) -> "Spool":
        if self.read("format") is None:
            raise SetupError(f"{self.root} is not a node's data folder; name it with --data-dir")
        return self

    def read(self, name: str) -> str | None:
        """One of the one-line files at the top."""
        return (self.root / name).read_text().strip() if (self.root / name).exists() else None

    def write(self, name: str, line: str) -> None:
        if self.read(name) != line:
            (draft := self.root / f"{name}.new").write_text(line + "\n")
            _publish(draft, self.root / name)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder if need be, keep other nodes out of it, and clear away what a crash left half done."""
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        if {path.name for path in self.root.iterdir()} <= {"lost+found"} and self.root.stat().st_uid == os.getuid():
            self.root.chmod(0o700)  # a new volume; a folder that has other uses keeps its mode
        with (self.root / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(f"another node is using {self.root}") from None
            folders = (self.incoming, self.members, self._runs)
            if self.read("format") is None and any(each.exists() and any(each.iterdir()) for each in folders):
                raise SetupError(f"{self.root} holds another program's files; choose an empty data folder")
            self.write("format", FORMAT)
            shutil.rmtree(self.incoming, ignore_errors=True)
            self.write("identity", self.read("identity") or uuid.uuid4().hex)
            for folder in folders:
                folder.mkdir(exist_ok=True)
                folder.chmod(0o700)
            _sync(self.root)
            yield

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.drafts, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch) / "draft"

    @contextmanager
    def _editing(self, job: Job) -> Iterator[None]:
        with job.source.open("r+b") as lock:  # NFS locks only what is open for writing
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _replace(self, path: Path, value: object) -> None:
        with self._draft() as draft:
            draft.write_text(json.dumps(value, indent=1))
            _publish(draft, path)

    def free_mb(self) -> float:
        return shutil.disk_usage(self.root).free / 2**20

    def job(self, job_id: str) -> Job:
        return Job(self._runs / job_id)

    def find(self, job_id: str) -> Job | None:
        """For an id that comes from outside."""
        found = re.fullmatch(r"[0-9a-f]{24}(-[0-9]{1,9})?", job_id) and self.job(job_id).source.exists()
        return self.job(job_id) if found else None

    def job_ids(self) -> list[str]:
        return os.listdir(self._runs)

    def store(self, received: Path, key: str, sender: Sender) -> tuple[Job, bool]:
        """Take a whole instance in, and say whether it is new. A run that failed may be sent again."""
        for attempt in itertools.count(1):
            job = self.job(key if attempt == 1 else f"{key}-{attempt}")
            if (job.outcome() or ("waiting",))[0] != "failed":
                break
        with self._draft() as draft:
            draft.mkdir()
            received.rename(draft / job.source.name)
            (draft / "senders.json").write_text(json.dumps([sender]))
            try:
                _publish(draft, job.folder)
                return job, True
            except OSError:
                if not (draft.exists() and job.source.exists()):
                    raise
        _sync(self._runs)  # its twin may be in the middle of the same steps
        with self._editing(job):
            if sender not in (senders := job.senders()):
                self._replace(job.folder / "senders.json", [*senders, sender])
        return job, False

    @contextmanager
    def answering(self, job: Job) -> Iterator[Path]:
        """A folder to be made and filled, which becomes the job's answer if nothing raises and it has none yet."""
        with self._draft() as draft:
            yield draft
            _publish(draft, job.answer)

    def note(self, job: Job, address: str, states: Mapping[str, str]) -> None:
        with self._editing(job):
            receipts = job.receipts()
            merged = {**receipts, address: {**receipts.get(address, {}), **states}}
            if merged != receipts:
                self._replace(job.folder / "receipts.json", merged)

    def offer_again(self, job: Job) -> None:
        """A destination may have been set up for the class that it refused."""
        for address, states in job.receipts().items():
            if refused := [name for name, state in states.items() if state == REFUSED]:
                self.note(job, address, dict.fromkeys(refused, "waiting: refused before"))

    def retry(self, job: Job) -> None:
        """Undo a failure or a refusal, and tell the node. An answer with objects stays: they may have been sent."""
        with self._editing(job):
            if (job.outcome() or ("waiting",))[0] == "failed" and not job.objects():
                self.discard(job.answer)
        self.offer_again(job)
        self.wake.touch()

    def discard(self, folder: Path) -> None:
        folder.rename(gone := self.drafts / uuid.uuid4().hex)
        shutil.rmtree(gone, ignore_errors=True)

    def sweep_incoming(self, idle_seconds: float) -> None:
        """Remove what broken connections left behind."""
        for path in self.incoming.glob("*.dcm"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > idle_seconds:
                    path.unlink()
