"""The two applications: a node's, and that of `angionode review`."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, CollectorRegistry, generate_latest

from angionode.review.library import Library
from angionode.review.process import ReviewProcess
from angionode.review.spool import SpoolLibrary
from angionode.web.gauges import StoreMetrics
from angionode.web.guard import Guard
from angionode.web.link import secret_of
from angionode.web.pages import new_app
from angionode.web.runs import run_routes
from angionode.web.status import NodeStatus, status_routes
from angionode.web.stow import store_instances
from angionode.web.studies import study_routes


def review_app(guard: Guard, library: Library, process: ReviewProcess, header: Callable[[], dict[str, Any]]) -> FastAPI:
    """The sign-in, and behind it the pages of studies and runs."""
    app = new_app(header)
    app.get("/sign-in")(guard.sign_in)
    for routes in (study_routes(library, process), run_routes(library, process)):
        app.include_router(routes, dependencies=[Depends(guard.user)])
    return app


def node_app(node: NodeStatus, process: ReviewProcess) -> FastAPI:
    """`review_app` on the spool, with the operator's page, the probes, the metrics and STOW-RS."""
    guard = Guard(node.settings, secret_of(node.store.spool))
    app = review_app(guard, SpoolLibrary(node.store), process, node.header)
    for_programs = APIRouter(dependencies=[Depends(guard.program)])
    gauges = CollectorRegistry()
    gauges.register(StoreMetrics(node.store))

    @app.get("/healthz")
    async def healthz() -> Response:
        return Response()

    @app.get("/readyz")
    async def readyz() -> Response:
        return PlainTextResponse(why, 503) if (why := node.hindrance()) else Response()

    @for_programs.get("/metrics")
    def scrape() -> Response:
        return Response(generate_latest(REGISTRY) + generate_latest(gauges), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @for_programs.post("/dicom-web/studies", dependencies=[Depends(guard.sender)])
    @for_programs.post("/dicom-web/studies/{study}", dependencies=[Depends(guard.sender)])
    async def stow(request: Request, study: str | None = None) -> Response:
        return await store_instances(request, node.intake, study)

    app.include_router(status_routes(node), dependencies=[Depends(guard.user)])
    app.include_router(for_programs)
    return app
