"""`angionode review`: the node's pages, on loopback, for a folder that `analyze` wrote."""

import secrets
from contextlib import closing
from pathlib import Path

from angionode import about
from angionode.cli.lifetime import Parts, Signals
from angionode.errors import SetupError
from angionode.results.folder import RESULT
from angionode.review.folder import FolderLibrary
from angionode.review.process import ReviewProcess
from angionode.settings import Settings
from angionode.web.app import review_app
from angionode.web.guard import Guard
from angionode.web.server import serving


def run_review(out: Path, port: int, own: Settings) -> None:
    """Serve until SIGTERM or SIGINT. Of the settings `own`, only `plugins`, `options` and `time_limit` count."""
    if not any(out.glob(f"*/{RESULT}")):
        raise SetupError(f"{out} holds no results; name the folder that `angionode analyze --out` wrote")
    settings = Settings.model_construct(http_port=port, **own.model_dump(include={"plugins", "options", "time_limit"}))
    signals, secret, out = Signals(), secrets.token_urlsafe(32), out.resolve()
    with Parts() as parts:
        process = parts.enter_context(closing(ReviewProcess(settings)))
        process.start()
        library = parts.enter_context(closing(FolderLibrary(out, process)))
        app = review_app(Guard(settings, secret, "`angionode review`"), library, process, lambda: {"name": out.name})
        port = parts.start(serving(app, settings), f"listen on {settings.host}:{port} (--http-port)")
        print(f"{about.NOTICE}\nOpen this link, and keep it to yourself. Ctrl-C stops the pages.")
        print(f"http://{settings.host}:{port}/sign-in?secret={secret}", flush=True)
        signals.stop.wait()
