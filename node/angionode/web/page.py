"""The status page. It has no script, and loads nothing from elsewhere."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from angionode import about
from angionode.jobs.delivery import DeliveryTask
from angionode.net.intake import Intake
from angionode.settings import Settings
from angionode.store import queries
from angionode.store.heartbeats import members
from angionode.store.job import Job
from angionode.store.receipts import by_state
from angionode.store.routing import Route
from angionode.store.store import Store

FOLDER = Path(__file__).parent
PAGE = 30

_templates = Environment(loader=FileSystemLoader(FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True)
_templates.filters["by_state"] = by_state


def picture(job: Job) -> Path | None:
    """A run's latest overlay, or a study's latest summary."""
    paths = (folder / name for folder in job.revisions()[-1:] for name in ("overlay.png", "study.png"))
    return next((path for path in paths if path.exists()), None)


def render(
    settings: Settings,
    store: Store,
    intake: Intake,
    deliveries: DeliveryTask,
    hindrance: str | None,
    show: queries.RunFilter,
    skip: int,
) -> str:
    spool, backlogs = store.spool, queries.backlogs(store.index)
    summaries, counts = queries.summaries_for_attention(store.index), queries.run_counts(store.index)
    counts["attention"] += len(summaries)
    ids = [*(summaries if show == "attention" else []), *queries.run_ids(store.index, show, most=skip + PAGE)]
    known: list[queries.Backlog | Route] = [*backlogs, *store.router.fixed()]
    destinations = {each.key: each for each in known}.values()
    runs: list[dict[str, Any]] = [
        each.record() | {"patient": each.patient(), "can_retry": each.can_retry, "overlay": picture(each.job)}
        for each in store.statuses(ids[skip : skip + PAGE])
    ]
    return _templates.get_template("status.html").render(
        about=about,
        settings=settings,
        hindrance=hindrance,
        free_gb=spool.free_mb() / 1024,
        workers=members(spool),
        names={each.address: each.name for each in destinations},
        away={each.address: why for each in destinations if (why := deliveries.contacts[each.key].away)},
        undelivered={each.address: each.runs + each.summaries + each.refused for each in backlogs},
        dropped=dict(intake.dropped),
        counts=counts,
        runs=runs,
        show=show,
        skip=skip,
        page=PAGE,
    )
