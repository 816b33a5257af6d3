"""What happens next: analyse each run once, summarise each study, deliver until it has arrived, then forget it.

Every task follows from the index, and so from the spool. A crash between two writes, a changed destination or a lost
job database therefore leaves nothing undone.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sqlalchemy.exc import DBAPIError

from angionode import metrics
from angionode.jobs.analysis import AnalysisTask
from angionode.jobs.database import database_fault, database_url
from angionode.jobs.delivery import DeliveryTask
from angionode.jobs.queues import ANALYSE, ANNOUNCE, DELIVER, JOIN, SUMMARISE, Queues, Task, queue_of
from angionode.jobs.summary import summarise
from angionode.logs import describe_bug
from angionode.net.listener import IDLE_SECONDS
from angionode.settings import Settings
from angionode.store import queries, retention
from angionode.store.heartbeats import BEAT_SECONDS, NODE, Watch
from angionode.store.series import join_series
from angionode.store.store import Store

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
"""How often the index is asked whether a wait has ended."""
MOST_QUEUED = 100
"""Runs, and studies, that are in the job database at once. The rest follow in order, so a backlog delays no start."""
EXPIRED_AT_START = 50


def _surviving(chore: Callable[[], None]) -> bool:
    """Returns whether it worked. On a full disk, or with the database away, a later try may do better."""
    try:
        chore()
    except Exception as error:
        known = (
            error.strerror if isinstance(error, OSError) else isinstance(error, DBAPIError) and database_fault(error)
        )
        cause = known or describe_bug(error)
        log.error("housekeeping failed, and will be tried again: %s", cause, extra={"event": "postponed"})
        return False
    return True


class Dispatcher:
    def __init__(self, settings: Settings, store: Store, analysis: AnalysisTask) -> None:
        self._settings, self._store, self._analysis = settings, store, analysis
        self.deliveries = DeliveryTask(settings, store)
        tasks: dict[str, Task] = {
            ANALYSE: self._analyse,
            ANNOUNCE: self._announce,
            JOIN: partial(join_series, store),
            SUMMARISE: partial(summarise, store, analysis.process, settings.study_quiet_seconds),
            DELIVER: self.deliveries.run,
        }
        self._queues = Queues(NODE, tasks, settings.retry_seconds, on_end=store.changed.set)
        self._stopping = threading.Event()
        self._listening_since = math.inf
        self._pause = TICK_SECONDS

    @contextmanager
    def running(self) -> Iterator[None]:
        # On a full disk, the job database would not open.
        _surviving(partial(retention.expire, self._store, self._settings.keep_days, EXPIRED_AT_START))
        queues = [queue_of(task) for task in (ANALYSE, SUMMARISE, *[ANNOUNCE] * bool(self._settings.database))]
        queues += [queue_of(DELIVER, route.key) for route in self._store.router.fixed()]
        with self._queues.running(database_url(self._settings, self._store.spool), queues):
            for loop in (self._keep_scheduling, self._keep_sweeping, self._keep_watch):
                threading.Thread(target=loop, daemon=True).start()
            try:
                yield
            finally:
                self.deliveries.stopping = True
                self._stopping.set()

    def listening(self) -> None:
        """Senders can reach the node from now on, so a series that a restart has cut off may go on."""
        self._listening_since = time.time()

    def busy(self) -> bool:
        """Whether there is work that waits for nothing but its turn."""
        index = self._store.index
        present = (key for key in queries.destinations_owed(index) if not self.deliveries.contacts[key].away)
        return bool(queries.awaiting_analysis(index, 1)) or any(queries.next_unsent(index, key) for key in present)

    def _analyse(self, job_id: str) -> None:
        if self._analysis.analyse(job_id):
            self._announce(job_id)
        else:
            self._store.refresh(self._store.spool.run(job_id))

    def _announce(self, job_id: str) -> None:
        self._store.refresh(self._store.spool.run(job_id))
        self._queues.ended(ANALYSE, job_id)
        for status in self._store.statuses([job_id]):
            metrics.ANSWERS.labels(status.status).inc()
            metrics.ANSWER_SECONDS.observe(max(time.time() - status.facts.received, 0))

    def _schedule(self) -> None:
        index, now = self._store.index, time.time()
        for destination in queries.destinations_owed(index):
            if self._queues.has_room(DELIVER, destination) and self.deliveries.next_job(destination):
                self._queues.put(DELIVER, destination)
        for job_id in queries.awaiting_analysis(index, MOST_QUEUED):
            self._queues.put(ANALYSE, job_id)
        if (quiet_since := now - self._settings.series_quiet_seconds) >= self._listening_since:
            for series in queries.quiet_series(index, quiet_since)[:MOST_QUEUED]:
                self._queues.put(JOIN, series)
        quiet_since = now - self._settings.study_quiet_seconds
        for study_id in queries.quiet_studies(index, quiet_since, MOST_QUEUED):
            self._queues.put(SUMMARISE, study_id)
        self._pause = min(TICK_SECONDS, (queries.next_to_be_quiet(index, quiet_since) or math.inf) - quiet_since)

    def _keep_scheduling(self) -> None:
        tidied = -math.inf
        while not self._stopping.is_set():
            self._store.changed.clear()
            if time.monotonic() - tidied >= self._settings.retry_seconds:
                _surviving(self._queues.tidy)
                tidied = time.monotonic()
            self._store.changed.wait(self._pause if _surviving(self._schedule) else self._settings.retry_seconds)

    def _keep_watch(self) -> None:
        """Notice what workers and commands have changed, and which workers have died."""
        watch = Watch(self._store.spool, self._settings.takeover_seconds)

        def look() -> None:
            living = watch.living()
            self._store.catch_up()
            if self._settings.database:
                self._queues.take_over(living)
            self._store.spool.save_dropped(self._store.dropped)

        wait: float = BEAT_SECONDS
        while not self._stopping.wait(wait):
            wait = BEAT_SECONDS if _surviving(look) else min(2 * wait, self._settings.retry_seconds)

    def _keep_sweeping(self) -> None:
        chores = (
            partial(self._store.spool.sweep_incoming, 2 * IDLE_SECONDS),
            self._store.reroute,
            partial(retention.expire, self._store, self._settings.keep_days),
            self._store.reconcile,
        )
        while not self._stopping.is_set():
            for chore in chores:
                _surviving(chore)
            self._stopping.wait(self._settings.retry_seconds)
