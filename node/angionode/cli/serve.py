"""Starting and stopping the parts of the node in order."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from angionode import about
from angionode.cli.lifetime import Parts, become_a_service, leave
from angionode.jobs.analysis import analysis_task
from angionode.jobs.database import open_database
from angionode.jobs.dispatcher import Dispatcher
from angionode.net.intake import Intake
from angionode.net.listener import Listener
from angionode.settings import Settings
from angionode.store.heartbeats import heartbeat
from angionode.store.routing import Router
from angionode.store.spool import Spool
from angionode.store.status import StatusReader
from angionode.web.app import make_app
from angionode.web.server import serving

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Node:
    port: int
    statuses: StatusReader
    intake: Intake
    dispatcher: Dispatcher

    def drain(self, seconds: float) -> bool:
        """Take no new sender, and finish what can be finished. Returns whether the time was enough."""
        self.intake.draining, deadline = True, time.monotonic() + seconds
        while (busy := self.intake.busy or self.dispatcher.busy()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return not busy


@contextmanager
def running_node(settings: Settings) -> Iterator[Node]:
    settings.read_certificates()
    with Parts() as parts:
        spool, router = Spool(settings.data_dir), Router(settings)
        parts.start(spool.claimed(), f"use the data folder {spool.root}")
        open_database(settings, spool, stamp=True)
        analysis = parts.enter_context(analysis_task(settings, spool))
        parts.enter_context(heartbeat(spool, node=True))
        statuses = StatusReader(spool, router)
        dispatcher = Dispatcher(settings, spool, statuses, analysis)
        parts.enter_context(dispatcher.running())  # while the models load
        spool.write("analysis", analysis.fingerprint)
        intake = Intake(spool, router, settings.min_free_mb, analysis.analysis, dispatcher.submit)
        listener = Listener(settings, intake, dispatcher.deliveries.commitments)
        port = parts.start(listener.listening(), f"listen on {settings.host}:{settings.port} (--port)")
        app = make_app(settings, spool, statuses, intake, dispatcher.deliveries.away)
        http_port = parts.start(serving(app, settings), f"listen on {settings.host}:{settings.http_port} (--http-port)")
        names = dict.fromkeys([*map(str, settings.to), *settings.destinations])
        log.info("%s %s. %s", about.NAME, about.VERSION, about.NOTICE)
        log.info("plugins: %s", analysis.plugins)
        log.info("results go to %s", ", ".join(names) or f"no destination: they wait in {spool.root}")
        log.info(
            "listening as %s on %s:%d, health on port %d",
            *(settings.ae_title, settings.host, port, http_port),
            extra={"event": "ready"},
        )
        yield Node(port, statuses, intake, dispatcher)


def run_node(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT."""
    stop = become_a_service()
    with running_node(settings) as node:
        stop.wait()
        log.info("draining for up to %g s", settings.drain_seconds, extra={"event": "draining"})
        drained = node.drain(settings.drain_seconds)
        log.info("stopping%s", "" if drained else "; unfinished work goes on at the next start")
    leave()
