"""The process that decodes frames and applies corrections, so that no page waits for the analysis queue.

It is a process so that a decoder that crashes cannot stop the node. It starts when a page is first opened, and ends
when no page has needed it for a while.
"""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from angionode.errors import AngionodeError
from angionode.review import tasks
from angionode.runtime.process import AnalysisProcess, ProcessSetup
from angionode.settings import Settings

IDLE_SECONDS = 1800
T = TypeVar("T")


class ReviewProcess:
    """It loads no model until a reader has a frame read, and then keeps off the GPU."""

    def __init__(self, settings: Settings) -> None:
        self.options: Mapping[str, Mapping[str, Any]] = settings.options
        self._plugins, self._setup = settings.plugins, ProcessSetup((), {}, settings.time_limit, "cpu")
        self._process: AnalysisProcess | None = None
        self._lock, self._used = threading.Lock(), time.monotonic()

    def _warm_up_then_retire(self, process: AnalysisProcess) -> None:
        with suppress(AngionodeError):
            process.call(tasks.warm_up, self._plugins)
        while self._process is process:
            time.sleep(10)
            with self._lock:
                if self._process is process and time.monotonic() - self._used > IDLE_SECONDS + self._setup.time_limit:
                    self.close()

    def start(self) -> AnalysisProcess:
        """Returns at once. Call it as soon as a reader shows up."""
        with self._lock:
            self._used = time.monotonic()
            if self._process is None:
                self._process = AnalysisProcess(self._setup)
                threading.Thread(target=self._warm_up_then_retire, args=[self._process], daemon=True).start()
            return self._process

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a function of `tasks` there. Raises as `AnalysisProcess.call` does."""
        return self.start().call(function, *arguments)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()
