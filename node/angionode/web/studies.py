"""The list of studies, a study's page, and the tables."""

from dataclasses import asdict
from datetime import date
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BeforeValidator

from angionode.review.library import Library, StudyEntry
from angionode.review.process import ReviewProcess
from angionode.store.queries import StudyFilter, StudyOrder, StudySearch
from angionode.web.pages import PageRoute, page

PAGE = 25
Day = Annotated[date | None, BeforeValidator(lambda value: value or None)]
Skip = Annotated[int, Query(ge=0, le=10**9)]


def _search(
    words: Annotated[str, Query(max_length=200)] = "",
    since: Day = None,
    until: Day = None,
    show: StudyFilter = "all",
    order: StudyOrder = "received",
) -> StudySearch:
    return StudySearch(words, since, until, show, order)


Search = Annotated[StudySearch, Depends(_search)]


def download(content: bytes, name: str) -> Response:
    return Response(content, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type="text/csv")


def study_routes(library: Library, process: ReviewProcess) -> APIRouter:
    routes = APIRouter(route_class=PageRoute)

    def find(study_id: str) -> StudyEntry:
        if (study := library.study(study_id)) is None:
            raise HTTPException(404, "there is no such study; it may have been deleted")
        return study

    def expect_a_reader(request: Request) -> None:
        """Have the process ready by the time a browser opens a run. A program that reads the list needs none."""
        if "text/html" in request.headers.get("accept", ""):
            process.start()

    @routes.get("/", dependencies=[Depends(expect_a_reader)])
    def studies(request: Request, search: Search, skip: Skip = 0) -> Response:
        found, count = library.search(search, skip, PAGE)
        default = asdict(StudySearch())
        query = urlencode({key: value for key, value in asdict(search).items() if value != default[key]})
        rows = [(study, study.record) for study in found]
        return page(request, "studies.html", rows=rows, count=count, search=search, query=query, skip=skip, page=PAGE)

    @routes.get("/tables/{name}.csv")
    def table(name: Literal["studies", "runs", "lesions"], search: Search) -> Response:
        return download(library.tables(search)[f"{name}.csv"], f"{name}.csv")

    @routes.get("/studies/{study_id}", dependencies=[Depends(expect_a_reader)])
    def study(request: Request, study_id: str) -> Response:
        found = find(study_id)
        runs = [(run, next(reversed(run.records), {})) for run in library.runs_of(study_id)]
        return page(request, "study.html", study=found, record=found.record, runs=runs)

    @routes.get("/studies/{study_id}/study.png")
    def picture(study_id: str) -> Response:
        if not (folder := find(study_id).summary) or not (folder / "study.png").exists():
            raise HTTPException(404, "this study has no summary")
        return Response((folder / "study.png").read_bytes(), media_type="image/png")

    return routes
