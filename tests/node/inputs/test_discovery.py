"""Folders, discs and zips: every input is found once, and all else is counted."""

import os
import subprocess
import zipfile

import cv2
import numpy as np
import pytest

import angionode
from angionode.errors import InputError
from angionode.inputs import discovery, open_run
from angionode.inputs.discovery import find_inputs
from tests.support.files import decoded, save, save_series, small_frames, smooth_frames, xa
from tests.support.needs import program


@pytest.fixture
def top(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def found_in(top, *others, **options):
    """The inputs by their relative names, and the counts of what was passed over."""
    found = find_inputs([top, *others], top.parent / "out", **options)
    return {os.path.relpath(each.path, top): each for each in found.inputs}, found.passed_over


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data if isinstance(data, bytes) else data.read_bytes())
    return path


@pytest.fixture
def disc(top):
    (top / "DICOM").mkdir()
    for number in (1, 2, 3):
        run = xa(StudyDate="20200101", StudyTime="10", StudyID="1", SeriesNumber=1, InstanceNumber=number)
        save(run, top / "DICOM" / f"IM{number}")
    subprocess.run([program("dcmmkdir"), "-q", "+I", "+r", "DICOM"], cwd=top, check=True)
    return top


@pytest.mark.parametrize("name", ["IM1.dcm", "im1", "IM1.;1", "exported 0001.dcm", "../moved"])
def test_a_dicomdir_fails_no_file_that_is_there_and_hides_none(disc, name):
    (disc / "DICOM/IM1").rename(disc / "DICOM" / name)
    save(xa(), disc / "unlisted")
    inputs, passed_over = found_in(disc)
    assert set(inputs) == {os.path.normpath(f"DICOM/{name}"), "DICOM/IM2", "DICOM/IM3", "unlisted"}
    assert passed_over == {discovery.DISC_INDEX: 1}
    assert find_inputs([disc / "DICOMDIR"], disc / "out").inputs == list(inputs.values())


def test_a_listed_file_that_is_lost_or_ruined_fails_by_name(disc):
    (disc / "DICOM/IM1").unlink()
    (disc / "DICOM/IM2").write_bytes(bytes(5000))
    inputs, _ = found_in(disc)
    for name, cause in (("DICOM/IM1", "the DICOMDIR lists this file"), ("DICOM/IM2", "not a DICOM file")):
        with pytest.raises(InputError, match=cause):
            open_run(inputs[name])


def test_a_damaged_dicomdir_costs_nothing(disc):
    (disc / "DICOMDIR").write_bytes((disc / "DICOMDIR").read_bytes()[:700])
    assert set(found_in(disc)[0]) == {"DICOM/IM1", "DICOM/IM2", "DICOM/IM3"}


def test_a_zip_is_read_like_a_folder_and_nothing_is_unpacked_by_name(top, tmp_path):
    frames, run = smooth_frames(), save(xa(), tmp_path / "run")
    files = {f"series/{path.name}": path for path in save_series(frames, tmp_path / "series")}
    files |= {"../../escaped.dcm": run, f"{tmp_path}/absolute.dcm": run, "__MACOSX/._run": b"x", "notes.txt": b"x"}
    zipped(top / "study.zip", files | {"still.png": cv2.imencode(".png", frames[0])[1].tobytes()})
    zipped(top / "letter.docx", {"[Content_Types].xml": b"", "word/media/image1.png": run})
    before = set(tmp_path.rglob("*"))
    inputs, passed_over = found_in(top)
    assert np.array_equal(decoded(inputs.pop("study.zip/series/I10")), frames)
    assert np.array_equal(decoded(inputs.pop("study.zip/still.png")), frames[:1])
    assert set(inputs) == {"study.zip/escaped.dcm", f"study.zip{tmp_path}/absolute.dcm"}
    assert all(np.array_equal(decoded(each), small_frames()) for each in inputs.values())
    assert passed_over == {discovery.HIDDEN: 1, discovery.NO_IMAGE: 2}
    assert set(tmp_path.rglob("*")) == before


def bomb(path, run):
    data = bytearray(zipped(path, {"run": run}).read_bytes())
    at = data.rindex(b"PK\x01\x02") + 24
    data[at : at + 4] = (2**31).to_bytes(4, "little")
    path.write_bytes(data)


def encrypted(path, run):
    data = bytearray(zipped(path, {"run": run}).read_bytes())
    data[data.rindex(b"PK\x01\x02") + 8] |= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (bomb, "bytes unpacked from one zip is past the limit"),
        (encrypted, "encrypted"),
        (lambda path, run: zipped(path, {f"{n}{'x' * 60000}": b"" for n in range(300)}), "zip directory is past"),
        (lambda path, run: zipped(path, {"run": run}, zipfile.ZIP_BZIP2), "another method than deflate"),
        (lambda path, run: zipped(path, {"in.zip": zipped(run.with_name("z"), {"run": run})}), "zip inside a zip"),
        (lambda path, run: path.write_bytes(zipped(path, {"run": run}).read_bytes()[:-50]), "truncated or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_zip_that_is_not_read_says_why(top, tmp_path, make, cause):
    make(top / "study.zip", save(xa(), tmp_path / "run"))
    (only,) = found_in(top)[0].values()
    with pytest.raises(InputError, match=cause):
        open_run(only)


def test_an_unreadable_folder_fails_alone(top, monkeypatch):
    for name in ("a", "locked", "z"):
        (top / name).mkdir()
        save(xa(), top / name / "run")
    listing = type(top).iterdir

    def iterdir(folder):  # permissions would not stop the root user, who runs the tests in a container
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listing(folder)

    monkeypatch.setattr(type(top), "iterdir", iterdir)
    faults = {name: each.fault for name, each in found_in(top)[0].items()}
    assert faults == {"a/run": None, "z/run": None, "locked": "cannot read the folder: Permission denied"}


def test_linked_folders_are_followed_once(top, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    save(xa(), tmp_path / "elsewhere" / "run")
    for name, target in (("a", tmp_path / "elsewhere"), ("b", tmp_path / "elsewhere"), ("loop", top), ("self", "self")):
        (top / name).symlink_to(target)
    os.mkfifo(top / "pipe")
    inputs, passed_over = found_in(top, tmp_path / "elsewhere")
    assert set(inputs) == {"a/run", "self"}
    assert passed_over == {discovery.SEEN_BEFORE: 3, discovery.NO_IMAGE: 1}


def test_earlier_results_are_no_input_wherever_they_lie(tiny, top):
    (result,) = angionode.analyze(save(xa(), top / "run"), top / "old", plugins=["tiny"])
    (top / "sent back").write_bytes((result.folder / "key-image.dcm").read_bytes())
    save(xa(), result.folder / "mine")
    zipped(top / "old.zip", {f"run/{path.name}": path for path in result.folder.iterdir() if path.suffix})
    inputs, passed_over = found_in(top)
    assert set(inputs) == {"run", "old/run/mine"}
    assert passed_over[discovery.EARLIER_RESULT] >= 11


def test_numbered_pictures_are_one_run_only_if_asked(top):
    frames = smooth_frames(12)
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(str(top / f"run2_frame{number}.png"), frame)
    cv2.imwrite(str(top / "title.png"), frames[0])
    assert len(found_in(top)[0]) == 13
    inputs, _ = found_in(top, picture_runs=True)
    assert set(inputs) == {"run2_frame1.png", "title.png"}
    assert np.array_equal(decoded(inputs["run2_frame1.png"]), frames)
    cv2.imwrite(str(top / "run2_frame5.png"), frames[0, :80])
    with pytest.raises(InputError, match="picture 5 of the run"):
        decoded(inputs["run2_frame1.png"])


def test_a_folder_with_no_input_fails_and_counts_what_it_holds(top):
    (top / "notes.txt").write_text("BMI 24")
    (top / ".DS_Store").write_text("")
    found = find_inputs([top], top / "out")
    assert [each.fault for each in found.inputs] == ["it holds no DICOM file, picture, or AVI or MP4 video"]
    assert found.summary() == "Passed over: 1 hidden; 1 not DICOM, a picture or a video."
