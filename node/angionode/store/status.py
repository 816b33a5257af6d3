"""Where each run stands: the spool read against today's destinations, for the queues, the page and the metrics."""

import time
from dataclasses import dataclass
from pathlib import PurePath

from pydicom import Dataset

from angionode.dicom.read.header import read_header, text
from angionode.errors import InputError
from angionode.results.folder import overall, read_results
from angionode.store.job import COMMITTED, DAMAGE, DAMAGED, REFUSED, STORED, Job, Receipts, Sender
from angionode.store.routing import Route, Router
from angionode.store.spool import Spool

WAITING, UNSENT = "waiting", "waiting: not sent yet"
SETTLED_SECONDS = 3
"""A folder may change again within one tick of its file system's clock, so a younger reading is not kept."""


@dataclass(frozen=True)
class Delivery:
    """The state of each object that this route takes."""

    route: Route
    states: dict[str, str]

    @property
    def owed(self) -> list[str]:
        return [name for name, state in self.states.items() if state not in (STORED, COMMITTED, REFUSED)]

    @property
    def uncommitted(self) -> list[str]:
        return [name for name, state in self.states.items() if state == STORED and self.route.destination.commitment]

    @property
    def done(self) -> bool:
        return not (self.owed or self.uncommitted or REFUSED in self.states.values())


@dataclass(frozen=True)
class JobStatus:
    job: Job
    received: float
    changed: float
    status: str
    reason: str | None
    statements: list[str]
    senders: list[Sender]
    objects: list[str]
    receipts: Receipts
    deliveries: dict[str, Delivery]

    @property
    def finished(self) -> bool:
        """Failed runs and undelivered results are never finished."""
        if self.status in (WAITING, "failed"):
            return False
        return not self.objects or (bool(self.deliveries) and all(each.done for each in self.deliveries.values()))

    @property
    def can_retry(self) -> bool:
        stuck = any({*each.states.values()} - {STORED, COMMITTED, UNSENT} for each in self.deliveries.values())
        return stuck or (self.status == "failed" and not self.objects)

    def patient(self) -> dict[str, str]:
        """For people's eyes only: never log it."""
        header = _header(self.job)
        name = " ".join(text(header, "PatientName").replace("^", " ").split())
        return {"name": name[:200], "id": text(header, "PatientID")[:64], "series": text(header, "SeriesNumber")[:12]}


def _header(job: Job) -> Dataset:
    try:
        return read_header(job.source)[0]
    except InputError:
        return Dataset()


class StatusReader:
    """Every change to a run is a rename into its folder, so a reading holds until the folder's time changes."""

    def __init__(self, spool: Spool, router: Router) -> None:
        self._spool, self.router = spool, router
        self._kept: dict[str, JobStatus] = {}

    def entry(self, job: Job) -> JobStatus:
        changed, senders, receipts = job.folder.stat().st_mtime, job.senders(), job.receipts()
        results = read_results(job.answer) if job.answer.exists() else []
        status, reason = overall(results) if results else (WAITING, None)
        objects, deliveries = job.objects() if results else [], {}
        if objects:
            for route in self.router.routes(senders, _header(job) if self.router.reads_headers else Dataset()):
                known = receipts.get(route.address, {})
                taken = [name for name in objects if PurePath(name).stem in route.destination.objects]
                deliveries[route.address] = Delivery(route, {name: known.get(name, UNSENT) for name in taken})
        statements = [line for result in results for line in result.get("statements", [])]
        return JobStatus(job, job.received, changed, status, reason, statements, senders, objects, receipts, deliveries)

    def entries(self) -> list[JobStatus]:
        """Oldest first."""
        entries, settled = [], time.time() - SETTLED_SECONDS
        for job in map(self._spool.job, self._spool.job_ids()):
            try:
                kept = self._kept.get(job.id)
                entries.append(kept if kept and kept.changed == job.folder.stat().st_mtime else self.entry(job))
            except DAMAGE:  # which must not stop the other runs
                if job.source.exists():  # or it has just been deleted
                    entries.append(JobStatus(job, time.time(), time.time(), "failed", DAMAGED, [], [], [], {}, {}))
        self._kept = {entry.job.id: entry for entry in entries if entry.changed < settled}
        return sorted(entries, key=lambda entry: entry.received)
