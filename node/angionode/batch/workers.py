"""The analysis processes of one `analyze`: one with all cores for a few inputs, and one for each core for a cohort."""

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from angionode.errors import AngionodeError
from angionode.results.folder import PluginInfo
from angionode.runtime.devices import Device, has_driver, usable_cores
from angionode.runtime.process import AnalysisProcess, ProcessSetup

T = TypeVar("T")

INPUTS_FOR_A_WORKER = 6
"""Starting a process costs about as much as sharing out this many runs saves."""
BYTES_FOR_A_WORKER = 2**30
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_spare: list[AnalysisProcess] = []
"""The process that the last call left, with its models loaded."""
os.register_at_fork(after_in_child=_spare.clear)


def _take_spare() -> AnalysisProcess | None:
    with suppress(IndexError):
        return _spare.pop()
    return None


@atexit.register
def _close_spare() -> None:
    while process := _take_spare():
        process.close()


def _memory() -> int:
    """The bytes that a cohort may take: half of the machine's, and no more than its container has."""
    allowed = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            allowed.append(int(Path(path).read_text()))
    return min(allowed)


def workers_for(inputs: int, device: Device) -> int:
    """How many runs to analyse at once. On a GPU it is one, since each process would take its own share of the card."""
    if device != "cpu" and has_driver():
        return 1
    return max(min(usable_cores(), _memory() // BYTES_FOR_A_WORKER, inputs // INPUTS_FOR_A_WORKER), 1)


class Workers:
    """Runs work on analysis processes. The first starts at once, and the others when there is work for them.

    Leaving the block ends them all, but for a single one that finished its work: the next call takes that over.
    """

    def __init__(self, setup: ProcessSetup) -> None:
        first = _take_spare()
        if first and first.setup != setup:
            first.close()
        self._setup, self._lock, self._closed = setup, threading.Lock(), False
        self._all = [first if first and first.setup == setup else AnalysisProcess(setup)]
        self._idle, self._threads = [*self._all], ThreadPoolExecutor(1)

    def spread(self, count: int) -> None:
        """Share the cores out among `count` processes. Call it before any work is submitted."""
        if count > 1:
            self._all[0].close()
            self._setup = replace(self._setup, threads=max(usable_cores() // count, 1))
            self._all = [AnalysisProcess(self._setup)]
            self._idle, self._threads = [*self._all], ThreadPoolExecutor(count)

    @property
    def plugins(self) -> list[PluginInfo]:
        """Waits until the first process has loaded them. Raises SetupError if it cannot."""
        return self._all[0].plugins

    def submit(self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        """Call `work` with the next free process and these arguments."""
        return self._threads.submit(self._run, work, *arguments)

    def _run(self, work: Callable[..., T], *arguments: Any) -> T:
        with self._lock:
            if self._closed:
                raise AngionodeError("the analysis was stopped")
            if not self._idle:
                self._all.append(AnalysisProcess(self._setup))
                self._idle.append(self._all[-1])
            process = self._idle.pop()
        try:
            return work(process, *arguments)
        finally:
            self._idle.append(process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            self._closed = True
        if kind is None and self._setup.threads is None:
            _close_spare()
            _spare.append(self._all.pop())
        for process in self._all:
            process.close()
        self._threads.shutdown(cancel_futures=True)
