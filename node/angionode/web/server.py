"""uvicorn in a thread of the node."""

import asyncio
import itertools
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from angionode.net.connections import WaitingConnections
from angionode.settings import Settings

MOST_CONNECTIONS = 256
"""Past it, requests are answered 503. pynetdicom cannot use a descriptor over 1,023, so this port leaves it some."""
NEXT_REQUEST_SECONDS = 60
ACCEPTS_AT_ONCE = 16


class _Listening(socket.socket):
    """Sees each connection before its TLS handshake, which uvicorn does not."""

    def __init__(self, made: socket.socket, waiting: WaitingConnections) -> None:
        super().__init__(fileno=made.detach())
        self._waiting, self._calls = waiting, itertools.count(1)

    def accept(self) -> tuple[socket.socket, Any]:
        if next(self._calls) % ACCEPTS_AT_ONCE == 0:
            raise BlockingIOError  # asyncio would accept a whole burst before it closed any connection
        connection, peer = super().accept()
        self._waiting.add(peer, connection)
        return connection, peer


def _protocol(waiting: WaitingConnections) -> type[H11Protocol]:
    class Protocol(H11Protocol):
        """Keeps `waiting` up to date, and tells the application whether the client showed a certificate."""

        _busy: socket.socket | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self.app_state = {"certified": bool(transport.get_extra_info("peercert"))}

        def handle_events(self) -> None:
            super().handle_events()
            if self.client and self.cycle and not self.cycle.response_complete:
                self._busy = self._busy or waiting.remove(self.client)

        def on_response_complete(self) -> None:
            if self.client and self._busy:
                waiting.add(self.client, self._busy, NEXT_REQUEST_SECONDS)
                self._busy = None
            super().on_response_complete()

    return Protocol


@contextmanager
def serving(app: FastAPI, settings: Settings) -> Iterator[int]:
    """Serve the application until the block ends. Yields the port."""
    waiting = WaitingConnections()

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            waiting.close_overdue()
            return await super().on_tick(counter)

    context = settings.tls.server_context()
    if context and settings.tls.client_ca:
        context.verify_mode = ssl.CERT_OPTIONAL  # probes and browsers have none; STOW-RS insists on it
    config = uvicorn.Config(
        app,
        http=_protocol(waiting),
        limit_concurrency=MOST_CONNECTIONS,
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,  # a URL can hold a study's UID
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
        ssl_context_factory=(lambda *_: context) if context else None,
    )
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    address = settings.host, settings.http_port
    made = socket.create_server(address, family=family, dualstack_ipv6=settings.host == "::")
    with _Listening(made, waiting) as listening:
        server, port = Server(config), listening.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join(5)
