"""What the node and a worker share in starting and stopping."""

import logging
import os
import shutil
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NoReturn, TypeVar

from angionode.errors import SetupError

T = TypeVar("T")


class Parts(ExitStack):
    def start(self, part: AbstractContextManager[T], what: str) -> T:
        try:
            return self.enter_context(part)
        except OSError as error:
            raise SetupError(f"cannot {what}: {error.strerror}") from None


def leave() -> NoReturn:
    """Without waiting for a thread that is stuck on a silent destination or an absent database."""
    logging.shutdown()
    os._exit(0)


class Signals:
    """Makes new files private, and takes over SIGTERM and SIGINT.

    The first signal sets `stop`. A second one ends the process at once, and leaves no child running.
    """

    def __init__(self) -> None:
        os.umask(0o077)
        self.stop = threading.Event()
        self._before_exit: list[Callable[[], object]] = []
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, _: object) -> None:
        if not self.stop.is_set():
            return self.stop.set()
        signal.signal(number, signal.SIG_DFL)
        try:
            for call in self._before_exit:
                call()
        finally:
            signal.raise_signal(number)

    def ends(self, drafts: Path, *kills: Callable[[], object]) -> None:
        """What the second signal calls and then removes. A child has a session of its own, so no signal reaches it."""
        self._before_exit += [*kills, lambda: shutil.rmtree(drafts, ignore_errors=True)]
