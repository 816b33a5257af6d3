"""The routes."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, CollectorRegistry, generate_latest

from angionode.net.intake import Intake
from angionode.settings import Settings
from angionode.store.job import Job
from angionode.store.spool import Spool
from angionode.store.status import StatusReader
from angionode.web import page
from angionode.web.gauges import SpoolMetrics
from angionode.web.guard import HEADERS, Guard
from angionode.web.stow import store_instances


def make_app(
    settings: Settings, spool: Spool, statuses: StatusReader, intake: Intake, away: Mapping[str, str]
) -> FastAPI:
    app, guard = FastAPI(openapi_url=None), Guard(settings)
    guarded = APIRouter(dependencies=[Depends(guard.user)])
    gauges = CollectorRegistry()
    gauges.register(SpoolMetrics(spool, statuses))

    def hindrance() -> str | None:
        if intake.draining:
            return "the node is stopping"
        return "the disk is nearly full, so runs are refused" if spool.free_mb() < settings.min_free_mb else None

    def find(job_id: str) -> Job:
        if (job := spool.find(job_id)) is None:
            raise HTTPException(404, "there is no such run; it may have been deleted")
        return job

    @app.get("/healthz")
    async def healthz() -> Response:
        return Response()

    @app.get("/readyz")
    async def readyz() -> Response:
        return PlainTextResponse(why, 503) if (why := hindrance()) else Response()

    @guarded.get("/metrics")
    def scrape() -> Response:
        return Response(generate_latest(REGISTRY) + generate_latest(gauges), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @guarded.get("/")
    def status(show: page.Filter = "all", skip: Annotated[int, Query(ge=0)] = 0) -> Response:
        return HTMLResponse(page.render(settings, spool, statuses, away, hindrance(), show, skip), headers=HEADERS)

    @guarded.get("/style.css")
    def style() -> Response:
        return FileResponse(page.FOLDER / "style.css")

    @guarded.get("/runs/{job_id}/overlay.png")
    def overlay(job_id: str) -> Response:
        if not (path := find(job_id).answer / "overlay.png").exists():
            raise HTTPException(404, "this run has no overlay")
        return FileResponse(path, headers=HEADERS)

    @guarded.post("/runs/{job_id}/retry")
    def retry(job_id: str) -> Response:
        spool.retry(find(job_id))
        return RedirectResponse(f"../../#run-{job_id}", 303)

    @guarded.post("/dicom-web/studies", dependencies=[Depends(guard.sender)])
    @guarded.post("/dicom-web/studies/{study}", dependencies=[Depends(guard.sender)])
    async def stow(request: Request, study: str | None = None) -> Response:
        return await store_instances(request, intake, study)

    app.include_router(guarded)
    return app
