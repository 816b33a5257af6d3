"""An instance that is sent again: as a copy, corrected, or after it has failed."""

import copy

import pytest
from pydicom import uid

from angionode.dicom.identity import header_digest
from angionode.dicom.write.instance import OPTIONAL_TEXT, REQUIRED_TEXT
from tests.support.files import small_frames, xa
from tests.support.network import NodeProcess, search_path, store, wait_for


@pytest.fixture(scope="module")
def node(tmp_path_factory, tiny_site, pacs):
    prefix, folder = ("env", search_path(tiny_site)), tmp_path_factory.mktemp("node")
    settings = {"plugins": "tiny", "retry_seconds": 1, "series_quiet_seconds": 1}
    with NodeProcess(folder, f"--to={pacs.address}", prefix=prefix, **settings) as node:
        yield node


def changed(run, **elements):
    again = copy.deepcopy(run)
    again.update(elements)
    return again


def record(node, job_id):
    return next(each for each in node.records() if each["job"] == job_id)


def delivered(node, run):
    """Send a run that makes a new job, and return the job's id once its results are stored."""
    before = len(node.records())
    assert store(node.port, run)[0].Status == 0
    job_id = node.records()[before]["job"]
    wait_for(lambda: {s for each in record(node, job_id)["deliveries"].values() for s in each.values()} == {"stored"})
    return job_id


def sent(pacs, run):
    return [each for each in pacs.received if each.StudyInstanceUID == run.StudyInstanceUID]


def other_pixels():
    """In a frame that the plugin does not read, if it skims."""
    frames = small_frames()
    frames[1, 40, 10] = 30
    return frames.tobytes()


@pytest.mark.parametrize(
    "correction",
    [
        {"PatientID": "B"},
        {"PatientName": "Right^Name"},
        {"IssuerOfPatientID": "HOSPITAL"},
        {"PatientBirthDate": "19500101"},
        {"AccessionNumber": "A2"},
        {"PixelData": other_pixels()},
    ],
    ids=lambda correction: next(iter(correction)),
)
def test_a_correction_gets_new_objects_and_flags_the_old(node, pacs, correction):
    run = xa(BodyPartExamined="SKIM")
    first, second = delivered(node, run), delivered(node, changed(run, **correction))
    objects = sent(pacs, run)
    assert len({each.SOPInstanceUID for each in objects}) == len(objects) == 6
    assert all(each.get(k) == v for each in objects[3:] for k, v in correction.items() if k != "PixelData")
    old = record(node, first)
    assert (old["status"], old["superseded_by"], old["needs_attention"]) == ("superseded", second, True)
    assert old["problems"] == [
        f"{pacs.address} got key-image.dcm, seg.dcm, sr.dcm before the run was corrected: remove them there"
    ]
    assert not record(node, second)["needs_attention"]
    assert node.signed_in("POST", f"/runs/{first}/dismiss").status == 303
    assert not record(node, first)["needs_attention"]


@pytest.mark.parametrize("keyword", REQUIRED_TEXT + OPTIONAL_TEXT)
def test_all_text_that_results_copy_tells_runs_apart(keyword):
    run = xa()
    assert header_digest(changed(run, **{keyword: "Other"})) != header_digest(run)


def test_a_copy_makes_nothing_new_in_any_transfer_syntax(node, pacs):
    run = xa()
    job, before = delivered(node, run), len(node.records())
    same = {keyword: run.get(keyword) for keyword in run.dir() if keyword != "PixelData"}
    copies = run, xa(syntax=uid.JPEGLosslessSV1, **same), changed(run, StationName="not in any result")
    assert [each.Status for each in store(node.port, *copies)] == [0] * 3
    assert (len(node.records()), record(node, job)["status"]) == (before, "analyzed")
    delivered(node, xa())
    assert len(sent(pacs, run)) == 3


def test_results_for_the_wrong_patient_are_withheld_and_the_last_copy_counts(node, pacs, monkeypatch):
    run = xa()
    monkeypatch.setattr(pacs, "respond", lambda event: 0xA700 * (event.dataset.PatientID == run.PatientID))
    store(node.port, run)
    first = node.records()[-1]["job"]
    wait_for(lambda: "out of resources" in str(record(node, first)))
    second = delivered(node, changed(run, PatientID="B"))
    wait_for(lambda: not record(node, first)["needs_attention"])
    assert set(record(node, first)["deliveries"][pacs.address].values()) == {"withheld"}
    monkeypatch.undo()
    pacs.received.clear()
    node.signed_in("POST", f"/runs/{first}/retry")
    delivered(node, xa())
    assert sent(pacs, run) == []

    store(node.port, run)  # the correction is undone
    wait_for(lambda: len(sent(pacs, run)) == 3)
    assert {each.PatientID for each in sent(pacs, run)} == {run.PatientID}
    assert record(node, first)["status"] == "analyzed"
    assert (record(node, second)["superseded_by"], record(node, second)["needs_attention"]) == (first, True)


def test_a_good_copy_supersedes_a_failure(tiny, start_node, make_pacs, tmp_path):
    (hold := tmp_path / "hold").touch()
    pacs, run = make_pacs().start(), xa()
    node = start_node(f"--to={pacs.address}", plugins="tiny", options__tiny__hold=hold, time_limit=1.5)
    store(node.port, run)
    (failed,) = node.jobs()
    assert wait_for(failed.outcome)[0] == "failed"
    hold.unlink()
    delivered(node, run)
    assert "superseded" in node.run("jobs", "--retry", failed.id).stdout
    delivered(node, xa())
    assert len(sent(pacs, run)) == 3
    assert not any(each["needs_attention"] for each in node.records())
    assert 'angionode_runs{status="failed"} 0.0' in node.http("GET", "/metrics").data.decode()


def test_single_frames_are_one_run_which_a_late_frame_or_a_correction_replaces(node, pacs):
    frames = small_frames(10)
    frames[:, 35:50, 25:55] = 150  # so that each frame follows from the last
    first = xa(frames[:1])
    shared = {keyword: first.get(keyword) for keyword in ("StudyInstanceUID", "SeriesInstanceUID")}
    series = [xa(frames[n : n + 1], InstanceNumber=n + 1, **shared) for n in range(10)]
    before = len(node.records())

    def statuses():
        return [(each["status"], bool(each["problems"])) for each in node.records()[before:]]

    store(node.port, *series[8::-1])
    wait_for(lambda: len(sent(pacs, first)) == 3)
    seg = next(each for each in sent(pacs, first) if each.Modality == "SEG")
    cited = seg.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0].SourceImageSequence[0]
    assert cited.ReferencedSOPInstanceUID == series[3].SOPInstanceUID
    assert statuses() == [("analyzed", False)]
    store(node.port, series[0], series[9])
    wait_for(lambda: statuses() == [("superseded", False), ("analyzed", False)])
    store(node.port, *(changed(each, PatientID="B") for each in series))
    wait_for(lambda: [each.PatientID for each in sent(pacs, first)].count("B") == 3)
    assert statuses() == [("superseded", True), ("superseded", True), ("analyzed", False)]


def test_a_few_stills_stay_stills(node, pacs):
    first = xa(small_frames(1))
    shared = {keyword: first.get(keyword) for keyword in ("StudyInstanceUID", "SeriesInstanceUID")}
    store(node.port, first, xa(small_frames(1), InstanceNumber=2, **shared))
    wait_for(lambda: len(pacs.answers(first)) == 6)
