"""One object that a destination fails, or refuses, holds up nothing else."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import pytest
from pydicom import dcmread

from tests.support.files import xa
from tests.support.network import RESULT_CLASSES, states, store, wait_for

pytestmark = pytest.mark.usefixtures("tiny")


def test_aborts_and_failed_runs_hold_up_no_other_object(start_node, make_pacs):
    pacs, bad, good = make_pacs().start(), [xa(StudyID="bad") for _ in range(10)], xa()

    def respond(event):
        if event.dataset.StudyID == "bad":
            return 0xC000
        if event.dataset.Modality != "SR":
            event.assoc.abort()
        return 0

    pacs.respond = respond
    node = start_node(f"--to={pacs.address}", plugins="tiny", keep_days=0, retry_seconds=2)
    store(node.port, *bad, good)
    job = node.jobs()[-1]
    wait_for(lambda: len(pacs.answers(good)) == 3 and states(job, pacs.address)["sr.dcm"] == "stored", 25)
    wait_for(lambda: sum(each.StudyID != "bad" for each in list(pacs.received)) >= 7, 25)
    tries = Counter(each.Modality for each in list(pacs.received) if each.StudyID != "bad")
    assert (tries["SR"], min(tries["SEG"], tries["OT"]) >= 2) == (1, True)
    assert "cannot understand it (0xC000)" in node.log
    wait_for(lambda: not job.source.exists())  # as for a refused class, or such a PACS would fill the disk
    assert [each["source_deleted"] for each in node.records()] == [False] * 10 + [True]
    pacs.respond = lambda event: 0
    wait_for(lambda: not node.jobs())


def test_a_gateway_that_fails_one_object(start_node):
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            part = self.rfile.read(int(self.headers["Content-Length"])).partition(b"\r\n\r\n")[2]
            posted.append(result := dcmread(BytesIO(part.rpartition(b"\r\n--")[0])))
            self.send_response(502 if (result.StudyID, result.Modality) == ("first", "SR") else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"00081199": result.SOPInstanceUID}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        node = start_node(config=f"destinations.web.url = 'http://127.0.0.1:{server.server_port}'", plugins="tiny")
        store(node.port, xa(StudyID="first"))
        wait_for(lambda: len(posted) >= 5)
        store(node.port, xa(StudyID="second"), xa(StudyID="third"))
        wait_for(lambda: len({each.SOPInstanceUID for each in list(posted)}) == 9)
        node.kill()
        server.shutdown()
    repeated = [key for key, count in Counter((e.StudyID, e.Modality) for e in posted).items() if count > 1]
    assert repeated == [("first", "SR")]


def test_a_named_destination_keeps_its_history(start_node, make_pacs, tmp_path):
    pacs = make_pacs().start()
    node = start_node(config=f"to = ['{pacs.address}']", plugins="tiny")
    respelled = pacs.address.replace("127.0.0.1", "localhost")
    for count, address in enumerate([None, pacs.address, respelled], 1):
        if address:
            node.kill()
            (tmp_path / "node.toml").write_text(f"destinations.pacs.address = '{address}'")
            node.start()
        store(node.port, xa())
        done = {address or pacs.address: dict.fromkeys(("key-image.dcm", "seg.dcm", "sr.dcm"), "stored")}
        wait_for(lambda done=done, count=count: [each["deliveries"] for each in node.records()] == [done] * count)
    assert len(pacs.received) == 9


def test_a_refused_class_keeps_no_source_and_goes_out_once_it_is_taken(start_node, make_pacs):
    pacs, runs = make_pacs(classes=RESULT_CLASSES[1:]).start(), [xa() for _ in range(4)]
    node = start_node(f"--to={pacs.address}", plugins="tiny", keep_days=0, retry_seconds=1)
    store(node.port, *runs)
    wait_for(lambda: [each["source_deleted"] for each in node.records()] == [True] * 4)
    assert not list(node.spool.runs.rglob("source.dcm"))
    assert "its source has expired and is deleted; its results are kept" in node.run("jobs").stdout
    node.kill()
    node.start()
    wait_for(lambda: node.log.count("seg.dcm refused") == 5)
    pacs.entity.add_supported_context(RESULT_CLASSES[0])
    pacs.stop()
    pacs.start()
    store(node.port, xa())
    wait_for(lambda: not node.jobs())
    assert len(pacs.got()) == len(set(pacs.got())) == 15
    assert node.log.count("seg.dcm refused") == 5, "after a start, one refusal speaks for all"
