"""Calling a DICOMweb service: STOW-RS. No proxy is used and no redirect followed, so results go nowhere else."""

import ssl
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import urllib3
from pydicom.filereader import read_file_meta_info

from angionode.net import states
from angionode.net.states import AwayError
from angionode.settings import Settings
from angionode.store.job import STORED
from angionode.store.routing import Route

STORED_SEQUENCE, FAILED_SEQUENCE, FAILURE_REASON = "00081199", "00081198", "00081197"
AWAY_STATUSES = {*range(300, 400), 401, 403, 404, 405, 407, 429, 502, 503}


@contextmanager
def _connected(route: Route, settings: Settings) -> Iterator[urllib3.PoolManager]:
    destination, headers = route.destination, {"Accept": "application/dicom+json"}
    if destination.password and destination.username:
        credential = f"{destination.username}:{destination.password.get_secret_value()}"
        headers |= urllib3.make_headers(basic_auth=credential.encode().decode("latin-1"))
    elif destination.password:
        headers["Authorization"] = f"Bearer {destination.password.get_secret_value()}"
    context = settings.tls.client_context(route.name, destination.ca) if destination.encrypted else None
    timeout = urllib3.Timeout(connect=states.CONNECT_SECONDS, read=states.TIMEOUT_SECONDS)
    with urllib3.PoolManager(
        headers=headers, retries=False, timeout=timeout, ssl_context=context, server_hostname=destination.server_name
    ) as pool:
        try:
            yield pool
        except urllib3.exceptions.HTTPError as error:
            if error.args and isinstance(error.args[0], ssl.SSLError):
                raise states.tls_fault(error.args[0]) from None
            raise AwayError("the destination cannot be reached, or ends the connection") from None


def _state(response: urllib3.BaseHTTPResponse, instance: str) -> str:
    if response.status in AWAY_STATUSES:
        raise AwayError(f"the destination answers HTTP {response.status}")
    try:
        failed = response.json()[FAILED_SEQUENCE]["Value"][0]
        reason = int(failed[FAILURE_REASON]["Value"][0])
        return states.state_of(reason, failed=True)
    except (ValueError, LookupError, TypeError):
        # A proxy's login page is a 200 too.
        if response.status in (200, 202) and all(
            each.encode() in response.data for each in (STORED_SEQUENCE, instance)
        ):
            return STORED
        return f"waiting: the destination answered HTTP {response.status}, and did not list the object as stored"


def send(files: Mapping[str, Path], route: Route, settings: Settings) -> dict[str, str]:
    """A request for each file, since some servers fail a whole request for one class that they do not take."""
    result = {}
    with _connected(route, settings) as pool:
        for name, path in files.items():
            boundary = uuid.uuid4().hex
            opening, closing = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
            kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
            body = opening.encode() + path.read_bytes() + closing.encode()
            try:
                response = pool.request(
                    "POST", f"{route.address}/studies", body, headers={**pool.headers, "Content-Type": kind}
                )
                result[name] = _state(response, read_file_meta_info(path).MediaStorageSOPInstanceUID)
            except urllib3.exceptions.ReadTimeoutError:
                result[name] = states.SILENT
    return result


def echo(route: Route, settings: Settings) -> str:
    """DICOMweb has no echo, so this searches for a study that cannot exist. A server may offer no search."""
    with _connected(route, settings) as pool:
        status = pool.request("GET", f"{route.address}/studies?StudyInstanceUID=2.25.0").status
    if status not in (200, 204, 405, 501):
        raise AwayError(f"the destination answers HTTP {status}")
    return f"answers HTTP {status}"
