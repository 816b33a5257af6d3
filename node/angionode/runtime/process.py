"""The pipeline in a process of its own, so that a decoder that crashes or hangs fails one run alone."""

import contextlib
import gc
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from angionode import logs
from angionode.errors import AnalysisError, AngionodeError, SetupError
from angionode.inputs import Input
from angionode.results.folder import PluginInfo, write_refusal
from angionode.runtime import devices
from angionode.runtime.devices import Device, how_it_ended

ATTEMPTS = 3
TIME_LIMIT = 300
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
T = TypeVar("T")


@dataclass(frozen=True)
class ProcessSetup:
    """What a process loads, and its limits. `warm` runs each network once first; `threads` is None for all cores."""

    plugins: Sequence[str] | None = None
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    time_limit: float = TIME_LIMIT
    device: Device = "auto"
    warm: bool = False
    threads: int | None = None

    def seconds_for(self, function: Callable[..., Any] | None) -> float:
        """The time limit of a request. A short one for runs must not cost a study its summary."""
        return self.time_limit if function is None else max(self.time_limit, TIME_LIMIT)


class _Fatal(Exception):
    """The child's last message: why it is about to end."""


class AnalysisProcess:
    """Starts the process, and starts it again whenever it has died. One run at a time."""

    def __init__(self, setup: ProcessSetup) -> None:
        self.setup = setup
        self._lock, self._greeting = threading.Lock(), threading.Lock()
        self._closed = False
        self._plugins: list[PluginInfo] = []
        self._start()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        # glibc would keep each thread's freed memory apart, and OpenBLAS's idle threads would spin on a whole core.
        variables = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ}
        if self.setup.threads:
            variables |= dict.fromkeys(THREAD_LIMITS, str(self.setup.threads))
        with theirs:
            # A session of its own keeps Ctrl-C for the parent; the worker ends when the socket closes.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve({theirs.fileno()})"],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                env=variables,
            )
        self._connection = Connection(ours.detach())
        self._loading = True
        with contextlib.suppress(ConnectionError):
            self._connection.send((self.setup, logs.current()))

    @property
    def plugins(self) -> list[PluginInfo]:
        """Waits until they have been loaded once."""
        return self._plugins or self._ready()

    def _ready(self) -> list[PluginInfo]:
        """Waits for a process that has loaded the plugins. One that has died since is replaced first."""
        with self._greeting:
            if not self._loading and self.process.poll() is not None and not self._closed:
                self._stop()
                self._start()
            if self._loading:
                try:
                    reply = self._connection.recv()
                except (EOFError, OSError):
                    reply = _Fatal(self._cause_of_death())
                if isinstance(reply, _Fatal):
                    reply = SetupError(f"the analysis process ended while it loaded the plugins ({reply})")
                self._loading = False
                if isinstance(reply, AngionodeError):
                    self._stop()
                    raise reply
                self._plugins = reply
            return self._plugins

    def _stop(self) -> int:
        self.process.kill()
        self._connection.close()
        return self.process.wait()

    def _cause_of_death(self) -> str:
        """For a child that has closed its end. It gets a moment to end by itself, or our kill would seem the cause."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        code = self._stop()
        return how_it_ended(code) + (", perhaps for lack of memory" if code == -signal.SIGKILL else "")

    def _ask(
        self, function: Callable[..., Any] | None, *arguments: Any, before_retry: Callable[[], None] = lambda: None
    ) -> Any:
        """Run `function` in the child, or `Pipeline.analyse` for None.

        A death may have come from outside, so the request is tried again. In the end it raises _Fatal with the reason.
        """
        with self._lock:
            for _ in range(ATTEMPTS):
                self._ready()
                try:
                    self._connection.send((function, arguments))
                    reply = self._connection.recv()
                except (EOFError, OSError):
                    reply = _Fatal(self._cause_of_death())
                except BaseException:
                    self._stop()  # its late reply must not be taken for the next request's
                    raise
                if not isinstance(reply, Exception):
                    return reply
                if not isinstance(reply, _Fatal):
                    raise reply
                code = self._stop()
                before_retry()
                if self._closed:
                    raise AngionodeError("the analysis was stopped")
                if code == -signal.SIGALRM:
                    raise _Fatal(f"took longer than the limit of {self.setup.seconds_for(function):g} s")
            raise _Fatal(f"crashed {ATTEMPTS} times ({reply})")

    def analyse(self, source: Path | Input, folder: Path, force: bool = False, variant: str = "") -> None:
        """Make and fill `folder`, as `Pipeline.analyse` does. A crash or a hang ends in its result.json too."""
        try:
            clear = partial(shutil.rmtree, folder, ignore_errors=True)
            self._ask(None, source, folder, force, variant, before_retry=clear)
        except _Fatal as error:
            write_refusal(folder, source, self.plugins, "failed", f"decoding or analysis {error}")

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a module's function in the process, under the time limit. Arguments and result must be picklable.

        Raises:
            OSError: The disk failed.
            AnalysisError: The function had a bug, crashed or hung.
        """
        try:
            return self._ask(function, *arguments)
        except _Fatal as error:
            raise AnalysisError(f"it {error}") from None

    def kill(self) -> None:
        """End the process for good, without waiting for a thread that is using it."""
        self._closed = True
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.kill()
        with self._lock:
            self._stop()


@contextlib.contextmanager
def _reporting_death(connection: Connection) -> Iterator[None]:
    """Tell the parent what ends the child. A GPU that has failed ends it by SystemExit, with the cause as its text."""
    try:
        yield
    except (EOFError, ConnectionError):
        pass  # the parent has gone
    except (SystemExit, Exception) as error:
        cause = logs.describe_bug(error) if isinstance(error, Exception) else error.code
        with contextlib.suppress(ConnectionError):
            connection.send(_Fatal(cause if isinstance(cause, str) else how_it_ended(cause or 0)))


def serve(descriptor: int) -> None:
    """The worker process."""
    gc.disable()  # it would walk the libraries' large tables again and again while they load
    from angionode.results.pipeline import Pipeline, disk_failure

    with Connection(descriptor) as connection, _reporting_death(connection):
        setup, logging = connection.recv()
        logs.configure(*logging)
        devices.share_of_cores = setup.threads
        try:
            pipeline = Pipeline(setup.plugins, setup.options, setup.device)
        except AngionodeError as error:
            connection.send(error)
            return
        if setup.warm:
            pipeline.warm_up()
        connection.send(pipeline.info)
        for count in itertools.count():
            if count == (0 if setup.warm else 1):
                gc.freeze()  # all is loaded by now, and stays
                gc.enable()
            function, arguments = connection.recv()
            # The alarm's default action ends the process even inside a C library.
            signal.setitimer(signal.ITIMER_REAL, setup.seconds_for(function))
            try:
                reply = (pipeline.analyse if function is None else function)(*arguments)
            except Exception as error:
                plain = isinstance(error, OSError | AngionodeError)
                reply = disk_failure(error) or (error if plain else AnalysisError(logs.describe_bug(error)))
            signal.setitimer(signal.ITIMER_REAL, 0)
            connection.send(reply)
