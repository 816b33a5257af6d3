"""The whole analysis, with the shipped models."""

import json
import re
import subprocess
from pathlib import Path

import cv2
import highdicom
import numpy as np
import pytest
from pydicom import dcmread, uid

import angionode
from angionode.plugin import Run, Skip, open_run
from angionode_coronary.phantom import NARROWEST, injection
from angionode_coronary.plugin import CoronaryPlugin
from angionode_coronary.render import codes
from angionode_coronary.research import datasets as data
from angionode_coronary.research.scores import dice
from angionode_coronary.segments.syntax import BY_ID
from tests.support.files import relabelled_as_xa, save, xa
from tests.support.needs import dciodvfy_errors, program
from tests.support.network import ANGIONODE

UNGATED = {"coronary": {"gate": False}}


def rendered(plugin, run):
    return plugin.render(plugin.analyze(run))


def still(image):
    return Run([image], image.shape)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """A calibrated drawn run with a narrowing of 60%, analysed."""
    folder = tmp_path_factory.mktemp("drawn")
    run = xa(injection(), ImagerPixelSpacing=[0.3, 0.3], EstimatedRadiographicMagnificationFactor=1.25)
    (result,) = angionode.analyze(save(run, folder / "run.dcm"), folder, options=UNGATED)
    assert result.status == "analyzed"
    return result


def test_the_files_agree_with_result_json(drawn):
    vessels, segments, lesions = (
        cv2.imread(str(drawn.folder / f"{n}.png"), -1) for n in ("vessels", "segments", "lesions")
    )
    assert vessels.shape == segments.shape == lesions.shape == (512, 512)
    assert set(np.unique(vessels)) == {0, 255}
    assert set(np.unique(segments)) == {0, *(BY_ID[each["id"]].label for each in drawn.data["segments"])}
    (lesion,) = drawn.data["lesions"]
    assert lesions[lesion["y"], lesion["x"]] == 1
    assert np.hypot(lesion["x"] - NARROWEST[0], lesion["y"] - NARROWEST[1]) < 20
    assert lesion["percent_by_frame"] == [pytest.approx(60, abs=10)] * len(lesion["percent_by_frame"])
    assert len(lesion["percent_by_frame"]) > len(drawn.data["key_frames"])
    assert (drawn.data["artery"], lesion["segment"], lesion["frame"]) == ("right", "2", drawn.data["key_frames"][0])
    assert lesion["mld_mm"] == pytest.approx(0.24 * lesion["mld_px"], abs=0.01)


def test_the_seg_holds_the_masks_under_their_codes(drawn):
    seg, segments = dcmread(drawn.folder / "seg.dcm"), cv2.imread(str(drawn.folder / "segments.png"), -1)
    by_code = {each.SegmentedPropertyTypeCodeSequence[0].CodeValue: each.SegmentNumber for each in seg.SegmentSequence}
    for segment in (BY_ID[each["id"]] for each in drawn.data["segments"]):
        assert np.array_equal(seg.pixel_array[by_code[segment.snomed] - 1] > 0, segments == segment.label)
    assert codes.STENOSIS.value in by_code


def test_the_report_reads_back_as_result_json(drawn):
    (lesion,) = drawn.data["lesions"]
    figures = [lesion[key] for key in ("percent_stenosis", "mld_mm", "reference_mm", "length_mm")]
    figures.append(round(100 * lesion["certainty"]))
    (group,) = highdicom.sr.srread(drawn.folder / "sr.dcm").content.get_planar_roi_measurement_groups()
    assert [each.value for each in group.get_measurements()] == figures
    assert [each.unit.value for each in group.get_measurements()] == ["%", "mm", "mm", "mm", "%"]
    assert group.finding_sites[0].value.value == BY_ID["2"].snomed
    assert int(group.roi.ContentSequence[0].ReferencedSOPSequence[0].ReferencedFrameNumber) == lesion["frame"]
    dump = subprocess.run(
        [program("dsrdump"), "+Pl", drawn.folder / "sr.dcm"], capture_output=True, text=True, check=True
    )
    assert [float(value) for value in re.findall(r'NUM:.*?="(.*?)"', dump.stdout)[1:6]] == figures
    assert "Geometric Isocenter" in dump.stdout
    assert [error for path in drawn.folder.glob("*.dcm") for error in dciodvfy_errors(path)] == []


def test_the_manual_names_every_key(drawn):
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text()
    assert [key for key in (*drawn.data, *drawn.data["lesions"][0]) if f"`{key}`" not in manual] == []


def test_silence_is_never_normal(plugin, datasets):
    """A caudal view, in which the distal LAD is not named."""
    findings = rendered(plugin, still(data.read_grey(data.cines(datasets)[7].frames[15])))
    notes = " ".join(text for _, text in findings.observations[0].notes)
    assert findings.summary["not_assessed"]
    assert "Not assessed in this view" in notes
    assert ("none detected in the segments assessed" in notes) == (not findings.summary["lesions"])
    assert "normal" not in notes


@pytest.mark.parametrize("shape", [(64, 64), (64, 4096), (700, 300)])
@pytest.mark.parametrize("level", ["black", "white", "noise"])
def test_a_picture_of_nothing_is_skipped(plugin, shape, level):
    image = np.random.default_rng(0).integers(*{"black": (0, 1), "white": (255, 256), "noise": (0, 256)}[level], shape)
    assert isinstance(plugin.analyze(Run(np.uint8([image] * 3), shape)), Skip)


@pytest.mark.parametrize(
    ("part", "skipped"), [("LEG", True), ("Carotid Artery", True), ("CHEST", False), ("HERZ", False)]
)
def test_the_header_rules_out_other_body_parts_only(plugin, real_run, part, skipped):
    outcome = plugin.analyze(Run([real_run.frames[52]], real_run.shape, body_part=part))
    assert isinstance(outcome, Skip) == skipped


def test_every_sample_file_gives_its_listed_result(datasets, tmp_path):
    cerebral = [relabelled_as_xa(path, tmp_path / f"xa-{path.name}") for path in (datasets / "xa").glob("cerebral-*")]
    results = {each.input.stem: each for each in angionode.analyze([datasets / "xa", *cerebral], tmp_path / "out")}
    right = results.pop("siemens-right-coronary").data
    assert (right["status"], right["artery"], right["calibration"]) == ("analyzed", "right", None)
    assert 39 <= right["key_frames"][0] <= 79
    assert {"1", "2", "3"} <= {segment["id"] for segment in right["segments"]}
    assert results.pop("ge-tube-phantom").data["calibration"]["mm_per_pixel"] == pytest.approx([0.2995] * 2, abs=1e-4)
    reasons = {"catheter": "no injection", "siemens": "no injection", "xa": "not coronary", "spacing": "not coronary"}
    reasons["cerebral"] = "not coronary"
    for name, result in results.items():
        assert result.status == "skipped", name
        assert result.reason.startswith(reasons.get(name.split("-")[0], "not an X-ray angiography run")), name
        assert not list(result.folder.glob("*.dcm"))


@pytest.fixture(scope="module")
def clean(plugin, real_run):
    frames = np.stack([real_run.frames[index] for index in range(30, 70)])
    return frames, rendered(plugin, Run(frames, real_run.shape, 15))


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless])
def test_lossless_forms_give_the_same_frame_and_mask(plugin, clean, syntax, tmp_path):
    frames, expected = clean
    findings = rendered(plugin, open_run(save(xa(frames, syntax), tmp_path / "run")))
    assert findings.frame == expected.frame
    assert np.array_equal(findings.images["vessels"], expected.images["vessels"])


FORMS = {
    "12 bits": lambda frames: xa(frames.astype(np.uint16) * 16, bits=12),
    "inverted": lambda frames: xa(255 - frames, PhotometricInterpretation="MONOCHROME1"),
    "1024 pixels": lambda frames: xa(np.stack([cv2.resize(frame, (1024, 1024)) for frame in frames])),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_give_nearly_the_same_mask(plugin, clean, form, tmp_path):
    frames, expected = clean
    run = open_run(save(FORMS[form](frames), tmp_path / "run"))
    found = rendered(plugin, run).images["vessels"]
    assert found.shape == run.shape
    step = len(found) // 512
    assert dice(found[::step, ::step], expected.images["vessels"]) > 0.9


def test_a_frame_that_is_not_square(plugin, real_run):
    whole, cut = (rendered(plugin, still(real_run.frames[52][:, :width])).images["vessels"] for width in (512, 440))
    assert dice(cut, whole[:, :440]) > 0.9


def test_the_papers_method_by_flag(real_run, tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), real_run.frames[52])
    subprocess.run([*ANGIONODE, "analyze", "still.png", "--out=.", "--method=yolo-angio"], cwd=tmp_path, check=True)
    record = json.loads((tmp_path / "still" / "result.json").read_text())
    assert (
        record["algorithm"]["model"] == CoronaryPlugin({"method": "yolo-angio"}).version != CoronaryPlugin({}).version
    )
    assert record["artery"] == "right"
    assert record["segments"]


def test_the_demo_says_what_came_back(tmp_path):
    printed = subprocess.run([*ANGIONODE, "demo"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "gate" in printed
    assert printed.splitlines()[-1] == f"The picture is at {tmp_path}/angionode-demo/overlay.png"
    assert {dcmread(path).Modality for path in (tmp_path / "angionode-demo").glob("*.dcm")} == {"SEG", "SR", "OT"}
