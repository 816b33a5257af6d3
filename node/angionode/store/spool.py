"""The data folder, which is the record of every run, its results and its deliveries. See docs/architecture.md.

Everything appears by an atomic rename after fsync, so a crash at any moment leaves each step whole or absent.
"""

import fcntl
import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from angionode.errors import SetupError
from angionode.store.job import STUDY_PREFIX, Job, RunJob, StudyJob
from angionode.store.receipts import Receipts

FORMAT, MIGRATING = "2", "1 to 2"
"""Releases that know only format 1 refuse a folder whose migration has begun."""
JOB_ID = re.compile(rf"({STUDY_PREFIX})?[0-9a-f]{{24}}(-[0-9]{{1,9}})?")
SYNCS_AT_ONCE = 16
"""A file system serves syncs that come together with one commit of its journal."""


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(draft: Path, target: Path) -> None:
    """Put a file or a folder in its place for good. Raises OSError if a folder with content is there already."""
    if inside := list(draft.rglob("*")):
        with ThreadPoolExecutor(SYNCS_AT_ONCE) as pool:
            list(pool.map(sync, inside))
    sync(draft)
    draft.rename(target)
    sync(target.parent)


class Spool:
    """Drafts are made in `drafts`: the node's are in `incoming`, and a worker has a folder of its own."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.incoming, self.members = self.root / "incoming", self.root / "members"
        self.runs, self.studies, self._changed = self.root / "runs", self.root / "studies", self.root / "changed"
        self.drafts = self.incoming
        if (found := self.read("format")) not in (None, "1", MIGRATING, FORMAT):
            raise SetupError(f"{self.root} is in format {found}, and this release reads formats up to {FORMAT}")

    def existing(self) -> "Spool":
        if self.read("format") is None:
            raise SetupError(f"{self.root} is not a node's data folder; name it with --data-dir")
        return self

    def migrated(self) -> "Spool":
        if self.existing().read("format") != FORMAT:
            raise SetupError(f"{self.root} is from an earlier release; start `angionode serve` on it first")
        return self

    def read(self, name: str) -> str | None:
        """One of the one-line files at the top."""
        return (self.root / name).read_text().strip() if (self.root / name).exists() else None

    def write(self, name: str, line: str) -> None:
        if self.read(name) != line:
            (draft := self.root / f"{name}.new").touch(0o600)
            draft.write_text(line + "\n")
            publish(draft, self.root / name)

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
            added, found = [self.studies, self._changed], self.read("format")
            folders = [self.incoming, self.members, self.runs, *added]
            if any(each.exists() and any(each.iterdir()) for each in {None: folders, "1": added}.get(found, [])):
                raise SetupError(f"{self.root} holds another program's files; choose an empty data folder")
            self.write("format", FORMAT if found in (None, FORMAT) else MIGRATING)
            shutil.rmtree(self.incoming, ignore_errors=True)
            self.write("identity", self.read("identity") or uuid.uuid4().hex)
            for folder in folders:
                folder.mkdir(exist_ok=True)
                folder.chmod(0o700)
            sync(self.root)
            yield

    def dropped(self) -> Counter[str]:
        """How many objects the node has acknowledged and not kept, by their kind."""
        return Counter(json.loads(self.read("dropped") or "{}"))

    def save_dropped(self, counts: Counter[str]) -> None:
        if counts:
            self.write("dropped", json.dumps(dict(counts)))

    def free_mb(self) -> float:
        return shutil.disk_usage(self.root).free / 2**20

    def run(self, job_id: str) -> RunJob:
        return RunJob(self.runs / job_id)

    def study(self, job_id: str) -> StudyJob:
        return StudyJob(self.studies / job_id)

    def job(self, job_id: str) -> Job:
        return self.study(job_id) if job_id.startswith(STUDY_PREFIX) else self.run(job_id)

    def find(self, job_id: str) -> Job | None:
        """For an id that comes from outside."""
        return self.job(job_id) if JOB_ID.fullmatch(job_id) and self.job(job_id).folder.exists() else None

    def job_ids(self) -> set[str]:
        """The names of the folders of runs and studies, none of which is opened."""
        return self.differing(set())

    def differing(self, known: set[str]) -> set[str]:
        """The jobs that have a folder and are not among the known, and the known that have no folder."""
        names = chain.from_iterable(os.listdir(folder) for folder in (self.runs, self.studies) if folder.exists())
        return set(filter(JOB_ID.fullmatch, known.symmetric_difference(names)))

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A free path on the spool's volume. What is not published by the end of the block is removed."""
        with tempfile.TemporaryDirectory(dir=self.drafts, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch) / "draft"

    def save(self, job: Job, name: str, value: object) -> None:
        """Write or replace one of a job's JSON files."""
        with self.draft() as draft:
            draft.write_text(json.dumps(value, indent=1))
            publish(draft, job.folder / name)

    def mark(self, job: Job, **changes: Any) -> None:
        """Set fields of the job's `Marks`."""
        if (marks := replace(job.marks(), **changes)) != job.marks():
            self.save(job, "marks.json", asdict(marks))

    def save_receipts(self, job: Job, receipts: Receipts) -> None:
        self.save(job, "deliveries.json", receipts.to_json())

    def create(self, job: RunJob, source: Path, files: Mapping[str, object]) -> None:
        """Publish a run's folder, with `source` moved into it beside these JSON files."""
        with self.draft() as draft:
            draft.mkdir()
            source.rename(draft / job.source.name)
            for name, value in files.items():
                (draft / name).write_text(json.dumps(value, indent=1))
            publish(draft, job.folder)

    @contextmanager
    def locked(self, job: Job) -> Iterator[None]:
        """Keep every other thread, process and machine from changing the job. Not re-entrant."""
        with (job.folder / "lock").open("ab") as lock:  # NFS locks only what is open for writing
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextmanager
    def editing(self, job: Job) -> Iterator[None]:
        """Lock the job, and first leave word that the index must read it again: a crash cannot hide the change."""
        with self.locked(job):
            if not (self._changed / job.id).exists():
                (self._changed / job.id).touch()
                sync(self._changed)
            yield

    def changed(self) -> set[str]:
        """The jobs that have been edited since the index read them."""
        return set(os.listdir(self._changed)) if self._changed.exists() else set()

    def indexed(self, job_id: str) -> None:
        """Call it with the job still locked."""
        (self._changed / job_id).unlink(missing_ok=True)

    def discard(self, folder: Path) -> None:
        folder.rename(gone := self.drafts / uuid.uuid4().hex)
        shutil.rmtree(gone, ignore_errors=True)

    def sweep_incoming(self, idle_seconds: float) -> None:
        """Remove what broken connections left behind."""
        for path in self.incoming.glob("*.dcm"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > idle_seconds:
                    path.unlink()
