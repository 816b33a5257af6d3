"""Checking, retrying, stopping and upgrading."""

import signal
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing

import psutil
import pytest
from pydicom import Dataset
from pynetdicom import evt

from angionode.jobs.analysis import MOST_STARTS
from angionode.net import states
from angionode.net.commitment import WELL_KNOWN_INSTANCE
from angionode.net.dimse import COMMITMENT, VERIFICATION, send
from angionode.settings import Settings
from angionode.store.routing import Router
from tests.support.files import save, xa
from tests.support.network import ANGIONODE, RESULT_CLASSES, associate, store, wait_for

pytestmark = pytest.mark.usefixtures("tiny")


def test_check_says_what_each_destination_does(tmp_path, make_pacs):
    picky, dead, strict = (
        make_pacs(classes=(VERIFICATION, *RESULT_CLASSES[1:])).start(),
        make_pacs(),
        make_pacs().start(),
    )
    strict.entity.require_calling_aet = ["OTHER"]
    (tmp_path / "node.toml").write_text(f"plugins = ['tiny']\ndata_dir = '{tmp_path}/data'\nmin_free_mb = 1")

    def check(*destinations):
        flags = [f"--to={each.address}" for each in destinations]
        return subprocess.run([*ANGIONODE, "check", tmp_path / "node.toml", *flags], capture_output=True, text=True)

    passed, failed = check(picky), check(dead, strict)
    assert (passed.returncode, failed.returncode) == (0, 1)
    assert "answers, and takes sr, key-image, study-sr, study-image but refuses seg" in passed.stdout
    assert f"FAILED  destination {dead.address}: the destination cannot be reached" in failed.stdout
    assert "rejects the association: calling ae title not recognised" in failed.stdout
    assert not (tmp_path / "data").exists()


def test_a_run_that_keeps_killing_the_node_is_set_aside_and_can_be_retried(start_node, make_pacs, tmp_path):
    (hold := tmp_path / "hold").touch()
    pacs = make_pacs().start()
    node = start_node(f"--to={pacs.address}", plugins="tiny", options__tiny__hold=hold)
    killer, next_run = xa(), xa()
    store(node.port, killer, next_run)
    job = node.jobs()[0]
    wait_for((tmp_path / "hold.reached").exists)
    assert node.run("health").returncode == 0
    node.kill()
    hold.unlink()
    job.starts.write_bytes(job.starts.read_bytes() * MOST_STARTS)
    node.start()
    wait_for(lambda: len(pacs.answers(next_run)) == 3 and job.outcome())
    assert job.outcome() == ("failed", f"set aside: the node or a worker died {MOST_STARTS} times while analysing it")
    assert node.run("jobs", "--retry", "../runs").returncode == 2
    assert node.run("jobs", "--retry", job.id).returncode == 0
    wait_for(lambda: len(pacs.answers(killer)) == 3)


def test_sigterm_drains(start_node, make_pacs, tmp_path):
    (hold := tmp_path / "hold").touch()
    pacs, dead = make_pacs().start(), make_pacs()
    flags = f"--to={pacs.address}", f"--to={dead.address}"
    node = start_node(*flags, plugins="tiny", options__tiny__hold=hold, drain_seconds=600)
    runs = [xa(), xa(), xa()]
    store(node.port, *runs)
    node.process.terminate()
    wait_for(lambda: "draining" in node.log)
    assert node.http("GET", "/readyz").status == 503
    late = associate(node.port, [(VERIFICATION, "1.2.840.10008.1.2")])
    assert late.acceptor.primitive.result_str == "Rejected Transient"
    hold.unlink()
    assert node.process.wait(60) == 0
    assert [len(pacs.answers(run)) for run in runs] == [3] * 3
    assert node.run("health").returncode == 1


def test_a_second_sigterm_leaves_no_process_and_no_draft(start_node, tmp_path):
    (hold := tmp_path / "hold").touch()
    node = start_node(plugins="tiny", options__tiny__hold=hold, drain_seconds=600)
    store(node.port, xa())
    reached = tmp_path / "hold.reached"
    wait_for(reached.exists)
    assert node.signed_in("GET", f"/runs/{node.jobs()[0].id}").status == 200  # which starts the pages' process
    analysis, review = psutil.Process(node.process.pid).children()
    node.process.terminate()
    wait_for(lambda: "draining" in node.log)
    node.process.terminate()
    assert node.process.wait(30) == -signal.SIGTERM
    assert (analysis.is_running(), review.is_running()) == (False, False)
    assert not list(node.spool.root.rglob("tmp*"))
    hold.unlink()
    node.start()
    assert wait_for(node.jobs()[0].outcome) == ("analyzed", None)


def test_commitment_may_be_reported_on_the_same_association(start_node, make_pacs):
    pacs = make_pacs(classes=(*RESULT_CLASSES, COMMITMENT))

    def on_action(event):
        report = Dataset()
        report.update(event.action_information)
        threading.Timer(0.1, event.assoc.send_n_event_report, (report, 1, COMMITMENT, WELL_KNOWN_INSTANCE)).start()
        return 0, None

    pacs.handlers.append((evt.EVT_N_ACTION, on_action))
    config = f"destinations.pacs = {{ address = '{pacs.start().address}', commitment = true }}"
    node = start_node(config=config, plugins="tiny", retry_seconds=1)
    store(node.port, xa())
    wait_for(lambda: list(node.records()[0]["deliveries"].get(pacs.address, {}).values()) == ["committed"] * 3)


@pytest.mark.parametrize("fault", ["silent", "aborts", "never associates"])
def test_an_object_with_no_answer_is_still_owed(make_pacs, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(states, "TIMEOUT_SECONDS", 0.5)
    pacs, over = make_pacs(), threading.Event()
    pacs.respond = lambda event: event.assoc.abort() if fault == "aborts" else over.wait(60) * 0
    settings = Settings(to=[pacs.address])
    files = [save(xa(SOPClassUID=RESULT_CLASSES[2]), tmp_path / "a.dcm")] * 2
    if fault == "never associates":
        with socket.create_server(("127.0.0.1", pacs.port)), pytest.raises(states.AwayError, match="no association"):
            list(send(files, Router(settings).fixed()[0], settings))
    else:
        pacs.start()
        assert list(send(files, Router(settings).fixed()[0], settings)) == [states.SILENT] * 2
        assert len(pacs.received) == 2
    over.set()


def test_a_later_format_is_refused_and_a_damaged_run_stops_no_other(start_node):
    node = start_node(plugins="tiny")
    store(node.port, xa(), xa())
    wait_for(lambda: all(job.outcome() for job in node.jobs()))
    node.kill()
    (node.jobs()[0].results / "result.json").write_text("")
    (node.spool.runs / "notes.txt").touch()
    (node.spool.root / "index.sqlite").write_text("damaged too")
    for path in node.spool.root.glob("index.sqlite-*"):
        path.unlink()
    assert "folder in the spool is damaged" in node.run("jobs").stdout
    node.start()
    assert [record["status"] for record in node.records()] == ["failed", "analyzed"]
    assert node.signed_in("GET", "/").status == 200
    node.kill()
    with closing(sqlite3.connect(node.spool.root / "jobs.sqlite")) as database, database:
        database.execute("UPDATE angionode SET value = '99' WHERE name = 'format'")
    assert "the job database is in format 99" in node.run("serve").stderr
    node.spool.write("format", "99")
    assert f"{node.spool.root} is in format 99" in node.run("serve").stderr
