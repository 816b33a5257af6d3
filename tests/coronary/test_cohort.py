"""A drawn study through `analyze`: its saved results, its summary and its tables."""

import json
import re
import shutil
from codecs import BOM_UTF8

import cv2
import numpy as np
import pandas as pd
import pytest
from pydicom import dcmread

import angionode
import angionode_models
from angionode.plugin import Network
from angionode.results.revisions import redraw
from angionode.results.study import summarise_study
from angionode_coronary.phantom import injection
from angionode_coronary.result import CoronaryResult
from tests.support.files import save, xa
from tests.support.manual import code_blocks, page
from tests.support.needs import dciodvfy_errors

UNGATED = {"coronary": {"gate": False}}
PATIENT = {"PatientName": "=1+1", "PatientID": "007", "StudyDescription": "Coronarographie", "AccessionNumber": 'Å,"1'}
STUDY = {"StudyInstanceUID": "1.2.3", "StudyDate": "20260102", "SpecificCharacterSet": "ISO_IR 100", **PATIENT}
MOMENT = {"InstanceCreationDate", "InstanceCreationTime", "ContentDate", "ContentTime"}


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """Two views, the first with a name burned into its border; then a run that is cut short."""
    top, frames = tmp_path_factory.mktemp("cohort"), injection(24)
    (top / "in").mkdir()
    bordered = frames.copy()
    bordered[:, 470:] = 0
    for frame in bordered:
        cv2.putText(frame, "SAMPLE, NAME", (20, 500), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    for number, (pixels, angle) in enumerate(((bordered, -30), (frames, 45), (frames[:2], 0)), 1):
        run = xa(pixels, SeriesNumber=number, InstanceNumber=7, AcquisitionTime=f"10{number}000", **STUDY)
        run.PositionerPrimaryAngle, run.PositionerSecondaryAngle = angle, -20
        path = save(run, top / "in" / f"{4 - number}.dcm")
    path.write_bytes(path.read_bytes()[:-100])
    statuses = [each.status for each in angionode.analyze(top / "in", top / "out", options=UNGATED)]
    assert statuses == ["failed", "analyzed", "analyzed"]
    return top


def study_in(out):
    (path,) = out.glob("studies/*/study.json")
    return json.loads(path.read_text())


def test_each_result_says_where_it_came_from(top):
    run, source = dcmread(top / "in/3.dcm"), json.loads((top / "out/3/result.json").read_text())["source"]
    assert source == {
        "patient_id": "007",
        "issuer_of_patient_id": "",
        "patient_name": "=1+1",
        "patient_birth_date": "",
        "accession_number": 'Å,"1',
        "study_instance_uid": "1.2.3",
        "study_date": "2026-01-02",
        "series_instance_uid": run.SeriesInstanceUID,
        "series_number": 1,
        "sop_instance_uid": run.SOPInstanceUID,
        "instance_number": 7,
        "acquired": "2026-01-02T10:10:00",
        "primary_angle": -30,
        "secondary_angle": -20,
    }
    items = [each for e in dcmread(top / "out/3/sr.dcm").iterall() if e.keyword == "ContentSequence" for each in e]
    named = {each.ConceptNameCodeSequence[0].CodeMeaning: each for each in items}
    angles = [named[f"Positioner {name} Angle"].MeasuredValueSequence[0] for name in ("Primary", "Secondary")]
    assert ([each.NumericValue for each in angles], named["Acquisition Time"].Time) == ([-30, -20], "101000")


def test_the_summary_joins_the_views_and_lists_the_failed_run(top):
    study = study_in(top / "out")
    assert [(run["name"], run["status"], run["view"]) for run in study["runs"]] == [
        ("series 1", "analyzed", "RAO 30 CAU 20"),
        ("series 2", "analyzed", "LAO 45 CAU 20"),
        ("series 3", "failed", "LAO 0 CAU 20"),
    ]
    worst = study["lesions"][0]
    assert [view["run"] for view in worst["views"]] == ["series 1", "series 2"]
    assert worst["percent_stenosis"] == max(view["percent_stenosis"] for view in worst["views"])
    (report,) = top.glob("out/studies/*/study-sr.dcm")
    evidence = dcmread(report).CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    cited = [each.ReferencedSOPInstanceUID for series in evidence for each in series.ReferencedSOPSequence]
    assert cited == [run["sop_instance_uid"] for run in study["runs"][:2]]
    assert [key for key in (*study, *worst) if f"`{key}`" not in page("results.md")] == []


def test_dciodvfy_finds_no_error_in_any_object(top):
    objects = list(top.glob("out/**/*.dcm"))
    assert (len(objects), [error for path in objects for error in dciodvfy_errors(path)]) == (8, [])


def test_the_order_of_arrival_changes_only_which_summary_it_is(top, tmp_path):
    at_once = study_in(top / "out")
    angionode.analyze(top / "in/3.dcm", tmp_path, options=UNGATED)
    (path,) = tmp_path.glob("studies/*/study-sr.dcm")
    first = dcmread(path).SOPInstanceUID
    angionode.analyze([top / "in/2.dcm", top / "in/1.dcm"], tmp_path, options=UNGATED)
    late = study_in(tmp_path)
    assert {key for key in late if late[key] != at_once[key]} == {"number", "lineage"}
    replaced = dcmread(path).PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert replaced.ReferencedSOPInstanceUID == first != dcmread(path).SOPInstanceUID


def content(path):
    if path.suffix != ".dcm":
        return path.read_bytes()
    return [element for element in dcmread(path) if element.keyword not in MOMENT]


def test_everything_is_drawn_again_with_no_model(top, tmp_path, monkeypatch):
    monkeypatch.setattr(angionode_models, "FOLDER", tmp_path / "removed")
    monkeypatch.delattr(Network, "__call__")
    redraw(top / "in/3.dcm", top / "out/3", tmp_path / "run")
    summarise_study([top / "out" / name for name in "213"], tmp_path / "study")
    for first, again in ((top / "out/3", tmp_path / "run"), (next(top.glob("out/studies/*")), tmp_path / "study")):
        assert {path.name for path in again.iterdir()} == {path.name for path in first.iterdir()}
        assert [path.name for path in first.iterdir() if content(path) != content(again / path.name)] == []


def test_text_in_the_border_reaches_no_picture(top):
    saved = json.loads((top / "out/3/analysis.json").read_text())["result"]
    for picture in CoronaryResult.model_validate(saved).pictures.values():
        assert (picture[:460].mean() > 50, picture[474:].max()) == (True, 0)


def table(top, name):
    return pd.read_csv(top / "out" / f"{name}.csv", dtype={"patient_id": str, "segment": str, "run": str})


def test_the_tables_open_in_pandas_and_agree_with_the_results(top):
    studies, runs, lesions = (table(top, name) for name in ("studies", "runs", "lesions"))
    study = study_in(top / "out")
    counts = studies[["runs", "analyzed", "skipped", "failed", "lesions", "worst_percent"]].to_numpy().tolist()
    assert counts == [[3, 2, 0, 1, len(study["lesions"]), study["worst_percent"]]]
    assert runs[["run", "status", "primary_angle"]].to_numpy().tolist() == [
        ["1", "failed", 0],
        ["2", "analyzed", 45],
        ["3", "analyzed", -30],
    ]
    assert "truncated" in runs.reason[0]
    assert np.isnan(runs.lesions[0]), "a run that was not read has no count, and not a count of 0"
    record = json.loads((top / "out/3/result.json").read_text())
    own = lesions[lesions.run == "3"]
    assert (own.percent_stenosis.iloc[0], len(own)) == (record["worst_percent"], len(record["lesions"]))
    assert lesions.at_least.dtype == bool
    assert set(lesions.merge(runs, on="run").model_x) == {record["algorithm"]["model"]}
    assert set(runs.study) == set(lesions.study) == set(studies.study)
    assert (set(runs.patient_id), set(runs.accession_number)) == ({"007"}, {'Å,"1'})


def test_a_spreadsheet_finds_utf_8_and_no_formula(top):
    for name in ("studies", "runs"):
        data = (top / "out" / f"{name}.csv").read_bytes()
        assert data.startswith(BOM_UTF8)
        assert not re.search(rb'(^|,)"?[=+@]', data, re.MULTILINE)
        assert set(table(top, name).patient_name) == {"'=1+1"}


def test_a_users_own_table_is_not_replaced(top, tmp_path):
    shutil.copytree(top / "out", tmp_path / "out")
    table(top, "runs").assign(mine=1).to_csv(mine := tmp_path / "out/runs.csv", index=False, encoding="utf-8-sig")
    before = mine.read_bytes()
    assert all(each.reused for each in angionode.analyze(top / "in/2.dcm", tmp_path / "out", options=UNGATED))
    assert (mine.read_bytes(), (tmp_path / "out/runs-2.csv").read_bytes()) == (
        before,
        (top / "out/runs.csv").read_bytes(),
    )


def test_the_researchers_tutorial(top, tmp_path, monkeypatch):
    (tmp_path / "results").symlink_to(top / "out")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(code_blocks("tutorial-cohort.md")), {})
    (row,) = pd.read_csv("my-table.csv", dtype={"patient_id": str}).itertuples()
    assert (row.patient_id, row.worst_percent) == ("007", study_in(top / "out")["worst_percent"])
    assert (np.isnan(row.lad_percent), row.lad_read) == (True, False), "both views are of the right artery"


def test_the_manuals_sample_has_todays_keys(top):
    sample, record = json.loads(page("sample-result.json")), json.loads((top / "out/3/result.json").read_text())
    for part in (lambda r: r, lambda r: r["source"], lambda r: r["lesions"][0], lambda r: r["batch"]):
        assert set(part(sample)) == set(part(record))
