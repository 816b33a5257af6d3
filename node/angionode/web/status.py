"""The operator's page: the queue, the destinations, what was refused, and each run's deliveries."""

import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from angionode.jobs.delivery import DeliveryTask
from angionode.net.intake import Intake
from angionode.review.library import series_name
from angionode.review.spool import delivery_lines, origin_of
from angionode.settings import Settings
from angionode.store import actions, queries
from angionode.store.heartbeats import members
from angionode.store.job import Job, StudyJob
from angionode.store.status import JobStatus
from angionode.store.store import Store
from angionode.web.pages import PageRoute, page
from angionode.web.studies import Skip

PAGE = 30


def _clock(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def _job_row(status: JobStatus) -> dict[str, Any]:
    origin, is_study = origin_of(status.facts.provenance), isinstance(status.job, StudyJob)
    return status.record() | {
        "name": origin.written_name or "No name",
        "patient_id": origin.patient_id,
        "what": "Study summary" if is_study else series_name(origin),
        "link": f"{'studies' if is_study else 'runs'}/{status.job.id}",
        "time": _clock(status.facts.received),
        "lines": delivery_lines(status),
        "unrouted": status.unrouted,
        "can_retry": status.can_retry,
        "dismissed": status.status == "failed" and not status.problems,
    }


@dataclass(frozen=True)
class NodeStatus:
    """The parts of a running node that say how it is doing."""

    settings: Settings
    store: Store
    intake: Intake
    deliveries: DeliveryTask

    def hindrance(self) -> str | None:
        """Why the node takes no runs just now, if it does not."""
        if self.intake.draining:
            return "the node is stopping"
        full = self.store.spool.free_mb() < self.settings.min_free_mb
        return "the disk is nearly full, so runs are refused" if full else None

    def destinations(self) -> list[dict[str, Any]]:
        """One that is owed nothing is not being tried, so its last failure may be long over, and is left out."""
        known = {r.key: queries.Backlog(r.key, r.name, r.address, 0, 0, 0) for r in self.store.router.fixed()}
        rows = []
        for backlog in (known | {each.key: each for each in queries.backlogs(self.store.index)}).values():
            contact, owed = self.deliveries.contacts[backlog.key], backlog.runs + backlog.summaries + backlog.refused
            last = contact.last_contact and _clock(contact.last_contact)
            rows.append(
                backlog._asdict() | {"owed": owed, "away": contact.away if owed else None, "last_contact": last}
            )
        return rows

    def header(self) -> dict[str, Any]:
        """What the top of every page says of the node."""
        alarms = [f"Not ready: {why}." for why in filter(None, [self.hindrance()])]
        alarms += [
            f"Results for {each['name']} are held: {each['away']}." for each in self.destinations() if each["away"]
        ]
        return {
            "name": self.settings.ae_title,
            "attention": queries.attention_count(self.store.index),
            "alarms": alarms,
        }


def status_routes(node: NodeStatus) -> APIRouter:
    routes, store, spool = APIRouter(route_class=PageRoute), node.store, node.store.spool

    def find(job_id: str) -> Job:
        if (job := spool.find(job_id)) is None:
            raise HTTPException(404, "there is no such run; it may have been deleted")
        return job

    def back(root: str, show: str, skip: int) -> Response:
        return RedirectResponse(f"{root}status?{urlencode({'show': show, 'skip': skip})}", 303)

    @routes.get("/status")
    def status(request: Request, show: queries.RunFilter = "all", skip: Skip = 0) -> Response:
        summaries = queries.summaries_for_attention(store.index) if show == "attention" else []
        ids = [*summaries, *queries.run_ids(store.index, show, most=skip + PAGE)][skip : skip + PAGE]
        return page(
            request,
            "status.html",
            counts=queries.run_counts(store.index) | {"attention": queries.attention_count(store.index)},
            queued=queries.queue_length(store.index),
            workers=members(spool),
            free_gb=spool.free_mb() / 1024,
            destinations=node.destinations(),
            refusals=[each._asdict() | {"time": _clock(each.time)} for each in queries.refusals(store.index)],
            dropped=dict(node.intake.dropped),
            jobs=list(map(_job_row, store.statuses(ids))),
            show=show,
            skip=skip,
            page=PAGE,
            updated=_clock(time.time()),
        )

    @routes.post("/runs/{job_id}/retry")
    def retry(job_id: str, show: queries.RunFilter = "all", skip: Skip = 0) -> Response:
        actions.retry(spool, job := find(job_id))
        store.refresh(job)
        return back("../../", show, skip)

    @routes.post("/runs/{job_id}/dismiss")
    def dismiss(job_id: str, show: queries.RunFilter = "all", skip: Skip = 0) -> Response:
        actions.dismiss(spool, store.status(job := find(job_id)))
        store.refresh(job)
        return back("../../", show, skip)

    @routes.post("/destinations/retry")
    def retry_destination(key: str, show: queries.RunFilter = "all", skip: Skip = 0) -> Response:
        if key in queries.destinations_owed(store.index):
            node.deliveries.retry(key)
        return back("../", show, skip)

    return routes
