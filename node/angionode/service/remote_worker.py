"""`angionode worker`: a further process, on any machine, that analyses the node's runs. The node sends the results."""

import logging

from angionode import about
from angionode.errors import SetupError
from angionode.service.analyst import working_analyst
from angionode.service.database import database_url, open_database
from angionode.service.job import Job
from angionode.service.lifetime import Parts, become_a_service, leave
from angionode.service.members import BEAT_SECONDS, membership
from angionode.service.queues import ANALYSE, ANALYSIS, ANNOUNCE, Queues
from angionode.service.spool import Spool
from angionode.settings import Settings

log = logging.getLogger(__name__)


def work(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT, then finish the run in hand."""
    if settings.database is None:
        raise SetupError("a worker needs `database`: the PostgreSQL URL that the node has too")
    stop, spool = become_a_service(), Spool(settings.data_dir).existing()
    if not open_database(settings, spool, stamp=False):
        raise SetupError("no node has used this job database yet; start `angionode serve` on it first")
    with Parts() as parts:
        analyst = parts.enter_context(working_analyst(settings, spool))

        def agree_with_the_node() -> None:
            if spool.read("analysis") != analyst.fingerprint:
                raise SetupError("the node has another version, other plugins, models or options than this worker")

        def analyse(job: Job) -> None:
            agree_with_the_node()
            analyst.analyse(job)
            queues.put(ANNOUNCE, job)

        agree_with_the_node()
        spool.drafts = parts.enter_context(membership(spool, node=False))
        name = spool.drafts.name
        queues = Queues(spool, name, {ANALYSE: analyse}, only=[ANALYSIS])
        parts.enter_context(queues.running(database_url(settings, spool), drain_seconds=settings.drain_seconds))
        log.info("%s %s. %s", about.NAME, about.VERSION, about.NOTICE)
        log.info("working as %s with %s", name, analyst.plugins, extra={"event": "ready"})
        while not stop.wait(BEAT_SECONDS):
            agree_with_the_node()
        log.info("stopping")
    leave()
