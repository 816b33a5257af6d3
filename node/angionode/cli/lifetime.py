"""What the node and a worker share in starting and stopping."""

import logging
import os
import signal
import threading
from contextlib import AbstractContextManager, ExitStack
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


def become_a_service() -> threading.Event:
    """Make new files private, and return the event that SIGTERM and SIGINT set. A second signal ends the process."""
    os.umask(0o077)
    stop = threading.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    return stop
