"""Durable queues on DBOS. A task can be repeated or lost without harm: the spool holds the truth."""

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
from angionode.jobs.database import database_fault, engine_options
from angionode.logs import describe_bug

log = logging.getLogger(__name__)

ANALYSE, ANNOUNCE, JOIN, SUMMARISE, DELIVER = "analyse", "announce", "join", "summarise", "deliver"
"""The tasks. Each takes one argument: a run, a run that a worker has analysed, a series, a study, a destination."""
VERSION = "2"
"""DBOS runs and recovers only the tasks of this version. Its default would change with the source code."""
POLL_SECONDS = 0.25
"""Only work from another process waits for a poll."""
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
Task = Callable[[str], None]
SETTLING_SECONDS, POSTPONED_SECONDS = 5, 10


def queue_of(task: str, argument: str = "") -> str:
    """Each task has a queue of its name, and each destination one of its own."""
    return f"{task} to {argument}" if task == DELIVER else task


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
    """This process takes work from the queues of its `tasks`, one task of each queue at a time.

    Args:
        executor: This process's name, under which DBOS recovers its work after a restart.
        retry_seconds: The longest wait before a task that raised may be queued again.
        on_end: Called after each task.
    """

    def __init__(
        self, executor: str, tasks: Mapping[str, Task], retry_seconds: float, on_end: Callable[[], None] = lambda: None
    ) -> None:
        self._executor, self._tasks, self._on_end = executor, tasks, on_end
        self._postponement = min(retry_seconds, POSTPONED_SECONDS)
        self._known: set[str] = set()
        self._running: set[str | None] = set()
        self._orphans: set[str] = set()
        self._queued: set[tuple[str, str]] = set()
        self._free_from: dict[tuple[str, str], float] = {}
        """For the tasks that have just ended, the monotonic time from which they may be queued again."""

    def _register(self, name: str, task: Task) -> None:
        def attempt(argument: str) -> None:
            self.ended(name, argument, 0 if _attempt(name, task, argument) else self._postponement)

        def wake(argument: str) -> None:
            self._wake(queue_of(name, argument))
            self._on_end()

        @DBOS.workflow(name=name)
        def workflow(argument: str) -> None:
            self._running.add(own := DBOS.workflow_id)
            # In a thread of its own, a task is outside DBOS's replay of steps, and may queue further tasks.
            thread = threading.Thread(target=attempt, args=[argument], daemon=True)
            thread.start()
            thread.join()
            self._running.discard(own)
            # Its place in the queue is free once DBOS has noted its end.
            threading.Timer(0.015, wake, [argument]).start()

    @contextmanager
    def running(self, url: str, open_for: Iterable[str] = (), drain_seconds: float = 0) -> Iterator[None]:
        """`open_for` names the queues to open now: DBOS takes up to a second to notice a new one."""
        DBOS(
            config={
                "name": "angionode",
                "system_database_url": url,
                "executor_id": self._executor,
                "application_version": VERSION,
                "log_level": "WARNING",
                "sys_db_pool_size": 5,
                "db_engine_kwargs": engine_options(url),
            }
        )
        try:
            for name, task in self._tasks.items():
                self._register(name, task)
            if DELIVER not in self._tasks:  # the destinations' queues are not known beforehand
                DBOS.listen_queues([queue_of(task) for task in self._tasks])
            try:
                DBOS.launch()
                for queue in open_for:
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

    def has_room(self, task: str, argument: str) -> bool:
        """False if this process knows the task to be queued or postponed."""
        return (task, argument) not in self._queued and self._free_from.get((task, argument), 0) <= time.monotonic()

    def ended(self, task: str, argument: str, pause: float = 0) -> None:
        self._free_from[task, argument] = time.monotonic() + pause
        self._queued.discard((task, argument))

    def put(self, task: str, argument: str) -> None:
        """Does nothing, and costs nothing, if the task is queued already. Call it from one thread."""
        if not self.has_room(*(key := (task, argument))):
            return
        self._open(queue := queue_of(task, argument))
        options = EnqueueOptions(queue_name=queue, workflow_name=task, deduplication_id=argument, app_version=VERSION)
        if task in self._tasks:
            self._queued.add(key)
        try:
            DBOS.enqueue_workflow_with_options(options, argument)
        except dbos_error.DBOSQueueDeduplicatedError:
            if time.monotonic() - self._free_from.get(key, -math.inf) < SETTLING_SECONDS:
                self._queued.discard(key)  # DBOS has yet to note the last one's end
        except BaseException:
            self._queued.discard(key)
            raise
        self._wake(queue)

    def take_over(self, living: Collection[str]) -> None:
        """Queue again what other executors had begun, unless they are among the living."""
        begun = DBOS.list_workflows(status="PENDING", app_version=VERSION, load_input=False, load_output=False)
        if dead := {each.executor_id for each in begun if each.executor_id} - {self._executor, *living}:
            log.warning("taking over the work of %s", ", ".join(sorted(dead)), extra={"event": "takeover"})
            DBOS.recover_workflows(sorted(dead))

    def tidy(self) -> None:
        """Forget the tasks that have ended, or are an earlier release's. Call it from the thread that calls `put`."""
        while ended := DBOS.list_workflows(status=ENDED, limit=500, load_input=False, load_output=False):
            DBOS.delete_workflows([each.workflow_id for each in ended])
        tasks = DBOS.list_queued_workflows(load_input=False, load_output=False)
        # A task whose end could not be recorded, on a full disk, would keep its job out of the queue for ever.
        begun = {each.workflow_id for each in tasks if each.status == "PENDING" and each.executor_id == self._executor}
        orphans = {each for each in begun if each not in self._running}
        stuck, self._orphans = orphans & self._orphans, orphans
        stuck |= {each.workflow_id for each in tasks if each.app_version != VERSION}
        if stuck:
            DBOS.delete_workflows(list(stuck))
        self._queued &= {(each.name, each.deduplication_id) for each in tasks if each.workflow_id not in stuck}
        for key, free_from in list(self._free_from.items()):
            if time.monotonic() - free_from > SETTLING_SECONDS:
                del self._free_from[key]


def _attempt(name: str, task: Task, argument: str) -> bool:
    try:
        task(argument)
    except Exception as error:
        cause = error if isinstance(error, OSError | AngionodeError) else describe_bug(error)
        fields = {"event": "postponed", "destination" if name == DELIVER else "job": argument}
        log.error("%s %s: will be tried again later: %s", name, argument, cause, extra=fields)
        return False
    return True
