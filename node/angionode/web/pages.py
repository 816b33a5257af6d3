"""What every page shares: its templates, its static files, and errors in words."""

import logging
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.exceptions import HTTPException

from angionode import about
from angionode.errors import AnalysisError, AngionodeError
from angionode.logs import describe_bug
from angionode.web.guard import HEADERS

log = logging.getLogger(__name__)

FOLDER = Path(__file__).parent
FOR_PROGRAMS = ("/dicom-web", "/metrics")
TITLES = {401: "Please sign in", 403: "Not allowed", 404: "Not found"}

_templates = Environment(
    loader=FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _root(request: Request) -> str:
    """Links are relative, so that a proxy may serve the pages under any path."""
    return "../" * (request.url.path.count("/") - 1) or "./"


def page(request: Request, template: str, **values: Any) -> HTMLResponse:
    """A page under the common header, which `app.state.header()` fills."""
    shared = {"about": about, "root": _root(request), "header": request.app.state.header()}
    return HTMLResponse(_templates.get_template(template).render(**shared, **values).encode(errors="replace"))


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:] + "." * (not words.endswith("."))


async def _error(request: Request, error: Any) -> Response:
    headers = HEADERS | dict(error.headers or {})
    if request.url.path.startswith(FOR_PROGRAMS):
        return JSONResponse({"detail": error.detail}, error.status_code, headers)
    words = _sentence("there is no such page" if error.detail == "Not Found" else error.detail)
    if "json" in request.headers.get("accept", ""):
        return JSONResponse({"detail": words}, error.status_code, headers)
    title = TITLES.get(error.status_code, "That did not work")
    text = _templates.get_template("error.html").render(about=about, root=_root(request), title=title, words=words)
    return HTMLResponse(text.encode(errors="replace"), error.status_code, headers)


class PageRoute(APIRoute):
    """Gives every response the security headers, and turns every error into words that hold no patient data."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            try:
                response = await handle(request)
            except HTTPException:
                raise
            except RequestValidationError as error:
                raise HTTPException(400, f"the value of '{error.errors()[0]['loc'][-1]}' cannot be used") from None
            except AnalysisError as error:
                raise HTTPException(409, f"this run cannot be read: {error}") from None
            except AngionodeError as error:
                raise HTTPException(409, str(error)) from None
            except OSError as error:
                raise HTTPException(409, f"a file cannot be read or written: {error.strerror}") from None
            except Exception as error:
                log.error("a page failed: %s", cause := describe_bug(error), extra={"event": "page"})
                raise HTTPException(500, f"the page could not be made ({cause})") from None
            response.headers.update(HEADERS)
            return response

        return handler


class _Static(StaticFiles):
    def file_response(self, *arguments: Any, **keywords: Any) -> Response:
        response = super().file_response(*arguments, **keywords)
        response.headers.update(HEADERS | {"Cache-Control": "no-cache"})
        return response


def new_app(header: Callable[[], dict[str, Any]]) -> FastAPI:
    """An application with the static files, which need no sign-in, and the error pages.

    `header` gives the `name` at the top of each page; and for a node, its `attention` count and its `alarms`.
    """
    app = FastAPI(openapi_url=None, exception_handlers={HTTPException: _error})
    app.state.header = header
    app.mount("/static", _Static(directory=FOLDER / "static"))
    return app
