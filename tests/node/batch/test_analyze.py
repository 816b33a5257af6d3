import json
import subprocess
import sys

import cv2
import pytest
from pydicom import uid
from pydicom.fileset import FileSet

import angionode
from angionode.errors import SetupError
from tests.support.files import NAME, save, small_frames, xa
from tests.support.network import ANGIONODE

pytestmark = pytest.mark.usefixtures("tiny")


def analyze(paths, out, **arguments):
    return angionode.analyze(paths, out, plugins=["tiny"], **arguments)


def test_each_bad_input_is_named_and_the_next_is_unaffected(tmp_path):
    whole = save(xa(syntax=uid.JPEGLosslessSV1), tmp_path / "good.dcm").read_bytes()
    bad = {
        "truncated": (whole[:-500], "truncated"),
        "undecodable": (whole.replace(b"\xff\xc3", b"\xff\xc8"), "cannot be decoded"),
        "text": (b"Dear colleague,\n" * 20, "not a DICOM"),
        "empty": (b"", "empty"),
        "missing": (None, "No such file"),
    }
    for name, (data, _) in bad.items():
        if data is not None:
            (tmp_path / f"{name}.dcm").write_bytes(data)
    command = [*ANGIONODE, "analyze", *(f"{name}.dcm" for name in bad), "good.dcm", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "1 analyzed, 0 skipped, 5 failed" in done.stdout
    for name, (_, cause) in bad.items():
        record = json.loads((tmp_path / "out" / name / "result.json").read_text())
        assert (record["status"], record["key_frames"]) == ("failed", [])
        assert cause in record["reason"]
        assert record["reason"] in done.stdout
    assert json.loads((tmp_path / "out/good/tiny/result.json").read_text())["dark"] == 400, "the second plugin's"


def test_a_crash_a_hang_and_an_exception_each_fail_alone(tmp_path, capfd):
    paths = [save(xa(BodyPartExamined=part), tmp_path / part) for part in ("CRASH", "HANG", "RAISE", "HEART")]
    crash, hang, error, good = analyze(paths, tmp_path / "out", time_limit=8)
    assert [each.status for each in (crash, hang, error, good)] == ["failed", "failed", "failed", "analyzed"]
    assert "crashed" in crash.reason
    assert "limit of 8 s" in hang.reason
    assert "KeyError" in error.reason
    assert NAME not in error.reason + capfd.readouterr().err


def test_inputs_with_one_stem_never_overwrite_each_other(tmp_path):
    first, second = save(xa(), tmp_path / "run.dcm"), save(xa(), tmp_path / "run.ima")
    folders = [analyze(path, tmp_path / "out")[0].folder.name for path in (first, second, first, second)]
    assert folders == ["run", "run-2", "run", "run-2"]
    save(xa(small_frames() | 255), first)
    assert [path.name for path in analyze(first, tmp_path / "out")[0].folder.iterdir()] == ["result.json"]
    assert (tmp_path / "out/run/sr.dcm").exists(), "other content at the same path is another input"


def test_a_folder_is_searched_but_not_its_own_results(tmp_path):
    (tmp_path / "deep").mkdir()
    save(xa(), tmp_path / "deep" / "IM0001")
    save(xa(SOPClassUID=uid.CTImageStorage), tmp_path / "ct.dcm")
    cv2.imwrite(str(tmp_path / "still.png"), small_frames()[3])
    (tmp_path / "notes.txt").write_text("not an input")
    for _ in range(2):
        results = {result.input.name: result for result in analyze(tmp_path, tmp_path / "out")}
        statuses = {name: result.status for name, result in results.items()}
        assert statuses == {"IM0001": "analyzed", "still.png": "analyzed", "ct.dcm": "skipped"}
    assert not list(results["still.png"].folder.glob("*.dcm"))


def test_a_cd(tmp_path):
    disc = FileSet()
    for number in (1, 2, 3):
        run = xa(StudyDate="20200101", StudyTime="10", StudyID="1", SeriesNumber=1, InstanceNumber=number)
        disc.add(save(run, tmp_path / "run.dcm"))
    disc.write(tmp_path / "cd")
    cv2.imwrite(str(tmp_path / "cd" / "viewer-icon.png"), small_frames()[3, :32, :32])
    lowered, _, lost = sorted((tmp_path / "cd").rglob("IM*"))
    lowered.rename(lowered.with_name(lowered.name.lower()))
    lost.unlink()
    for path in (tmp_path / "cd", tmp_path / "cd" / "DICOMDIR"):
        assert [result.status for result in analyze(path, tmp_path / "out")] == ["analyzed", "analyzed", "failed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"plugins": ["absent"]}, "no plugin named 'absent'"), ({"options": {"coronary": {"colour": 1}}}, "colour")],
)
def test_a_wrong_setup_raises(tmp_path, arguments, message):
    with pytest.raises(SetupError, match=message):
        angionode.analyze(save(xa(), tmp_path / "run"), tmp_path / "out", **arguments)


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    """With telemetry on, it stores a device identifier under the home folder."""
    script = "from angionode.results.pipeline import Pipeline; Pipeline(['coronary'], {})"
    subprocess.run([sys.executable, "-c", script], env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []


def test_serving_imports_no_training_library():
    script = """
import sys
import angionode.cli, angionode.cli.serve, angionode.dicom.write.objects, angionode_coronary.commands
from angionode.results.pipeline import Pipeline
Pipeline(None, {})
print(*{"torch", "ultralytics", "lightgbm", "sklearn", "onnx"} & set(sys.modules), end="")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == ""
