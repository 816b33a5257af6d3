"""Starting and stopping the parts of the node in order."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from angionode import about
from angionode.errors import SetupError
from angionode.service.health import health_endpoint
from angionode.service.jobs import Jobs
from angionode.service.listener import IDLE_SECONDS, Listener
from angionode.service.spool import Spool
from angionode.settings import Settings
from angionode.worker import Worker, WorkerSetup

log = logging.getLogger(__name__)

SWEEP_SECONDS = 600
T = TypeVar("T")


@dataclass(frozen=True)
class Node:
    port: int
    spool: Spool
    jobs: Jobs


@contextmanager
def running_node(settings: Settings) -> Iterator[Node]:
    with ExitStack() as stack:

        def start(part: AbstractContextManager[T], what: str) -> T:
            try:
                return stack.enter_context(part)
            except OSError as error:
                raise SetupError(f"cannot {what}: {error.strerror}") from None

        spool = Spool(settings.data_dir)
        start(spool.claimed(), f"use the data folder {spool.root}")
        setup = WorkerSetup(settings.plugins, settings.options, settings.time_limit, preload=True)
        worker = stack.enter_context(closing(Worker(setup)))
        jobs = Jobs(settings, spool, worker)
        stack.enter_context(jobs.running())
        analysis = repr([about.VERSION, *((p.name, p.version, p.options) for p in worker.plugins)])
        listener = Listener(settings, spool, analysis, jobs.submit)
        port = start(listener.listening(), f"listen on {settings.host}:{settings.port} (--port)")
        http_port = start(
            health_endpoint(settings.host, settings.http_port),
            f"listen on {settings.host}:{settings.http_port} (--http-port)",
        )
        log.info("%s %s. %s", about.NAME, about.VERSION, about.NOTICE)
        log.info("plugins: %s", ", ".join(f"{p.name} {p.version}" for p in worker.plugins))
        log.info("results go to %s", ", ".join(map(str, settings.to)) or f"no destination: they wait in {spool.root}")
        log.info("listening as %s on %s:%d, health on port %d", settings.ae_title, settings.host, port, http_port)
        yield Node(port, spool, jobs)


def serve(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT."""
    os.umask(0o077)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with running_node(settings) as node:
        while not stop.wait(SWEEP_SECONDS):
            try:
                node.spool.sweep_incoming(2 * IDLE_SECONDS)
                node.jobs.sweep()
            except Exception:  # a full disk, most likely: the next sweep may do better, and the listener must stay
                log.exception("the sweep of the spool failed")
        log.info("stopping; unfinished work goes on at the next start")
