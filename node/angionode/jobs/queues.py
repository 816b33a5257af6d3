"""Durable queues on DBOS. A task names a job, and can be repeated or lost without harm: the spool holds the truth."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from dbos import DBOS, EnqueueOptions
from dbos import error as dbos_error
from sqlalchemy.exc import DBAPIError

from angionode.errors import AngionodeError
from angionode.jobs.database import database_fault
from angionode.logs import describe_bug
from angionode.store.job import Job
from angionode.store.spool import Spool

log = logging.getLogger(__name__)

ANALYSIS, ANSWERED = "analysis", "answered"
"""The two fixed queues. Each destination has one more, under its address."""
ANALYSE, ANNOUNCE, DELIVER = "analyse", "announce", "deliver"
"""The tasks. Job databases hold these names."""
POLL_SECONDS = 0.25
"""Only work from another process waits for a poll."""
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
Task = Callable[..., None]


def queue_of(task: str, address: str = "") -> str:
    return {ANALYSE: ANALYSIS, ANNOUNCE: ANSWERED, DELIVER: address}[task]


class _Terse(logging.Filter):
    """With the database away, DBOS logs a page of text at every poll. One line of each kind a minute will do."""

    def __init__(self) -> None:
        self._said: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        line, now = record.getMessage().partition("\n")[0].partition("Traceback")[0], time.monotonic()
        record.msg, record.args, record.exc_info = f"job database: {line}", (), None
        self._said = {kind: when for kind, when in self._said.items() if now - when < 60}
        return self._said.setdefault(line[:16], now) == now


logging.getLogger("dbos").addFilter(_Terse())


class Queues:
    """`only` limits the queues that this process takes work from. It does one task of each queue at a time."""

    def __init__(self, spool: Spool, executor: str, tasks: Mapping[str, Task], only: list[str] | None = None) -> None:
        self._spool, self._executor, self._only = spool, executor, only
        self._tasks = tasks
        self._known: set[str] = set()
        self._running: set[str | None] = set()
        self._orphans: set[str] = set()

    def _register(self, name: str, task: Task) -> None:
        @DBOS.workflow(name=name)
        def workflow(job_id: str, *arguments: str) -> None:
            own, job = DBOS.workflow_id, self._spool.job(job_id)
            self._running.add(own)
            # In a thread of its own, a task is outside DBOS's replay of steps, and may queue further tasks.
            thread = threading.Thread(target=_attempt, args=(task, job, arguments), daemon=True)
            thread.start()
            thread.join()
            self._running.discard(own)
            # Its place in the queue is free once DBOS has noted its end.
            threading.Timer(0.015, self._wake, [queue_of(name, *arguments)]).start()

    @contextmanager
    def running(self, url: str, queues: Iterable[str] = (), drain_seconds: float = 0) -> Iterator[None]:
        # DBOS recovers only the work of the same executor and version, and its default version follows the source.
        DBOS(
            config={
                "name": "angionode",
                "system_database_url": url,
                "executor_id": self._executor,
                "application_version": "1",
                "log_level": "WARNING",
                "sys_db_pool_size": 5,
            }
        )
        try:
            for name, task in self._tasks.items():
                self._register(name, task)
            if self._only:
                DBOS.listen_queues(self._only)
            try:
                DBOS.launch()
                for queue in queues:
                    self._open(queue)
            except DBAPIError as error:
                raise database_fault(error) from None
            yield
        finally:
            wait = math.ceil(drain_seconds) if self._running else 0
            DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=wait)

    def _open(self, queue: str) -> None:
        if queue not in self._known:
            DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=POLL_SECONDS)
            self._known.add(queue)

    def _wake(self, queue: str) -> None:
        with suppress(dbos_error.DBOSException):  # another process's queue, or this one has stopped
            DBOS.wake_queue(queue)

    def put(self, task: str, job: Job, *arguments: str, urgent: bool = True) -> None:
        """Unless the job is in that queue already."""
        self._open(queue := queue_of(task, *arguments))
        options = EnqueueOptions(queue_name=queue, workflow_name=task, deduplication_id=job.id, app_version="1")
        if not urgent:
            options["priority"] = 1
        with suppress(dbos_error.DBOSQueueDeduplicatedError):
            DBOS.enqueue_workflow_with_options(options, job.id, *arguments)
        self._wake(queue)

    def take_over(self, living: Collection[str]) -> None:
        """Queue again what other executors had begun, unless they are among the living."""
        begun = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if dead := {each.executor_id for each in begun if each.executor_id} - {self._executor, *living}:
            log.warning("taking over the work of %s", ", ".join(sorted(dead)), extra={"event": "takeover"})
            DBOS.recover_workflows(sorted(dead))

    def tidy(self) -> set[tuple[str | None, str | None]]:
        """Forget the ended tasks, and return the others as (queue, job id)."""
        while ended := DBOS.list_workflows(status=ENDED, limit=500, load_input=False, load_output=False):
            DBOS.delete_workflows([each.workflow_id for each in ended])
        tasks = DBOS.list_queued_workflows(load_input=False, load_output=False)
        # A task whose end could not be recorded, on a full disk, would keep its job out of the queue for ever.
        begun = {each.workflow_id for each in tasks if each.status == "PENDING" and each.executor_id == self._executor}
        orphans = {each for each in begun if each not in self._running}
        stuck, self._orphans = orphans & self._orphans, orphans
        if stuck:
            DBOS.delete_workflows(list(stuck))
        return {(each.queue_name, each.deduplication_id) for each in tasks if each.workflow_id not in stuck}


def _attempt(task: Task, job: Job, arguments: tuple[str, ...]) -> None:
    try:
        if job.source.exists():
            task(job, *arguments)
    except (OSError, AngionodeError) as error:
        log.error("%s will be tried again later: %s", job.id, error, extra={"event": "postponed", "job": job.id})
    except Exception as error:
        log.error("%s will be tried again later: %s", job.id, describe_bug(error), extra={"job": job.id})
