"""The status page. It has no script, and loads nothing from elsewhere."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from angionode import about
from angionode.settings import Settings
from angionode.store.heartbeats import members
from angionode.store.job import by_state
from angionode.store.listing import record
from angionode.store.spool import Spool
from angionode.store.status import WAITING, JobStatus, StatusReader

Filter = Literal["all", "waiting", "attention"]
FOLDER = Path(__file__).parent
PAGE = 30

_templates = Environment(loader=FileSystemLoader(FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True)
_templates.filters["by_state"] = by_state


def _needs_attention(entry: JobStatus) -> bool:
    return entry.status == "failed" or entry.can_retry or bool(entry.objects and not entry.deliveries)


def render(
    settings: Settings,
    spool: Spool,
    statuses: StatusReader,
    away: Mapping[str, str],
    hindrance: str | None,
    show: Filter,
    skip: int,
) -> str:
    entries = statuses.entries()[::-1]
    lists = {
        "all": entries,
        "waiting": [entry for entry in entries if entry.status == WAITING],
        "attention": list(filter(_needs_attention, entries)),
    }
    deliveries = [each for entry in entries for each in entry.deliveries.values()]
    names = {route.address: route.name for route in (*statuses.router.fixed(), *(d.route for d in deliveries))}
    runs: list[dict[str, Any]] = [
        record(entry, with_patient=True)
        | {"can_retry": entry.can_retry, "overlay": (entry.job.answer / "overlay.png").exists()}
        for entry in lists[show][skip : skip + PAGE]
    ]
    return _templates.get_template("status.html").render(
        about=about,
        settings=settings,
        hindrance=hindrance,
        free_gb=spool.free_mb() / 1024,
        workers=members(spool),
        names=names,
        away=dict(away),
        undelivered=Counter(each.route.address for each in deliveries if not each.done),
        counts={name: len(each) for name, each in lists.items()},
        runs=runs,
        show=show,
        skip=skip,
        page=PAGE,
    )
