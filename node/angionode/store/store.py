"""The spool and its index, kept in step. The node reads and changes the data folder through this."""

import logging
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from angionode.settings import Settings
from angionode.store import migration
from angionode.store.index import Index
from angionode.store.job import Job, RunJob, StudyJob, short_hash
from angionode.store.routing import Router
from angionode.store.spool import FORMAT, Spool
from angionode.store.status import JobStatus, run_status, study_status

log = logging.getLogger(__name__)

INDEX = "index.sqlite"
BATCH = 100
"""Folders read for one transaction of the index."""


class Store:
    def __init__(self, spool: Spool, index: Index, router: Router) -> None:
        self.spool, self.index, self.router = spool, index, router
        self._routing = short_hash(router.description)
        self.changed = threading.Event()
        """Set whenever the index has changed, so that new work need not wait for a poll."""
        self.dropped = spool.dropped()
        """Counted in memory and saved once a second, so that a CT's thousands of slices cost no further write."""

    def status(self, job: Job) -> JobStatus:
        """Read from the job's folder. Raises FileNotFoundError if a run's has been deleted."""
        if isinstance(job, StudyJob):
            return study_status(job, self.index.runs_of(job.id), self.router)
        assert isinstance(job, RunJob)
        return run_status(job, self.router)

    def statuses(self, job_ids: Iterable[str]) -> list[JobStatus]:
        """Those that have been deleted are left out."""
        found = []
        for job in map(self.spool.job, job_ids):
            with suppress(FileNotFoundError):
                found.append(self.status(job))
        return found

    @contextmanager
    def editing(self, job: Job) -> Iterator[None]:
        """Make every change to a job's folder inside this block. What the change calls for then follows by itself."""
        with self.spool.editing(job):
            yield
        self.refresh(job)

    def mark(self, job: Job, **changes: Any) -> None:
        """Set fields of the job's `Marks`."""
        with self.editing(job):
            self.spool.mark(job, **changes)

    def mark_each(self, changes: Mapping[Job, Mapping[str, Any]]) -> None:
        """As `mark`, in order, for many jobs. Their study is read again once a batch, not once a job."""
        for job, own in changes.items():
            with self.spool.editing(job):
                self.spool.mark(job, **own)
        self._refresh_all([job.id for job in changes])

    def refresh(self, *jobs: Job) -> None:
        """Read these folders into the index, or remove from it those that are gone."""
        with ExitStack() as locks:
            runs = []
            for job in sorted(jobs, key=lambda job: job.id):
                with suppress(FileNotFoundError):
                    if job.folder.is_dir():
                        locks.enter_context(self.spool.locked(job))
                    if isinstance(job, RunJob):
                        migration.migrate_run(self.spool, job)
                        runs.append(self._remember_routes(self.status(job)))
                    elif job.folder.is_dir():
                        self._remember_routes(self.status(job))
            self.put(runs, [job.id for job in jobs])
            for job in jobs:
                self.spool.indexed(job.id)
        self.changed.set()

    def put(self, runs: Sequence[JobStatus], job_ids: Collection[str] = ()) -> None:
        """Replace the rows of `job_ids` by those of `runs`, and make the rows of all their studies again."""
        with self.index.transaction():
            studies = {run.facts.study for run in runs}
            for job in map(self.spool.job, job_ids):
                studies.add(job.id if isinstance(job, StudyJob) else self.index.study_of(job.id) or "")
                self.index.remove(job.id)
            for run in runs:
                self.index.put_run(run, self._routing)
            for study in map(self.spool.study, studies - {""}):
                if (its_runs := self.index.runs_of(study.id)) or study.folder.exists():
                    self.index.put_study(study_status(study, its_runs, self.router), self._routing)
                else:
                    self.index.remove(study.id)

    def _remember_routes(self, status: JobStatus) -> JobStatus:
        """Save a destination's new name or address, and one that takes only the summary: the header will expire."""
        receipts, outdated = status.receipts, []
        for delivery in status.deliveries:
            route, own = delivery.route, receipts.get(delivery.route.key)
            known = own and (own.name, own.address) == (route.name, route.address)
            if not known and (receipts.history(route) or not delivery.objects):
                outdated.append(route)
        for route in outdated:
            receipts.put(route, {})
        if outdated:
            self.spool.save_receipts(status.job, receipts)
        return status

    def _refresh_all(self, job_ids: Collection[str], why: str = "") -> None:
        """With `why`, the log shows the progress."""
        ordered = sorted(job_ids)
        for start in range(0, len(ordered), BATCH):
            if why and len(ordered) > BATCH and start % (50 * BATCH) == 0:
                log.info("%s: %d of %d folders read", why, start, len(ordered), extra={"event": "indexing"})
            self.refresh(*map(self.spool.job, ordered[start : start + BATCH]))

    def catch_up(self) -> None:
        """Read what a worker or a command has changed, or the node changed just before it was killed."""
        self._refresh_all(self.spool.changed(), "catching up")

    def reconcile(self) -> None:
        """Read the folders that the index lacks, and forget those that are gone. With no index, this rebuilds it."""
        self._refresh_all(self.spool.differing(self.index.job_ids()), "building the index")

    def reroute(self) -> None:
        """After a change of destinations or rules, work out again what is owed to whom."""
        query = "SELECT id FROM runs WHERE routing != :now UNION ALL SELECT id FROM studies WHERE routing != :now"
        self._refresh_all(self.index.column(query, {"now": self._routing}), "applying the new destinations")


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    """Claim the data folder for this node, migrate it if need be, and bring the index up to date."""
    spool = Spool(settings.data_dir)
    with spool.claimed():
        if spool.read("format") != FORMAT:
            migration.migrate(spool)
        with closing(Index.for_node(spool.root / INDEX, shared=settings.database is not None)) as index:
            store = Store(spool, index, Router(settings))
            store.reconcile()
            store.catch_up()
            yield store
            with suppress(OSError):
                spool.save_dropped(store.dropped)
