import base64
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import pytest
from dicomweb_client import DICOMwebClient
from pydicom import Dataset, dcmread, uid

from angionode.net import stow
from angionode.net.states import AwayError
from angionode.settings import Settings
from angionode.store.routing import Router
from tests.support.files import PATIENT_ID, save, small_frames, xa
from tests.support.network import (
    ANGIONODE,
    PASSWORD,
    NodeProcess,
    assert_private,
    multipart,
    search_path,
    store,
    wait_for,
)

STUDIES = "/dicom-web/studies"


@pytest.fixture(scope="module")
def node(tmp_path_factory, tiny_site):
    prefix = "env", search_path(tiny_site)
    with NodeProcess(tmp_path_factory.mktemp("node"), prefix=prefix, plugins="tiny", log_format="json") as node:
        yield node


def post(node, *instances, path=STUDIES, **headers):
    body, kind = multipart(*instances)
    return node.http("POST", path, body, Content_Type=kind, **headers)


def test_a_client_library_stores_a_run_in_chunks(node):
    run = xa(small_frames(12, (512, 512)))
    client = DICOMwebClient(f"{node.url}/dicom-web", chunk_size=10_007)
    answer = client.store_instances([dcmread(BytesIO(save(run, BytesIO()).getvalue()))], run.StudyInstanceUID)
    assert answer.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == run.SOPInstanceUID
    job = node.jobs()[-1]
    assert dcmread(job.source).PixelData == run.PixelData
    assert wait_for(job.outcome) == ("analyzed", None)
    before = len(node.jobs())
    assert store(node.port, run)[0].Status == 0
    assert len(node.jobs()) == before, "it is the same run by either protocol"


def test_each_part_is_judged_alone(node):
    before, good, other = len(node.jobs()), xa(), xa(SOPClassUID=uid.CTImageStorage)
    response = post(node, save(xa(), BytesIO()).getvalue()[:-1000], b"not DICOM", good, other)
    answer = Dataset.from_json(response.json())
    assert response.status == 202
    (truncated,), (unreadable,) = answer.FailedSOPSequence, answer.OtherFailuresSequence
    assert (truncated.FailureReason, unreadable.FailureReason) == (0xC000, 0xC000)
    assert "truncated" in truncated.ErrorComment
    assert truncated.ReferencedSOPInstanceUID
    assert "ReferencedSOPInstanceUID" not in unreadable
    assert all(each["RetrieveURL"].is_empty for each in (answer, *answer.ReferencedSOPSequence))
    assert [e.ReferencedSOPInstanceUID for e in answer.ReferencedSOPSequence] == [
        good.SOPInstanceUID,
        other.SOPInstanceUID,
    ]
    assert post(node, xa(), path=f"{STUDIES}/1.2.3").status == 409
    assert len(node.jobs()) == before + 1


def test_a_malformed_request_stores_nothing(node):
    before, (body, kind) = len(node.jobs()), multipart(xa())
    for sent, named, status in (
        (body[:-500], kind, 400),
        (b"", kind, 400),
        (body, kind.replace("edge", "other"), 400),
        (body, "multipart/related", 400),
        (body, "application/dicom", 415),
        (body, kind.replace("dicom", "dicom+xml"), 415),
    ):
        assert node.http("POST", STUDIES, sent, Content_Type=named).status == status
    assert len(node.jobs()) == before
    assert not any(node.spool.incoming.glob("*.dcm"))


@pytest.mark.parametrize("opening", [b"\r\n", b"A preamble, as RFC 2046 allows.\r\n"])
def test_a_body_may_have_a_preamble(node, opening):
    body, kind = multipart(xa())
    assert node.http("POST", STUDIES, opening + body + b"an epilogue", Content_Type=kind).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example", "Sec_Fetch_Site": "same-origin"}, 403),
        ({"Host": "localhost:8080", "Origin": "http://localhost:8080"}, 200),
    ],
)
def test_actions_come_only_from_the_page_itself(node, headers, status):
    assert post(node, xa(), **headers).status == status
    assert node.http("POST", f"/runs/{'0' * 24}/retry", **headers).status == (401 if status == 200 else 403)


@pytest.mark.parametrize(
    ("host", "status"), [("rebound.example", 403), ("127.0.0.1.rebound.example", 403), ("[::1]:8080", 200)]
)
def test_without_a_sign_in_it_answers_only_to_its_own_name(node, host, status):
    assert node.http("GET", "/metrics", Host=host).status == status


def test_patient_data_needs_a_sign_in(node):
    post(node, xa())
    job, link = node.jobs()[-1], node.run("link").stdout.strip()
    wait_for(job.outcome)
    secret = node.spool.read("secret")
    for path in ("/", f"/runs/{job.id}/overlay.png"):
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": "angionode=\xe9"}):
            response = node.http("GET", path, **headers)
            assert response.status == 401
            assert_private(response.data.decode())
    assert [node.http("GET", f"/sign-in{query}").status for query in ("", "?secret=", "?secret=%C3%A9")] == [403] * 3
    cookie = node.http("GET", link.removeprefix(node.url)).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert PATIENT_ID in node.http("GET", "/", Cookie=cookie.partition(";")[0]).data.decode()
    assert node.signed_in("POST", f"/runs/{job.id}/retry", Origin="http://127.0.0.1:1").status == 403
    assert secret in link
    assert secret not in node.log + cookie
    assert not any((node.spool.root / name).stat().st_mode & 0o077 for name in ("secret", "link", "index.sqlite"))


def test_a_terminal_is_offered_the_link(tiny, tmp_path):
    ours, theirs = os.openpty()
    command = [*ANGIONODE, "serve", "--port=0", "--http-port=0", f"--data-dir={tmp_path}/data"]
    environment = os.environ | {"ANGIONODE_PLUGINS": "tiny"}
    with subprocess.Popen(command, stdout=theirs, stderr=subprocess.PIPE, text=True, env=environment) as process:
        os.close(theirs)
        with open(ours) as terminal:
            shown = terminal.readline()
            process.kill()
        secret = (tmp_path / "data" / "secret").read_text().strip()
        assert f"/sign-in?secret={secret}" in shown
        assert secret not in process.stderr.read()


def test_a_job_id_is_no_path(node):
    assert node.signed_in("GET", "/runs/%2E%2E/overlay.png").status == 404


def test_the_log_is_json(node):
    post(node, xa())
    job = node.jobs()[-1]
    wait_for(lambda: f"{job.id} analyzed" in node.log)
    lines = [json.loads(line) for line in node.log.splitlines()]
    assert {line["event"]: line["status"] for line in lines if line.get("job") == job.id} == {
        "instance": "stored",
        "analysis": "analyzed",
    }


def test_a_password_guards_all_but_health(tiny, start_node):
    node = start_node("--allow=PACS@192.0.2.0/24", plugins="tiny", http_password=PASSWORD)
    basic = "Basic " + base64.b64encode(f"angionode:{PASSWORD}".encode()).decode()
    for path in ("/", "/metrics", "/status"):
        for wrong in ("", "Bearer wrong", "Basic " + PASSWORD, "Basic \xe9"):
            assert node.http("GET", path, Authorization=wrong).status == 401
        for right in (basic, f"Bearer {PASSWORD}"):
            assert node.http("GET", path, Authorization=right, Host="node.example").status == 200
    assert node.http("GET", "/readyz").status == 200
    assert post(node, xa()).status == 401
    assert post(node, xa(), Authorization=basic).status == 403, "the address is not allowed"
    assert PASSWORD not in node.log


def test_beyond_loopback_there_is_only_health_without_a_password(tiny, namespace, start_node):
    node = start_node("--host=0.0.0.0", "--allow=*@127.0.0.1", prefix=namespace.prefix, plugins="tiny")

    def status(path, *how):
        return int(
            namespace.run("curl", "-so/dev/null", "-w%{http_code}", "--noproxy", "*", *how, node.url + path).stdout
        )

    assert [status("/healthz"), status("/"), status("/metrics"), status(STUDIES, "-d", "x")] == [200, 403, 403, 403]


@pytest.mark.parametrize(
    ("status", "body", "state"),
    [
        (200, '{"00081199": {"Value": [{"00081155": {"Value": ["UID"]}}]}}', "stored"),
        (200, '<DicomAttribute tag="00081199">UID</DicomAttribute>', "stored"),
        (202, '{"00081199": {"Value": [{"00081155": {"Value": ["UID"]}}]}, "00081198": {"vr": "SQ"}}', "stored"),
        (200, "<html>Please log in</html>", "waiting"),
        (409, '{"00081198": {"Value": [{"00081197": {"Value": [290]}}]}}', "refused"),
        (409, '{"00081198": {"Value": [{"00081197": {"Value": [273]}}]}}', "stored"),
        (409, '{"00081198": {"Value": [{"00081197": {"Value": [0]}}]}}', "waiting"),
        (409, '{"00081198": {"Value": [{"00081197": {"Value": [42752]}}]}}', "waiting"),
        (409, '{"00081198": {"Value": [{"00081197": {"Value": [45070]}}]}}', "stored"),
        (500, "", "waiting"),
        (307, "", "away"),
        (503, "", "away"),
    ],
)
def test_what_a_server_answers(tmp_path, status, body, state):
    run = xa()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body.replace("UID", run.SOPInstanceUID).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        settings = Settings(destinations={"web": {"url": f"http://127.0.0.1:{server.server_port}"}})
        try:
            (reply,) = stow.send([save(run, tmp_path / "sr.dcm")], Router(settings).fixed()[0], settings)
            found = reply.state
        except AwayError:
            found = "away"
    assert found == state
