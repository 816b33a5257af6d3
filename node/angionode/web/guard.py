"""Who may use the HTTP port."""

import base64
import hmac
import logging
import secrets

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from angionode import metrics
from angionode.settings import Settings
from angionode.settings.addresses import is_loopback

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def client_address(request: Request) -> str:
    assert request.client is not None
    return request.client.host.removeprefix("::ffff:")


def _refusal(request: Request, status: int, why: str, scheme: str = "Basic") -> HTTPException:
    if status != 401 or "authorization" in request.headers:  # a browser first asks without one
        metrics.REJECTIONS.labels("http").inc()
        log.warning("rejected an HTTP request from %s: %s", client_address(request), why, extra={"event": "rejected"})
    return HTTPException(status, why, {"WWW-Authenticate": f'{scheme} realm="angionode", charset="UTF-8"'})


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
    """`secret` stands in for `http_password` where the settings have none. Use the methods as FastAPI dependencies.

    `command` is the one that prints the link.
    """

    def __init__(self, settings: Settings, secret: str, command: str = "`angionode link`") -> None:
        self._settings, self._secret, self._command = settings, secret, command
        # Browsers share a host's cookies among its ports, so each node's has a name of its own.
        self._cookie, self._session = (hmac.digest(secret.encode(), use, "sha256").hex() for use in (b"name", b"value"))
        self._cookie = f"angionode-{self._cookie[:8]}"

    def sign_in(self, request: Request, secret: str = "") -> Response:
        """The route of the link: it trades the secret for a cookie, and takes it out of the address bar."""
        if self._settings.http_password or not secrets.compare_digest(secret.encode(), self._secret.encode()):
            raise _refusal(request, 403, f"this link is not valid; {self._command} prints the right one")
        response = RedirectResponse("./", 303, HEADERS | {"Referrer-Policy": "no-referrer"})
        secure = request.url.scheme == "https"
        response.set_cookie(self._cookie, self._session, httponly=True, samesite="lax", secure=secure)
        return response

    def _signed_in(self, request: Request) -> bool:
        if password := self._settings.http_password:
            return _has_credential(request, self._settings.http_user, password.get_secret_value())
        cookie = request.cookies.get(self._cookie, "")
        return secrets.compare_digest(cookie.encode(), self._session.encode()) or _has_credential(
            request, self._settings.http_user, self._secret
        )

    def _admit(self, request: Request, needs_sign_in: bool) -> None:
        settings, host = self._settings, request.headers.get("host", "").lower()
        if request.method != "GET" and _from_another_site(request):
            raise _refusal(request, 403, "the request comes from another site")
        # A page that rebinds its own name to this address has no credential: browsers keep them by name.
        if not self._signed_in(request):
            if settings.http_password:
                raise _refusal(request, 401, "the user name or the password is missing or wrong")
            if not is_loopback(settings.host):
                # The client's address proves nothing: a proxy or a container's port mapping makes anyone look local.
                raise _refusal(request, 403, "beyond loopback, this needs http_password, or `angionode link`")
            if not is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
                raise _refusal(request, 403, "with no http_password, the node answers only to localhost")
            if needs_sign_in:
                raise _refusal(request, 401, f"sign in with the link that {self._command} prints", "Bearer")

    async def user(self, request: Request) -> None:
        """For all that shows or changes patient data."""
        self._admit(request, needs_sign_in=True)

    async def program(self, request: Request) -> None:
        """For `/metrics` and STOW-RS, which give no patient data away: on loopback they need no sign-in."""
        self._admit(request, needs_sign_in=False)

    async def sender(self, request: Request) -> None:
        if not self._settings.admits(None, client_address(request)):
            raise _refusal(request, 403, "this address is not an allowed sender")
        if self._settings.tls.client_ca and not request.state.certified:
            raise _refusal(request, 403, "a sender must show a certificate")
