import json
import subprocess

import pytest
from pydicom import uid

from tests.support.files import NAME, small_frames, xa
from tests.support.network import RESULT_CLASSES, assert_private, owed, store, wait_for

pytestmark = pytest.mark.usefixtures("tiny")


def test_awkward_destinations_delay_no_other(start_node, make_pacs):
    dead, picky = make_pacs(), make_pacs(classes=RESULT_CLASSES[1:]).start()
    old = make_pacs(syntaxes=[uid.ImplicitVRLittleEndian]).start()
    statuses = iter([0xA700, 0xB000, 0xC000])
    old.respond = lambda event: next(statuses, 0)
    node = start_node(*(f"--to={pacs.address}" for pacs in (dead, picky, old)), plugins="tiny", keep_days=0)
    run, empty = xa(), xa(small_frames() | 255)
    store(node.port, run, empty)
    job, skipped = node.jobs()
    wait_for(lambda: skipped.outcome() and not owed(job, old.address) and not owed(job, picky.address))

    assert {each.Modality for each in picky.received} == {"SR", "OT"}
    assert len(old.received) == 5, "the two failures are sent again, the warning is not"
    assert {str(each.PatientName) for each in old.received} == {NAME}
    assert not old.answers(empty)
    shown = node.run("jobs").stdout
    assert f"{picky.address}: seg.dcm refused" in shown
    assert "cannot be reached" in shown
    assert "skipped: nothing is dark" in shown
    assert "400 dark pixels" in shown
    assert_private(shown)
    assert json.loads(node.run("jobs", "--json", "--patients").stdout)[0]["patient"]["name"] == NAME.replace("^", " ")
    scraped = node.http("GET", "/metrics").data.decode()
    assert f'angionode_undelivered_runs{{destination="{dead.address}"}} 1.0' in scraped
    assert f'angionode_refused_runs{{destination="{picky.address}"}} 1.0' in scraped
    assert 'angionode_runs{status="skipped"} 1.0' in scraped

    node.process.terminate()
    assert node.process.wait(30) == 0
    node.start()
    assert node.jobs() == [job], "a finished run expires, an undelivered one never"


def test_waiting_results_follow_a_corrected_destination_and_then_expire(start_node, make_pacs):
    node = start_node(f"--to={make_pacs().address}", plugins="tiny", keep_days=0)
    run = xa()
    store(node.port, run, xa(BodyPartExamined="RAISE"))
    _, failed = node.jobs()
    wait_for(lambda: failed.outcome() and "cannot be reached" in node.log)
    node.kill()
    pacs = make_pacs().start()
    node.command[-1] = f"--to={pacs.address}"
    node.start()
    wait_for(lambda: node.records()[0]["deliveries"].get(pacs.address, {}).get("seg.dcm") == "stored")
    assert len(pacs.answers(run)) == 3
    node.kill()
    node.start()
    assert node.jobs() == [failed]


def test_a_second_node_stays_out_of_the_data_folder(start_node):
    node = start_node(plugins="tiny")
    second = subprocess.run(node.command, capture_output=True, text=True, timeout=60)
    assert second.returncode == 2
    assert "another node is using" in second.stderr
