"""What happens to a run next: analyse it once, deliver it to each destination until it has arrived, then forget it.

A sweep of the spool repairs whatever a crash between two writes, a changed destination or a lost job database
left undone.
"""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial

from sqlalchemy.exc import DBAPIError

from angionode import metrics
from angionode.jobs.analysis import AnalysisTask
from angionode.jobs.database import database_fault, database_url
from angionode.jobs.delivery import DeliveryTask
from angionode.jobs.queues import ANALYSE, ANALYSIS, ANNOUNCE, ANSWERED, DELIVER, Queues, Task
from angionode.logs import describe_bug
from angionode.net.listener import IDLE_SECONDS
from angionode.settings import Settings
from angionode.store.heartbeats import BEAT_SECONDS, NODE, Watch
from angionode.store.job import Job
from angionode.store.spool import Spool
from angionode.store.status import UNSENT, WAITING, JobStatus, StatusReader

log = logging.getLogger(__name__)


def _surviving(chore: Callable[[], None]) -> None:
    """On a full disk, or with the database away, the next sweep may do better."""
    try:
        chore()
    except Exception as error:
        known = (
            error.strerror if isinstance(error, OSError) else isinstance(error, DBAPIError) and database_fault(error)
        )
        cause = known or describe_bug(error)
        log.error("queueing failed, and is left to the next sweep: %s", cause, extra={"event": "postponed"})


class Dispatcher:
    def __init__(self, settings: Settings, spool: Spool, statuses: StatusReader, analysis: AnalysisTask) -> None:
        self._settings, self._spool, self._statuses, self._analysis = settings, spool, statuses, analysis
        self.deliveries = DeliveryTask(settings, spool, statuses)
        tasks: dict[str, Task] = {ANALYSE: self._analyse, ANNOUNCE: self._announce, DELIVER: self.deliveries.deliver}
        self._queues = Queues(spool, NODE, tasks)
        self._submitted: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        _surviving(self._make_room)  # on a full disk, the job database would not open
        names = [ANALYSIS, *(route.address for route in self._statuses.router.fixed())]
        names += [ANSWERED] if self._settings.database else []
        with self._queues.running(database_url(self._settings, self._spool), names):
            for entry in self._statuses.entries():
                if not entry.finished and entry.receipts:
                    _surviving(partial(self._spool.offer_again, entry.job))
            _surviving(self._sweep)
            for loop in (self._take_submissions, self._keep_house):
                threading.Thread(target=loop, daemon=True).start()
            try:
                yield
            finally:
                self._stopping.set()
                self._submitted.put(None)
                self.deliveries.nudge(stop=True)

    def submit(self, job: Job) -> None:
        """Returns at once: a sender's answer never waits for the job database."""
        self._submitted.put(job)

    def busy(self) -> bool:
        """Whether there is work that waits for nothing but its turn."""
        entries = self._statuses.entries()
        deliveries = (each for entry in entries for each in entry.deliveries.values())
        return any(entry.status == WAITING for entry in entries) or any(
            UNSENT in each.states.values() and each.route.address not in self.deliveries.away for each in deliveries
        )

    def _take_submissions(self) -> None:
        while job := self._submitted.get():
            _surviving(lambda: self._advance(self._statuses.entry(job)))

    def _advance(self, entry: JobStatus, queued: Collection[tuple[str | None, str | None]] = ()) -> None:
        job = entry.job
        if entry.status == WAITING and (ANALYSIS, job.id) not in queued:
            self._queues.put(ANALYSE, job)
        for address, delivery in entry.deliveries.items():
            if self.deliveries.has_work(job, delivery) and (address, job.id) not in queued:
                self._queues.put(DELIVER, job, address, urgent=UNSENT in delivery.states.values())

    def _analyse(self, job: Job) -> None:
        self._analysis.analyse(job)
        self._announce(job)

    def _announce(self, job: Job) -> None:
        entry = self._statuses.entry(job)
        self._advance(entry)
        metrics.ANSWERS.labels(entry.status).inc()
        metrics.ANSWER_SECONDS.observe(max(time.time() - entry.received, 0))

    def _keep_house(self) -> None:
        watch, swept = Watch(self._spool, self._settings.takeover_seconds), time.monotonic()
        while not self._stopping.wait(BEAT_SECONDS):
            _surviving(partial(self._take_over, watch))
            if self._spool.wake.exists():
                _surviving(self._spool.wake.unlink)
                self.deliveries.nudge()
                swept = -math.inf
            if time.monotonic() - swept >= self._settings.retry_seconds:
                _surviving(self._sweep)
                swept = time.monotonic()

    def _take_over(self, watch: Watch) -> None:
        living = watch.living()
        if self._settings.database:
            self._queues.take_over(living)

    def _make_room(self) -> None:
        self._spool.sweep_incoming(2 * IDLE_SECONDS)
        oldest = time.time() - self._settings.keep_days * 86400
        for entry in self._statuses.entries():
            if entry.finished and entry.changed < oldest:
                self._spool.discard(entry.job.folder)

    def _sweep(self) -> None:
        self._make_room()
        queued = self._queues.tidy()
        for entry in self._statuses.entries():
            self._advance(entry, queued)
