"""kill -9 at each stage: every acknowledged run is answered, under one set of UIDs."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from pydicom import uid
from pynetdicom import evt

from tests.support.files import small_frames, xa
from tests.support.network import associate, owed, store, wait_for

pytestmark = pytest.mark.usefixtures("tiny")


def assert_answered_once(node, pacs, runs):
    wait_for(lambda: all(len(pacs.answers(run)) >= 3 for run in runs))
    wait_for(lambda: all(job.outcome() and not owed(job, pacs.address) for job in node.jobs()))
    assert [len(pacs.answers(run)) for run in runs] == [3] * len(runs)


def test_killed_while_receiving(start_node, make_pacs):
    pacs = make_pacs().start()
    node = start_node(f"--to={pacs.address}", plugins="tiny")
    run = xa(small_frames(12, (512, 512)))

    def kill_once_on_disk(event):
        if any(path.stat().st_size > 2**19 for path in node.spool.incoming.glob("*.dcm")):
            node.kill()
        time.sleep(0.2)

    association = associate(node.port, [(run.SOPClassUID, uid.ExplicitVRLittleEndian)])
    association.bind(evt.EVT_PDU_SENT, kill_once_on_disk)
    assert "Status" not in association.send_c_store(run)
    assert any(node.spool.incoming.iterdir())
    node.start()
    assert not any(node.spool.incoming.iterdir())
    assert node.jobs() == []
    store(node.port, run)
    assert_answered_once(node, pacs, [run])


@pytest.mark.parametrize("victim", ["node", "node and its job database", "worker"])
def test_killed_with_one_run_in_analysis_and_one_queued(start_node, make_pacs, tmp_path, victim):
    hold, reached = tmp_path / "hold", tmp_path / "hold.reached"
    hold.touch()
    pacs = make_pacs().start()
    node = start_node(f"--to={pacs.address}", plugins="tiny", options__tiny__hold=hold)
    runs = [xa(), xa()]
    assert [response.Status for response in store(node.port, *runs)] == [0, 0]
    worker = int(wait_for(lambda: reached.exists() and reached.read_text()))
    if victim == "worker":
        os.kill(worker, signal.SIGKILL)
        hold.unlink()
    else:
        node.kill()
        hold.unlink()
        if "database" in victim:
            for path in node.spool.root.glob("jobs.sqlite*"):
                path.unlink()
        node.start()
    assert_answered_once(node, pacs, runs)


def test_the_analysis_process_is_killed_again_while_it_loads(start_node, make_pacs):
    pacs = make_pacs().start()
    node = start_node(f"--to={pacs.address}", plugins="tiny", retry_seconds=1)
    parent, run = psutil.Process(node.process.pid), xa()
    (first,) = parent.children()
    first.kill()
    store(node.port, run)
    wait_for(lambda: set(parent.children()) - {first}).pop().kill()
    assert_answered_once(node, pacs, [run])
    assert "ended while it loaded the plugins" in node.log


def test_killed_while_sending(start_node, make_pacs):
    pacs = make_pacs().start()
    node = start_node(f"--to={pacs.address}", plugins="tiny")
    killed = threading.Event()

    def kill_at_the_second_object(event):
        if len(pacs.received) == 2:
            node.kill()
            killed.set()
        return 0

    pacs.respond = kill_at_the_second_object
    run = xa()
    store(node.port, run)
    assert killed.wait(60)
    node.start()
    assert_answered_once(node, pacs, [run])


def test_the_pacs_is_down_across_a_restart_and_an_upgrade_of_the_model(start_node, make_pacs):
    pacs = make_pacs()
    node = start_node(f"--to={pacs.address}", plugins="tiny")
    runs = [xa(), xa()]
    store(node.port, *runs)
    wait_for(lambda: "cannot be reached" in node.log and all(job.outcome() for job in node.jobs()))
    node.kill()
    attempts = node.log.count("cannot be reached")
    node.variables["ANGIONODE_OPTIONS__TINY__VERSION"] = "new"
    node.start()
    wait_for(lambda: node.log.count("cannot be reached") > attempts)
    assert_answered_once(node, pacs.start(), runs)


def test_a_short_soak(namespace):
    """Kills, outages, refusals, aborts, corrections and a full disk. It fails on any run lost, misfiled or doubled."""
    command = [*namespace.prefix, sys.executable, "-m", "benchmarks.soak", "--plugin=summing", "--runs=60", "--kills=3"]
    report = subprocess.run(command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, text=True, timeout=300)
    assert report.returncode == 0, report.stdout
    assert "60 of 60 acknowledged runs answered once, under their last patient" in report.stdout
    assert "\n0 went out before their correction" not in report.stdout
    assert "60 studies summarised" in report.stdout
