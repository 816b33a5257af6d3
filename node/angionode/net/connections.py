"""Keeping connections that ask for nothing from using up a port's threads and the process's descriptors."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

MOST_WAITING = 128
FIRST_REQUEST_SECONDS = 10

Peer = tuple[str, int]


class WaitingConnections:
    """The connections to one port that have no request in progress. Each has a deadline for its next one.

    Past MOST_WAITING, the address that has the most loses its oldest, so a newcomer is never the one turned away.
    `on_closed` is called with the address of each connection that is closed here.
    """

    def __init__(self, on_closed: Callable[[str], None] = lambda address: None) -> None:
        self._on_closed, self._lock = on_closed, threading.Lock()
        self._waiting: dict[Peer, tuple[socket.socket, float]] = {}

    def add(self, peer: Peer, connection: socket.socket, seconds: float = FIRST_REQUEST_SECONDS) -> None:
        """Start the wait for a request."""
        with self._lock:
            self._waiting[peer[:2]] = connection, time.monotonic() + seconds
        if len(self._waiting) > MOST_WAITING:
            self.close_overdue()

    def remove(self, peer: Peer) -> socket.socket | None:
        """End the wait, since a request has come. Returns the connection, if it was waiting."""
        with self._lock:
            return self._waiting.pop(peer[:2], (None, 0))[0]

    def close_overdue(self) -> None:
        """Close those that are past their deadline or over the limit. Call it about once a second."""
        with self._lock:
            self._waiting = {peer: each for peer, each in self._waiting.items() if each[0].fileno() >= 0}
            now = time.monotonic()
            closing = [peer for peer, (_, deadline) in self._waiting.items() if deadline < now]
            if not closing and len(self._waiting) > MOST_WAITING:
                greediest = Counter(address for address, _ in self._waiting).most_common(1)[0][0]
                closing = [next(peer for peer in self._waiting if peer[0] == greediest)]
            connections = [self._waiting.pop(peer)[0] for peer in closing]
        for (address, _), connection in zip(closing, connections, strict=True):
            with suppress(OSError):  # whoever reads it then sees its end, and closes it
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
            self._on_closed(address)
