"""Starting and stopping the parts of the node in order."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from angionode import about
from angionode.service.analyst import working_analyst
from angionode.service.database import open_database
from angionode.service.dispatcher import Dispatcher
from angionode.service.intake import Intake
from angionode.service.ledger import Ledger
from angionode.service.lifetime import Parts, become_a_service, leave
from angionode.service.listener import Listener
from angionode.service.members import membership
from angionode.service.routing import Router
from angionode.service.spool import Spool
from angionode.service.web.app import make_app
from angionode.service.web.server import serving
from angionode.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Node:
    port: int
    ledger: Ledger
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
        analyst = parts.enter_context(working_analyst(settings, spool))
        parts.enter_context(membership(spool, node=True))
        ledger = Ledger(spool, router)
        dispatcher = Dispatcher(settings, spool, ledger, analyst)
        parts.enter_context(dispatcher.running())  # while the models load
        spool.write("analysis", analyst.fingerprint)
        intake = Intake(spool, router, settings.min_free_mb, analyst.analysis, dispatcher.submit)
        listener = Listener(settings, intake, dispatcher.courier.commitments)
        port = parts.start(listener.listening(), f"listen on {settings.host}:{settings.port} (--port)")
        app = make_app(settings, spool, ledger, intake, dispatcher.courier.away)
        http_port = parts.start(serving(app, settings), f"listen on {settings.host}:{settings.http_port} (--http-port)")
        names = dict.fromkeys([*map(str, settings.to), *settings.destinations])
        log.info("%s %s. %s", about.NAME, about.VERSION, about.NOTICE)
        log.info("plugins: %s", analyst.plugins)
        log.info("results go to %s", ", ".join(names) or f"no destination: they wait in {spool.root}")
        log.info(
            "listening as %s on %s:%d, health on port %d",
            *(settings.ae_title, settings.host, port, http_port),
            extra={"event": "ready"},
        )
        yield Node(port, ledger, intake, dispatcher)


def serve(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT."""
    stop = become_a_service()
    with running_node(settings) as node:
        stop.wait()
        log.info("draining for up to %g s", settings.drain_seconds, extra={"event": "draining"})
        drained = node.drain(settings.drain_seconds)
        log.info("stopping%s", "" if drained else "; unfinished work goes on at the next start")
    leave()
