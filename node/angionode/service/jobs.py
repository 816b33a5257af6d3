"""Durable jobs on DBOS: analyse each run once, then deliver it to each destination until it has arrived.

The spool holds the truth and every step can be repeated, so a sweep of the spool repairs whatever a crash
between two writes, a changed destination or a lost job database left undone.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from dbos import DBOS, SetEnqueueOptions
from dbos import error as dbos_error

from angionode.errors import AngionodeError
from angionode.service.sender import AWAY, send
from angionode.service.spool import REFUSED, STORED, Job, Spool
from angionode.settings import Destination, Settings
from angionode.worker import Worker

log = logging.getLogger(__name__)

POLL_SECONDS = 0.05
LONGEST_WAIT_SECONDS = 60
TRIES_WHILE_REACHABLE = 4
ANALYSIS = "analysis"


class Jobs:
    def __init__(self, settings: Settings, spool: Spool, worker: Worker) -> None:
        self._settings, self._spool, self._worker = settings, spool, worker
        self._destinations = {str(destination): destination for destination in settings.to}
        self._stopping = threading.Event()
        self._analysis = self._workflow("analyse", self._analyse, then=self._queue_deliveries)
        self._delivery = self._workflow("deliver", self._deliver)

    def _workflow(
        self, name: str, work: Callable[..., None], then: Callable[[Job], None] | None = None
    ) -> Callable[..., None]:
        @DBOS.step(name=f"{name} step")
        def step(job_id: str, *arguments: str) -> None:
            job = self._spool.job(job_id)
            try:
                if job.source.exists():
                    work(job, *arguments)
            except (OSError, AngionodeError) as error:
                log.error("%s will be tried again later: %s", job_id, error)

        @DBOS.workflow(name=name)
        def workflow(job_id: str, *arguments: str) -> None:
            step(job_id, *arguments)
            if then and (job := self._spool.job(job_id)).answer.exists():
                then(job)

        return workflow

    @contextmanager
    def running(self) -> Iterator[None]:
        # DBOS recovers only the work of the same executor and version, and its default version follows the source.
        DBOS(
            config={
                "name": "angionode",
                "system_database_url": f"sqlite:///{self._spool.root / 'jobs.sqlite'}",
                "executor_id": "node",
                "application_version": "1",
                "log_level": "WARNING",
            }
        )
        try:
            DBOS.launch()
            for queue in (ANALYSIS, *self._destinations):
                DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=POLL_SECONDS)
            self._retry_refusals()
            self.sweep()
            yield
        finally:
            self._stopping.set()
            DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=5)

    def _enqueue(self, queue: str, workflow: Callable[..., None], job: Job, *arguments: str) -> None:
        with suppress(dbos_error.DBOSQueueDeduplicatedError), SetEnqueueOptions(deduplication_id=job.id):
            DBOS.enqueue_workflow(queue, workflow, job.id, *arguments)

    def submit(self, job: Job) -> None:
        """Queue whatever the job still needs."""
        if not job.answer.exists():
            self._enqueue(ANALYSIS, self._analysis, job)
            return
        for name in self._destinations:
            if job.owed(name):
                self._enqueue(name, self._delivery, job, name)

    def _queue_deliveries(self, job: Job) -> None:
        if job.objects():
            for name in self._destinations:
                self._enqueue(name, self._delivery, job, name)

    def _analyse(self, job: Job) -> None:
        if not job.answer.exists():
            started = time.monotonic()
            with self._spool.answering(job) as folder:
                self._worker.answer(job.source, folder)
            status, reason = job.outcome() or ("failed", None)
            level = logging.ERROR if status == "failed" else logging.INFO
            log.log(
                level, "%s %s in %.1f s%s", job.id, status, time.monotonic() - started, f": {reason}" if reason else ""
            )

    def _deliver(self, job: Job, name: str) -> None:
        """Wait for as long as the destination is away. One that is there but fails this job gets the next."""
        destination: Destination | None = self._destinations.get(name)
        wait, tries = 0.5, 0
        while destination and (owed := job.owed(name)):
            states = send({each: job.answer / each for each in owed}, destination, self._settings.ae_title)
            self._spool.note(job, name, states)
            for state in set(states.values()):
                objects = ", ".join(each for each in owed if states[each] == state)
                log.log(
                    logging.INFO if state == STORED else logging.WARNING,
                    "%s to %s: %s %s",
                    job.id,
                    name,
                    objects,
                    state,
                )
            tries += AWAY not in states.values()
            if not job.owed(name) or tries == TRIES_WHILE_REACHABLE or self._stopping.wait(wait):
                return
            wait = min(2 * wait, LONGEST_WAIT_SECONDS)

    def _retry_refusals(self) -> None:
        """A destination may have been set up for the refused class since the last start."""
        for job in self._spool.jobs():
            for name, states in job.receipts().items():
                if refused := [each for each, state in states.items() if state == REFUSED]:
                    self._spool.note(job, name, dict.fromkeys(refused, "waiting: refused before"))

    def sweep(self) -> None:
        """Queue unfinished work, and forget what is finished and old."""
        oldest = time.time() - self._settings.keep_days * 86400
        for job in self._spool.jobs():
            if _finished(job, list(self._destinations)) and job.folder.stat().st_mtime < oldest:
                self._spool.remove(job)
            else:
                self.submit(job)
        ended = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        while found := DBOS.list_workflows(status=ended, limit=500, load_input=False, load_output=False):
            DBOS.delete_workflows([workflow.workflow_id for workflow in found])


def _finished(job: Job, destinations: Sequence[str]) -> bool:
    """Failed runs and undelivered results are never finished."""
    outcome = job.outcome()
    if outcome is None or outcome[0] == "failed":
        return False
    return not job.objects() or (bool(destinations) and not any(job.owed(name, [STORED]) for name in destinations))
