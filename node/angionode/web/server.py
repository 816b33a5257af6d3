"""uvicorn in a thread of the node."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from angionode.settings import Settings


class _Protocol(H11Protocol):
    """Tells the application whether the client showed a certificate, which uvicorn leaves out."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"certified": bool(transport.get_extra_info("peercert"))}


@contextmanager
def serving(app: FastAPI, settings: Settings) -> Iterator[int]:
    """Yields the port."""
    context = settings.tls.server_context()
    if context and settings.tls.client_ca:
        context.verify_mode = ssl.CERT_OPTIONAL  # probes and browsers have none; STOW-RS insists on it
    config = uvicorn.Config(
        app,
        http=_Protocol,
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
    with socket.create_server(address, family=family, dualstack_ipv6=settings.host == "::") as listening:
        server, port = uvicorn.Server(config), listening.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join(5)
