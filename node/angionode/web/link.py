"""The sign-in of a node that has no `http_password`: a secret in the data folder, and a link that carries it."""

import secrets
import socket

from angionode.errors import SetupError
from angionode.settings import Settings
from angionode.store.spool import Spool


def secret_of(spool: Spool) -> str:
    """Made at the first start. Only the node's user can read it; deleting it signs everyone out at the next start."""
    spool.write("secret", secret := spool.read("secret") or secrets.token_urlsafe(32))
    return secret


def publish_address(settings: Settings, spool: Spool, port: int) -> None:
    """Leave the pages' address in the data folder, so that `angionode link` needs none of the node's flags."""
    scheme = "https" if settings.tls.certificate and settings.tls.listen else "http"
    host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.host
    path = "" if settings.http_password else f"sign-in?secret={secret_of(spool)}"
    spool.write("link", f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}/{path}")


def sign_in_link(spool: Spool) -> str:
    if (link := spool.read("link")) is None:
        raise SetupError(f"no node has served its pages from {spool.root} yet")
    return link
