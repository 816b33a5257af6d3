"""A run's page, and what its script asks for: frames, the result, corrections and the signature."""

import json
import mimetypes
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from angionode.results.folder import latest
from angionode.review import tasks
from angionode.review.library import Library, RunEntry
from angionode.review.process import ReviewProcess
from angionode.review.reading import Reading
from angionode.web.pages import PageRoute, page
from angionode.web.studies import download

LONGEST_BODY = 4096


async def _json_object(request: Request) -> dict[str, Any]:
    """FastAPI would read a body of any size, and before it asks who sent it."""
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > LONGEST_BODY:
            raise HTTPException(413, f"a request may have up to {LONGEST_BODY} bytes")
    try:
        return dict(json.loads(body).items())
    except (ValueError, AttributeError, RecursionError):
        raise HTTPException(400, "the request is no JSON object") from None


Body = Annotated[dict[str, Any], Depends(_json_object)]


def _json(content: object) -> Response:
    return Response(json.dumps(content, separators=(",", ":")), media_type="application/json")


def _first_frame(run: RunEntry) -> int | None:
    """The key frame, from 1, if there is one."""
    return next((frame for record in run.records[-1:] for frame in record.get("key_frames", [])), None)


def run_routes(library: Library, process: ReviewProcess) -> APIRouter:
    routes, reading = APIRouter(prefix="/runs/{run_id}", route_class=PageRoute), Reading(library, process)

    def find(run_id: str) -> RunEntry:
        if (run := library.run(run_id)) is None:
            raise HTTPException(404, "there is no such run; it may have been deleted")
        return run

    Run = Annotated[RunEntry, Depends(find)]

    def new_state(run: RunEntry) -> Response:
        return _json(reading.state(find(run.id)))

    @routes.get("")
    def run_page(request: Request, run: Run) -> Response:
        process.start()
        study, others = library.study(run.study), library.runs_of(run.study)
        return page(request, "run.html", run=run, study=study, others=others, frame=_first_frame(run))

    @routes.get("/overlay.png")
    def overlay(run: Run) -> Response:
        if not (path := latest(run.results) / "overlay.png").exists():
            raise HTTPException(404, "this run has no overlay")
        return Response(path.read_bytes(), media_type="image/png")

    @routes.get("/cine")
    def cine(run: Run) -> Response:
        return _json(process.call(tasks.describe, tasks.Place(run.results, run.source)))

    @routes.get("/frames/{number}.{form}")
    def frame(run: Run, number: int | Literal["middle"], form: tasks.Form) -> Response:
        index = None if number == "middle" else number - 1
        picture = process.call(tasks.frame, tasks.Place(run.results, run.source), index, form)
        return Response(picture, media_type=mimetypes.types_map[f".{form}"])

    @routes.get("/state")
    def state(run: Run, known: str = "") -> Response:
        return _json(found) if (found := reading.state(run, known)) else Response(status_code=204)

    @routes.get("/sheets/{finding}.{form}")
    def sheet(run: Run, finding: str, form: Literal["png", "csv"]) -> Response:
        content = process.call(tasks.sheet, reading.work(run), finding, form)
        return download(content, "diameters.csv") if form == "csv" else Response(content, media_type="image/png")

    @routes.post("/corrections")
    def correct(run: Run, correction: Body) -> Response:
        reading.correct(run, correction)
        return new_state(run)

    @routes.post("/undo")
    def undo(run: Run, body: Body) -> Response:
        reading.undo(run, str(body.get("version")))
        return new_state(run)

    @routes.post("/discard")
    def discard(run: Run, body: Body) -> Response:
        reading.discard(run, str(body.get("version")))
        return new_state(run)

    @routes.post("/signature")
    def sign(run: Run, body: Body) -> Response:
        reading.sign(run, str(body.get("version")), str(body.get("reader") or ""))
        return new_state(run)

    @routes.post("/analysis")
    def analyse_anyway(run: Run) -> Response:
        library.analyse_anyway(run)
        return new_state(run)

    return routes
