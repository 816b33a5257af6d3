"""Calling a DICOMweb service: STOW-RS. No proxy is used and no redirect followed, so results go nowhere else."""

import ssl
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import urllib3
from pydicom.filereader import read_file_meta_info

from angionode.net import states
from angionode.net.states import AwayError
from angionode.settings import Settings
from angionode.store.receipts import DeliveryState, Reply
from angionode.store.routing import Route

STORED_SEQUENCE, FAILED_SEQUENCE, FAILURE_REASON = "00081199", "00081198", "00081197"
AWAY_STATUSES = {*range(300, 400), 401, 403, 404, 405, 407, 429, 502, 503}
"""These usually concern the whole service. They may also be a gateway's answer to one object."""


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
            raise _away(error) from None


def _away(error: urllib3.exceptions.HTTPError) -> AwayError:
    if error.args and isinstance(error.args[0], ssl.SSLError):
        return states.tls_fault(error.args[0])
    return AwayError("the destination cannot be reached, or ends the connection")


def _reply(response: urllib3.BaseHTTPResponse, instance: str) -> Reply:
    if response.status in AWAY_STATUSES:
        raise AwayError(f"the destination answers HTTP {response.status}")
    try:
        failed = response.json()[FAILED_SEQUENCE]["Value"][0]
        return states.reply_for(int(failed[FAILURE_REASON]["Value"][0]), failed=True)
    except (ValueError, LookupError, TypeError):
        # A proxy's login page is a 200 too.
        listed = all(each.encode() in response.data for each in (STORED_SEQUENCE, instance))
        if response.status in (200, 202) and listed:
            return states.STORED
        return states.waiting(f"the destination answered HTTP {response.status}, and did not list the object as stored")


def _post(pool: urllib3.PoolManager, url: str, path: Path) -> Reply:
    boundary = uuid.uuid4().hex
    opening, closing = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
    headers = {**pool.headers, "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}'}
    try:
        response = pool.request("POST", url, opening.encode() + path.read_bytes() + closing.encode(), headers=headers)
    except urllib3.exceptions.ReadTimeoutError:
        return states.SILENT
    except urllib3.exceptions.ProtocolError:
        return Reply(DeliveryState.WAITING, "the destination ended the connection", unanswered=True)
    return _reply(response, read_file_meta_info(path).MediaStorageSOPInstanceUID)


def send(files: Sequence[Path], route: Route, settings: Settings) -> Iterator[Reply]:
    """Yield a reply for each file in order. Raises AwayError if there is no connection, or the service took none.

    Each file has a request of its own, since some servers fail a whole request for one class that they do not take.
    """
    faults = []
    with _connected(route, settings) as pool:
        for path in files:
            try:
                yield _post(pool, f"{route.address}/studies", path)
            except AwayError as error:
                faults.append(error)
                yield states.waiting(error)
    if len(faults) == len(files):
        raise faults[-1]


def echo(route: Route, settings: Settings) -> str:
    """DICOMweb has no echo, so this searches for a study that cannot exist. A server may offer no search."""
    with _connected(route, settings) as pool:
        status = pool.request("GET", f"{route.address}/studies?StudyInstanceUID=2.25.0").status
    if status not in (200, 204, 405, 501):
        raise AwayError(f"the destination answers HTTP {status}")
    return f"answers HTTP {status}"
