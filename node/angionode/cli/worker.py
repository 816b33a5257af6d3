"""`angionode worker`: a further process, on any machine, that analyses the node's runs. The node sends the results."""

import logging

from angionode import about
from angionode.cli.lifetime import Parts, Signals, leave
from angionode.errors import SetupError
from angionode.jobs.analysis import analysis_task
from angionode.jobs.database import database_url, open_database
from angionode.jobs.queues import ANALYSE, ANNOUNCE, Queues
from angionode.settings import Settings
from angionode.store.heartbeats import BEAT_SECONDS, heartbeat
from angionode.store.spool import Spool

log = logging.getLogger(__name__)


def work(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT, then finish the run in hand."""
    if settings.database is None:
        raise SetupError("a worker needs `database`: the PostgreSQL URL that the node has too")
    signals, spool = Signals(), Spool(settings.data_dir).migrated()
    if not open_database(settings, spool, stamp=False):
        raise SetupError("no node has used this job database yet; start `angionode serve` on it first")
    with Parts() as parts:
        analysis = parts.enter_context(analysis_task(settings, spool))

        def agree_with_the_node() -> None:
            if spool.read("analysis") != analysis.fingerprint:
                raise SetupError("the node has another version, other plugins, models or options than this worker")

        def analyse(job_id: str) -> None:
            agree_with_the_node()
            if analysis.analyse(job_id):
                queues.put(ANNOUNCE, job_id)

        agree_with_the_node()
        spool.drafts = parts.enter_context(heartbeat(spool, node=False))
        signals.ends(spool.drafts, analysis.process.kill)
        name = spool.drafts.name
        queues = Queues(name, {ANALYSE: analyse}, settings.retry_seconds)
        parts.enter_context(queues.running(database_url(settings, spool), drain_seconds=settings.drain_seconds))
        log.info("%s %s. %s", about.NAME, about.VERSION, about.NOTICE)
        log.info("working as %s with %s", name, analysis.plugins, extra={"event": "ready"})
        while not signals.stop.wait(BEAT_SECONDS):
            agree_with_the_node()
        log.info("stopping")
    leave()
