"""Calling one function in a process of its own, so that a decoder that crashes or hangs cannot harm the caller."""

import logging
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from angionode import logs

T = TypeVar("T")


def in_child(function: Callable[..., T], *arguments: object, seconds: float) -> T | None:
    """What a module-level function returns; None if it raises, crashes or takes longer than `seconds`."""
    call = pickle.dumps((function, arguments, seconds))
    child = subprocess.run([sys.executable, "-P", "-m", __name__], input=call, capture_output=True)
    return None if child.returncode else pickle.loads(child.stdout)


if __name__ == "__main__":
    logs.configure(logging.ERROR)
    function, arguments, seconds = pickle.load(sys.stdin.buffer)
    signal.setitimer(signal.ITIMER_REAL, seconds)  # its default action ends the process, even if the caller has died
    pickle.dump(function(*arguments), sys.stdout.buffer)
