"""`analyze` into a folder that is used again, shared, or cut short."""

import json
import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from PIL import Image

import angionode
from angionode.batch import output, workers
from angionode.errors import AngionodeError
from angionode.inputs import Input
from angionode.results.folder import PluginInfo, new_record, write_json
from angionode.results.revisions import sign
from tests.support.files import save, small_frames, xa
from tests.support.network import ANGIONODE, wait_for

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def top(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def analyze(paths, out, **arguments):
    return angionode.analyze(paths, out, plugins=["summing"], **arguments)


def start(*arguments):
    variables = {**os.environ, "ANGIONODE_PLUGINS": "summing"}
    return subprocess.Popen([*ANGIONODE, "analyze", *arguments], env=variables, stdout=subprocess.DEVNULL)


def studies(out):
    return {path.parent.name: json.loads(path.read_text()) for path in out.glob("studies/*/study.json")}


def run_names(out):
    return {name: [run["name"] for run in study["runs"]] for name, study in studies(out).items()}


def video(path, width):
    """`width` is that of a dark bar, and tells one video from another."""
    writer = cv2.VideoWriter(str(path.with_name("new.avi")), cv2.VideoWriter_fourcc(*"MJPG"), 10, (80, 64))
    frame = np.full((64, 80, 3), 200, np.uint8)
    frame[16:32, :width] = 20
    for _ in range(3):
        writer.write(frame)
    writer.release()
    return path.with_name("new.avi").rename(path)


def test_a_second_call_analyses_only_what_is_new_changed_or_failed(top, out):
    done, damaged, failed = (save(xa(), top / name) for name in ("a", "b", "c"))
    save(xa(small_frames() | 255), top / "skipped")
    whole = failed.read_bytes()
    failed.write_bytes(whole[:-100])
    analyze(top, out)
    written = {path: path.stat().st_mtime_ns for path in (out / "a").iterdir()}
    (out / damaged.name / "sr.dcm").unlink()
    failed.write_bytes(whole)
    save(xa(), top / "new")
    again = {each.folder.name: (each.status, each.reused) for each in analyze(top, out)}
    fresh = dict.fromkeys(("b", "c", "new"), ("analyzed", False))
    assert again == {"a": ("analyzed", True), "skipped": ("skipped", True), **fresh}
    assert written == {path: path.stat().st_mtime_ns for path in (out / "a").iterdir()}
    (other,) = analyze(done, out, options={"summing": {"version": "2"}})
    assert (other.folder.name, other.reused, other.data["algorithm"]["model"]) == ("a", False, "2")


def test_a_cohort_that_has_moved_is_not_analysed_twice(top, out):
    save(xa(), top / "run")
    analyze(top, out)
    (result,) = analyze(moved := top.rename(top.with_name("moved")), out)
    assert (result.reused, result.folder.name, result.data["input"]) == (True, "run", str(moved / "run"))


def test_two_discs_at_one_path_keep_their_results_and_a_users_files_stay(top, out):
    save(xa(PatientID="A"), top / "IM1")
    analyze(top, out)
    mine = [out / "IM1/notes.txt", out / "notes.txt", next(out.glob("studies/*")) / "notes.txt"]
    for path in mine:
        path.write_text("mine")
    analyze(top, out, options={"summing": {"version": "2"}})
    save(xa(PatientID="B"), top / "IM1")
    analyze(top, out)
    owners = {path.parent.name: json.loads(path.read_text())["source"] for path in out.glob("*/result.json")}
    assert {name: source["patient_id"] for name, source in owners.items()} == {"IM1": "A", "IM1-2": "B"}
    assert sorted(study["patient_id"] for study in studies(out).values()) == ["A", "B"]
    assert [path.read_text() for path in mine] == ["mine"] * 3


def test_one_study_uid_under_two_patients_is_two_studies(top, out):
    for number, patient in enumerate("AAB", 1):
        save(xa(PatientID=patient, StudyInstanceUID="1.2.3", SeriesNumber=number), top / str(number))
    analyze(top, out)
    assert sorted(run_names(out).values()) == [["series 1", "series 2"], ["series 3"]]


def test_a_folder_of_videos_is_a_study_and_stills_are_none(top, out):
    for patient in ("one/videos", "two/videos"):
        (folder := top / patient).mkdir(parents=True)
        video(folder / "LAO30.avi", 20 + len(list(top.iterdir())))
        video(folder / "no suffix", 40)
        cv2.imwrite(str(folder / "still.png"), small_frames()[3])
    first, *others = map(Image.fromarray, small_frames())
    first.save(folder / "stack.tif", save_all=True, append_images=others)
    (folder / "torn.avi").write_bytes((folder / "LAO30.avi").read_bytes()[:-500])
    analyze(top, out)
    assert run_names(out) == {"videos": ["LAO30", "no suffix"], "videos-2": ["LAO30", "no suffix", "stack", "torn"]}
    video(folder / "torn.avi", 50)
    video(folder / "late.avi", 60)
    analyze(top, out)
    late = studies(out)["videos-2"]
    assert ([run["status"] for run in late["runs"]], late["number"]) == (["analyzed"] * 5, 2)
    assert studies(out)["videos"]["number"] == 1


def test_a_second_disc_of_videos_is_another_study_even_if_they_share_one(top, out):
    video(top / "logo.avi", 8)
    video(top / "run1.avi", 20)
    (top / "run2.avi").write_bytes(b"torn")
    analyze(top, out)
    video(top / "run1.avi", 30)
    video(top / "run2.avi", 40)
    analyze(top, out)
    assert run_names(out) == {"in": ["logo", "run1", "run2"], "in-2": ["run1", "run2"]}
    assert studies(out)["in"]["runs"][2]["status"] == "failed"


def test_a_signed_result_outlasts_a_new_model_and_counts_once(top, out):
    source = video(top / "run.avi", 20)
    sign(source, analyze(top, out)[0].folder, [{"dark": 7}], "Reader^A", base=0)
    assert analyze(top, out, options={"summing": {"version": "2"}})[0].folder.name == "run-2"
    assert [(run["revision"], run["worst_percent"]) for run in studies(out)["in"]["runs"]] == [(1, 0.7)]


def test_a_zip_of_videos_that_is_resumed_stays_one_study(top, out):
    for number in (1, 2, 3):
        video(top / f"run{number}.avi", 10 * number)
    packed = Path(shutil.make_archive(top.with_name("study"), "zip", top))
    with pytest.raises(ZeroDivisionError):
        analyze(packed, out, on_result=lambda *_: 1 / 0)
    assert [each.reused for each in analyze(packed, out)] == [True, False, False]
    assert run_names(out) == {"study_zip": ["run1", "run2", "run3"]}


def test_long_and_latin_1_names_and_what_was_passed_over(top, out):
    for name in "ab":
        (top / name).mkdir()
        video(top / name / ("x" * 255), 20)
    video(top / "a" / os.fsdecode(b"caf\xe9.avi"), 30)
    (top / "notes.txt").write_text("no input")
    command = [*ANGIONODE, "analyze", top, "--out", out]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout.splitlines()
    assert printed[-2].startswith("3 analyzed, 0 skipped, 0 failed")
    assert printed[-1] == "Passed over: 1 not DICOM, a picture or a video."
    assert sorted(path.parent.name[198:] for path in out.glob("x*/result.json")) == ["xx", "xx-2"]
    assert run_names(out)["a"][0] == "caf\udce9"
    assert "caf\\udce9" in (out / "runs.csv").read_text(encoding="utf-8")


def test_a_summary_that_fails_costs_no_other_and_is_no_secret(top, out):
    save(xa(SeriesNumber=13), top / "unlucky")
    save(xa(SeriesNumber=1), top / "other")
    with pytest.raises(AngionodeError, match=r"unlucky has no new summary: internal error: KeyError in"):
        analyze(top, out)
    assert list(run_names(out).values()) == [["series 1"]]
    assert len((out / "studies.csv").read_text().splitlines()) == 3


def test_a_short_time_limit_fails_runs_and_raises_nothing(top, out):
    (result,) = analyze(save(xa(), top / "run"), out, time_limit=0.001)
    assert (result.status, list(run_names(out).values())) == ("failed", [["run 1"]])


def test_all_is_readable_by_its_owner_alone(top, out):
    save(xa(), top / "run")
    mask = os.umask(0)
    try:
        for version in "12":  # into a new folder, then into one that is there
            angionode.analyze(top, out, plugins=["summing", "tiny"], options={"tiny": {"version": version}})
            assert {stat.S_IMODE(path.stat().st_mode) for path in (out, *out.rglob("*"))} == {0o600, 0o700}
    finally:
        os.umask(mask)
    assert (out / "run/tiny/sr.dcm").exists()


def test_two_at_once_on_one_folder_lose_nothing(top, out):
    for name in "ab":
        (top / name).mkdir()
        for number in range(20):
            cv2.imwrite(str(top / name / f"{number}.png"), small_frames()[3])
    both = [start(top / name, "--out", out, "--workers=1") for name in "ab"]
    assert [each.wait() for each in both] == [0, 0]
    assert len({json.loads(path.read_text())["input"] for path in out.glob("*/result.json")}) == 40
    assert len((out / "runs.csv").read_text(encoding="utf-8").splitlines()) == 41


def test_sigterm_leaves_no_process_and_no_draft(top, out, tmp_path):
    for name in "abc":
        save(xa(), top / name)
    (hold := tmp_path / "hold").touch()
    command = start(top, "--out", out, "--workers=2", f"--set=summing.hold={hold}")
    wait_for(Path(f"{hold}.reached").exists)
    children = psutil.Process(command.pid).children()
    assert len(children) == 2
    command.terminate()
    assert command.wait(60) == -signal.SIGTERM
    assert not any(child.is_running() for child in children)
    assert os.listdir(out) == [".lock"]


def test_a_cohort_on_several_workers_gives_what_one_gives(top, tmp_path):
    for number in range(6):
        (top / str(number)).mkdir()
        run = xa(small_frames(40 if number == 0 else 5), StudyInstanceUID="1.2.3", SeriesNumber=number)
        save(run, top / str(number) / "run.dcm")
    alone, shared = (analyze(top, tmp_path / f"out{count}", workers=count) for count in (1, 2))
    assert [(each.folder.name, each.data) for each in shared] == [(each.folder.name, each.data) for each in alone]
    assert studies(tmp_path / "out1") == studies(tmp_path / "out2")
    assert not [child for child in psutil.Process().children() if "runtime.process" in " ".join(child.cmdline())]


def test_a_cohort_gets_a_worker_for_each_core_that_memory_allows(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "usable_cores", lambda: 3)
    monkeypatch.setattr(workers, "BYTES_FOR_A_WORKER", 2**20)
    monkeypatch.setattr(workers, "has_driver", lambda: True)
    monkeypatch.setattr(workers, "CONTAINER_LIMITS", [limit := tmp_path / "memory.max"])
    limit.write_text("max\n")
    assert [workers.workers_for(count, "cpu") for count in (0, 11, 12, 500)] == [1, 1, 2, 3]
    assert workers.workers_for(500, "auto") == 1
    limit.write_text(f"{2 * 2**20}\n")
    assert workers.workers_for(500, "cpu") == 2


def test_files_named_by_uid_cost_each_the_same(out, monkeypatch):
    """They share one stem. What is counted is how often the file system is asked for a name."""
    out.mkdir()
    asked, exists = [], os.path.lexists
    monkeypatch.setattr(os.path, "lexists", lambda path: asked.append(path) or exists(path))
    for first in (0, 150):
        folder = output.Output(out)
        for number in range(first, first + 150):
            source = Input(Path(f"/disc/1.2.840.{number}"))
            with output.scratch(out) as draft:
                draft.mkdir()
                write_json(draft / "result.json", new_record(source, PluginInfo("tiny", "1", "", {}), "skipped", ""))
                entry = folder.add(source, "the same content", "analysis", draft)
    assert entry.folder.name == "1.2.840-300"
    assert len(asked) < 2 * 300
