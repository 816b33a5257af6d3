"""Starting and stopping the parts of the node in order."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from angionode import about
from angionode.cli.lifetime import Parts, Signals, leave
from angionode.jobs.analysis import analysis_task
from angionode.jobs.database import open_database
from angionode.jobs.dispatcher import Dispatcher
from angionode.net.intake import Intake
from angionode.net.listener import Listener
from angionode.review.process import ReviewProcess
from angionode.settings import Settings
from angionode.store.heartbeats import heartbeat
from angionode.store.store import Store, open_store
from angionode.web.app import node_app
from angionode.web.link import publish_address, sign_in_link
from angionode.web.server import serving
from angionode.web.status import NodeStatus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Node:
    port: int
    store: Store
    intake: Intake
    dispatcher: Dispatcher

    def drain(self, seconds: float) -> bool:
        """Take no new sender, and finish what can be finished. Returns whether the time was enough."""
        self.intake.draining, deadline = True, time.monotonic() + seconds
        while (busy := self.intake.busy or self.dispatcher.busy()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return not busy


@contextmanager
def running_node(settings: Settings, signals: Signals | None = None) -> Iterator[Node]:
    settings.read_certificates()
    with Parts() as parts:
        store = parts.start(open_store(settings), f"use the data folder {settings.data_dir.absolute()}")
        spool = store.spool
        open_database(settings, spool, stamp=True)
        analysis = parts.enter_context(analysis_task(settings, spool))
        review = parts.enter_context(closing(ReviewProcess(settings)))
        if signals:
            signals.ends(spool.incoming, analysis.process.kill, review.close)
        parts.enter_context(heartbeat(spool, node=True))
        dispatcher = Dispatcher(settings, store, analysis)
        parts.enter_context(dispatcher.running())  # while the models load
        spool.write("analysis", analysis.fingerprint)
        intake = Intake(store, settings.min_free_mb, analysis.fingerprint)
        listener = Listener(settings, intake, dispatcher.deliveries.commitments)
        port = parts.start(listener.listening(), f"listen on {settings.host}:{settings.port} (--port)")
        dispatcher.listening()
        app = node_app(NodeStatus(settings, store, intake, dispatcher.deliveries), review)
        http_port = parts.start(serving(app, settings), f"listen on {settings.host}:{settings.http_port} (--http-port)")
        publish_address(settings, spool, http_port)
        names = dict.fromkeys([*map(str, settings.to), *settings.destinations])
        log.info("%s %s. %s", about.NAME, about.VERSION, about.NOTICE)
        log.info("plugins: %s", analysis.plugins)
        log.info("results go to %s", ", ".join(names) or f"no destination: they wait in {spool.root}")
        log.info(
            "listening as %s on %s:%d, health on port %d",
            *(settings.ae_title, settings.host, port, http_port),
            extra={"event": "ready"},
        )
        yield Node(port, store, intake, dispatcher)


def _offer_link(settings: Settings, node: Node) -> None:
    """Only to a person who started the node in a terminal: a container's terminal is its log."""
    if settings.http_password:
        return
    log.info("the pages need a sign-in; `angionode link` prints one")
    terminal = next((stream for stream in (sys.stdout, sys.stderr) if stream.isatty()), None)
    if terminal and 1 not in (os.getpid(), os.getppid()):
        print(f"Sign in with this link, and keep it to yourself: {sign_in_link(node.store.spool)}", file=terminal)


def run_node(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT."""
    signals = Signals()
    with running_node(settings, signals) as node:
        _offer_link(settings, node)
        signals.stop.wait()
        log.info("draining for up to %g s", settings.drain_seconds, extra={"event": "draining"})
        drained = node.drain(settings.drain_seconds)
        log.info("stopping%s", "" if drained else "; unfinished work goes on at the next start")
    leave()
