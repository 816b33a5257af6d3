"""One summary for each study, once its runs have stopped coming."""

import time

import pytest
from pydicom import dcmread, uid

from angionode.results.revisions import sign
from angionode.store import actions
from tests.support.files import small_frames, xa
from tests.support.network import store, wait_for

pytestmark = pytest.mark.usefixtures("tiny")


def reports(pacs, patient=None):
    found = [each for each in list(pacs.received) if "study SR" in each.SeriesDescription]
    return [each for each in found if patient in (None, each.PatientID)]


def cited(sequence):
    series = (series for study in sequence for series in study.ReferencedSeriesSequence)
    return {each.ReferencedSOPInstanceUID for one in series for each in one.ReferencedSOPSequence}


def runs_in(report):
    return cited(report.CurrentRequestedProcedureEvidenceSequence)


def uids(*instances):
    return {each.SOPInstanceUID for each in instances}


def test_a_study_is_summarised_again_for_a_late_run_a_revision_and_a_correction(start_node, make_pacs):
    pacs, study = make_pacs().start(), {"StudyInstanceUID": uid.generate_uid(), "PatientID": "A"}
    node = start_node(f"--to={pacs.address}", plugins="summing", study_quiet_seconds=1.5)
    first, second, late = (xa(SeriesNumber=number, **study) for number in (1, 2, 3))
    other = xa(**study | {"PatientID": "B"})
    store(node.port, second, other, xa(small_frames() | 255, **study), xa(BodyPartExamined="RAISE", **study), first)
    wait_for(lambda: len(pacs.received) == 3 * 3 + 2 * 2)
    assert [runs_in(each) for each in reports(pacs, "A") + reports(pacs, "B")] == [uids(first, second), uids(other)]
    assert "800 dark pixels in 2 of 4 runs" in node.run("jobs", "--studies").stdout

    store(node.port, first, late)
    wait_for(lambda: len(reports(pacs, "A")) == 2)
    old, new = reports(pacs, "A")
    assert (runs_in(new), cited(new.PredecessorDocumentsSequence)) == (uids(first, second, late), uids(old))

    job = node.jobs()[0]
    with node.spool.editing(job):
        revision = sign(job.source, job.results, [{"dark": 1}], "Reader^A", base=0)
    wait_for(lambda: len(reports(pacs, "A")) == 3 and node.records(studies=True)[-1]["status"] == "analyzed")
    assert uids(*map(dcmread, revision.glob("*.dcm"))) < set(pacs.got())
    assert node.records(studies=True)[-1]["statements"] == ["801 dark pixels in 3 of 5 runs"]

    late.PatientID = "B"
    store(node.port, late)
    wait_for(lambda: (len(reports(pacs, "A")), len(reports(pacs, "B"))) == (4, 2))
    assert [runs_in(reports(pacs, each)[-1]) for each in "AB"] == [uids(first, second), uids(other, late)]
    (problem,) = (problem for each in node.records(studies=True) for problem in each["problems"])
    assert all(f"study-sr.dcm (revision {number})" in problem for number in (1, 2))
    assert len(pacs.got()) == len(set(pacs.got()))


def test_the_wait_survives_a_restart_a_lost_index_and_the_sources_expiry(start_node, make_pacs):
    pacs, summaries = make_pacs().start(), make_pacs().start()
    config = f"""[destinations]
        runs = {{ address = "{pacs.address}", objects = ["sr"] }}
        summaries = {{ address = "{summaries.address}", objects = ["study-sr"] }}"""
    node = start_node(config=config, plugins="summing", keep_days=0, retry_seconds=1)
    first = xa()
    second = xa(StudyInstanceUID=first.StudyInstanceUID)
    store(node.port, first, second)
    sent = time.monotonic()
    wait_for(lambda: not node.jobs())
    assert (len(pacs.received), summaries.received) == (2, [])
    node.kill()
    for path in node.spool.root.glob("*.sqlite*"):
        path.unlink()
    node.variables["ANGIONODE_STUDY_QUIET_SECONDS"] = str(time.monotonic() - sent)
    node.start()
    wait_for(lambda: not node.spool.job_ids())
    assert [runs_in(each) for each in summaries.received] == [uids(first, second)]
    assert len(pacs.received) == 2


def test_a_summary_that_fails_is_shown_and_can_be_made_again(start_node, make_pacs):
    node = start_node(f"--to={make_pacs().start().address}", plugins="summing", study_quiet_seconds=0)
    store(node.port, xa(SeriesNumber=13))
    wait_for(lambda: node.records(studies=True)[0]["status"] == "failed")
    (study,) = node.records(studies=True)
    assert (study["needs_attention"], study["reason"].split(" in ")[0]) == (True, "internal error: KeyError")
    assert study["job"] in node.signed_in("GET", "/status?show=attention").data.decode()
    actions.retry(node.spool, node.spool.job(study["job"]))
    wait_for(lambda: node.log.count(f"{study['job']} failed") == 2)
    assert len(node.spool.job(study["job"]).revisions()) == 1
