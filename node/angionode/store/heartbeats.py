"""Who works on the spool. The node and each worker keep a folder in it, and touch a file there every second."""

import os
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from angionode.store.spool import Spool

NODE = "node"
BEAT_SECONDS = 1
HEALTHY_SECONDS = 30


def _last_beat(folder: Path) -> float:
    try:
        with (folder / "beat").open() as file:  # on NFS, only opening a file refreshes what is known of it
            return os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:
        return 0


def members(spool: Spool) -> list[str]:
    return sorted(os.listdir(spool.members)) if spool.members.exists() else []


def alive_here(spool: Spool) -> bool:
    """Whether a node or a worker on this host is beating."""
    own = [name for name in members(spool) if name.partition("@")[2] == socket.gethostname()]
    return any(time.time() - _last_beat(spool.members / name) < HEALTHY_SECONDS for name in own)


@contextmanager
def heartbeat(spool: Spool, node: bool) -> Iterator[Path]:
    """Beats for as long as the block lasts. Yields the folder, whose name is this process's."""
    folder = spool.members / f"{NODE if node else uuid.uuid4().hex[:8]}@{socket.gethostname()}"
    ended = threading.Event()

    def beat() -> None:
        with suppress(OSError):  # one that was given up for dead, or found the disk full, joins when it can
            folder.mkdir(0o700, exist_ok=True)
            (folder / "beat").touch()

    def keep_beating() -> None:
        while not ended.wait(BEAT_SECONDS):
            beat()

    beat()
    (thread := threading.Thread(target=keep_beating, daemon=True)).start()
    try:
        yield folder
    finally:
        ended.set()
        thread.join()
        shutil.rmtree(folder, ignore_errors=True)


class Watch:
    """Tells silence by the node's own clock, since the machines' clocks may differ."""

    def __init__(self, spool: Spool, seconds: float) -> None:
        self._spool, self._seconds = spool, seconds
        self._heard: dict[str, tuple[float, float]] = {}

    def living(self) -> set[str]:
        """Removes the folders of the others, and their drafts with them, so that those can never be published."""
        now, heard = time.monotonic(), {}
        for name in members(self._spool):
            beat, before = _last_beat(self._spool.members / name), self._heard.get(name)
            since = before[1] if before and before[0] == beat else now
            if now - since < self._seconds:
                heard[name] = beat, since
            else:
                self._spool.discard(self._spool.members / name)
        self._heard = heard
        return set(heard)
