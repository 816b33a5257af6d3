"""Who may use the HTTP port."""

import base64
import logging
import secrets

from fastapi import HTTPException, Request

from angionode import metrics
from angionode.settings import Settings
from angionode.settings.addresses import is_loopback

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def client_address(request: Request) -> str:
    assert request.client is not None
    return request.client.host.removeprefix("::ffff:")


def _refusal(request: Request, status: int, why: str) -> HTTPException:
    if status != 401 or "authorization" in request.headers:  # a browser first asks without one
        metrics.REJECTIONS.labels("http").inc()
        log.warning("rejected an HTTP request from %s: %s", client_address(request), why, extra={"event": "rejected"})
    return HTTPException(status, why, {"WWW-Authenticate": 'Basic realm="angionode", charset="UTF-8"'})


def _has_credential(request: Request, user: str, password: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    right = {"basic": base64.b64encode(f"{user}:{password}".encode()), "bearer": password.encode()}.get(scheme.lower())
    return right is not None and secrets.compare_digest(given.strip().encode("latin-1"), right)


def _from_another_site(request: Request) -> bool:
    """Browsers name the asking page in one of two headers; other clients send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def user(self, request: Request) -> None:
        settings, host = self._settings, request.headers.get("host", "").lower()
        if settings.http_password:
            # A page that rebinds its own name to this address has no credential: browsers keep them by name.
            if not _has_credential(request, settings.http_user, settings.http_password.get_secret_value()):
                raise _refusal(request, 401, "the credential is missing or wrong")
        elif not is_loopback(settings.host):
            # The client's address proves nothing: a proxy or a container's port mapping makes anyone look local.
            raise _refusal(request, 403, "beyond loopback, this needs http_password in the node's settings")
        elif not is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
            raise _refusal(request, 403, "with no http_password, the node answers only to localhost")
        if request.method != "GET" and _from_another_site(request):
            raise _refusal(request, 403, "the request comes from another site")

    async def sender(self, request: Request) -> None:
        if not self._settings.admits(None, client_address(request)):
            raise _refusal(request, 403, "this address is not an allowed sender")
        if self._settings.tls.client_ca and not request.state.certified:
            raise _refusal(request, 403, "a sender must show a certificate")
