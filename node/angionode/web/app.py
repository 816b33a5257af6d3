"""The routes."""

from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, CollectorRegistry, generate_latest

from angionode.jobs.delivery import DeliveryTask
from angionode.net.intake import Intake
from angionode.settings import Settings
from angionode.store import actions
from angionode.store.job import Job
from angionode.store.queries import RunFilter
from angionode.store.store import Store
from angionode.web import page
from angionode.web.gauges import StoreMetrics
from angionode.web.guard import HEADERS, Guard
from angionode.web.link import secret_of
from angionode.web.stow import store_instances


def make_app(settings: Settings, store: Store, intake: Intake, deliveries: DeliveryTask) -> FastAPI:
    spool = store.spool
    app, guard = FastAPI(openapi_url=None), Guard(settings, secret_of(spool))
    guarded = APIRouter(dependencies=[Depends(guard.user)])
    for_programs = APIRouter(dependencies=[Depends(guard.program)])
    app.get("/sign-in")(guard.sign_in)
    gauges = CollectorRegistry()
    gauges.register(StoreMetrics(store))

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

    @for_programs.get("/metrics")
    def scrape() -> Response:
        return Response(generate_latest(REGISTRY) + generate_latest(gauges), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @guarded.get("/")
    def status(show: RunFilter = "all", skip: Annotated[int, Query(ge=0)] = 0) -> Response:
        return HTMLResponse(page.render(settings, store, intake, deliveries, hindrance(), show, skip), headers=HEADERS)

    @guarded.get("/style.css")
    def style() -> Response:
        return FileResponse(page.FOLDER / "style.css")

    @guarded.get("/runs/{job_id}/overlay.png")
    def overlay(job_id: str) -> Response:
        if not (path := page.picture(find(job_id))):
            raise HTTPException(404, "this run has no overlay")
        return FileResponse(path, headers=HEADERS)

    @guarded.post("/runs/{job_id}/retry")
    def retry(job_id: str) -> Response:
        actions.retry(spool, job := find(job_id))
        store.refresh(job)
        return RedirectResponse(f"../../#run-{job_id}", 303)

    @guarded.post("/runs/{job_id}/dismiss")
    def dismiss(job_id: str) -> Response:
        actions.dismiss(spool, store.status(job := find(job_id)))
        store.refresh(job)
        return RedirectResponse(f"../../#run-{job_id}", 303)

    @for_programs.post("/dicom-web/studies", dependencies=[Depends(guard.sender)])
    @for_programs.post("/dicom-web/studies/{study}", dependencies=[Depends(guard.sender)])
    async def stow(request: Request, study: str | None = None) -> Response:
        return await store_instances(request, intake, study)

    app.include_router(guarded)
    app.include_router(for_programs)
    return app
