"""Each kind of correction, on a drawn run whose true sizes are known."""

import json
import subprocess

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from angionode.plugin import CorrectionError, Run
from angionode_coronary.corrections.apply import carry_over
from angionode_coronary.demo.views import CRANIAL, RIGHT
from angionode_coronary.measure import measure_run
from angionode_coronary.plugin import CoronaryPlugin
from angionode_coronary.result import CoronaryResult
from tests.support.network import ANGIONODE
from tests.support.results import KEY, along, clean_result, course, drawn_run, measured_result, round_the_stenosis

FRAME = KEY + 1


def corrected(result, *corrections, view=CRANIAL):
    for correction in corrections:
        result, said = CoronaryPlugin.revise(result, drawn_run(view), correction)
    return CoronaryResult.model_validate_json(result.model_dump_json()), said


def add(view, frame=FRAME):
    return {"kind": "add", "frame": frame, "points": round_the_stenosis(view).tolist()}


def move(handle, to):
    return {"kind": "move", "lesion": "L1", "handle": handle, "to": list(to)}


@pytest.mark.parametrize(("view", "segment"), [(CRANIAL, "7"), (RIGHT, "2")])
def test_two_clicks_add_a_named_and_measured_lesion(view, segment):
    result, said = corrected(clean_result(view), add(view), view=view)
    (lesion,), truth = result.lesions, view.stenoses[0]
    assert (lesion.id, lesion.origin, lesion.certainty, lesion.segment) == ("L1", "added", None, segment)
    assert lesion.percent == pytest.approx(truth.percent, abs=9)
    assert np.hypot(*np.subtract(lesion.point, truth.point)) < 8
    assert CoronaryPlugin.render(result).images["lesions"][round(lesion.point[1]), round(lesion.point[0])] == 1
    assert said.startswith("Added L1")


def test_a_rejected_lesion_is_gone_and_its_id_is_not_used_again():
    result, said = corrected(measured_result(), {"kind": "reject", "lesion": "L1"})
    assert CoronaryPlugin.render(result).summary["lesions"] == []
    assert said.startswith("Rejected L1 (mid LAD, ")
    assert [each.id for each in corrected(result, add(CRANIAL))[0].lesions] == ["L2"]


@pytest.mark.parametrize(("site", "named"), [("9", ("diagonal", "9")), ("circumflex", ("circumflex", None))])
def test_renaming(site, named):
    result, _ = corrected(measured_result(), {"kind": "rename", "lesion": "L1", "site": site})
    (lesion,) = CoronaryPlugin.render(result).summary["lesions"]
    assert (lesion["artery"], lesion["segment"], lesion["origin"]) == (*named, "corrected")
    assert lesion["percent_stenosis"] == measured_result().lesions[0].percent


def test_measuring_a_known_lesion_again_replaces_it():
    (lesion,) = corrected(measured_result(), add(CRANIAL))[0].lesions
    assert (lesion.id, lesion.origin) == ("L1", "corrected")


def test_an_end_changes_the_length_and_leaves_the_percent():
    old = measured_result().lesions[0]
    (new,) = corrected(measured_result(), move("end", old.profile.points[old.profile.end + 20]))[0].lesions
    assert (new.length_px, new.percent) == (pytest.approx(old.length_px + 20, abs=1.5), old.percent)
    assert new.mask.sum() > old.mask.sum()
    (milder,) = corrected(measured_result(), move("start", old.profile.points[old.profile.narrowest + 9]))[0].lesions
    assert milder.percent < old.percent - 10
    assert milder.point == tuple(old.profile.points[old.profile.narrowest + 9])


def test_the_reference_follows_its_marks_even_beyond_the_measured_stretch():
    old, (points, radii) = measured_result().lesions[0], course(CRANIAL, "8")
    result, _ = corrected(measured_result(), move("second reference", points[20]), move("first reference", points[14]))
    (new,) = result.lesions
    assert len(new.profile.points) > len(old.profile.points) + 30
    assert new.reference_px == pytest.approx(2 * radii[14], abs=0.7)
    assert (new.mld_px, new.point, new.reference_method) == (old.mld_px, old.point, "reader")
    assert new.percent_stenosis == pytest.approx(100 * (1 - new.mld_px / new.reference_px))
    before = corrected(measured_result(), move("first reference", np.add(along(CRANIAL, "6", 0.15), (0, 11))))[
        0
    ].lesions[0]
    assert before.profile.narrowest > old.profile.narrowest
    assert tuple(before.profile.points[before.profile.narrowest]) == pytest.approx(old.point, abs=0.01)


def test_a_lesion_is_followed_to_another_frame():
    systole = 19
    result, _ = corrected(measured_result(), {"kind": "remeasure", "lesion": "L1", "frame": systole})
    (old,), (new,) = measured_result().lesions, result.lesions
    assert (new.frame, new.id, new.segment, new.percent) == (systole - 1, "L1", "7", pytest.approx(80, abs=9))
    assert np.hypot(*np.subtract(new.point, old.point)) > 5
    assert new.key_point == pytest.approx(old.point, abs=4)
    findings = CoronaryPlugin.render(result)
    assert (findings.observations[1].frame, findings.regions[-1].frame) == (systole - 1, systole - 1)


def test_a_place_is_marked_and_estimated_by_eye():
    mark = {"kind": "mark", "frame": FRAME, "points": [along(CRANIAL, "9", 0.5)]}
    result, _ = corrected(clean_result(CRANIAL), mark, {"kind": "estimate", "lesion": "L1", "percent": 100})
    said = "Lesion 1: 1st diagonal, occluded (estimated by eye; added by a reader)"
    assert CoronaryPlugin.render(result).statements[1] == said


def test_another_key_frame_keeps_the_readers_work():
    mark = {"kind": "mark", "frame": FRAME, "points": [along(CRANIAL, "9", 0.5)]}
    old, _ = corrected(measured_result(), mark, {"kind": "pixel size", "mm": 0.2})
    new = carry_over(old, measured_result(), drawn_run(CRANIAL))
    assert [(each.id, each.origin) for each in new.lesions] == [("L2", "added"), ("L3", "automatic")]
    assert new.mm_per_pixel == 0.2


@pytest.mark.parametrize(
    ("correction", "words"),
    [
        ({"kind": "explode"}, "no such kind"),
        ({"kind": "reject", "lesion": "L7"}, "no longer there"),
        ({"kind": "rename", "lesion": "L1", "site": "<b>"}, "no such segment"),
        ({"kind": "add", "frame": 99, "points": [[1, 1], [90, 90]]}, "no frame 99"),
        ({"kind": "add", "frame": FRAME, "points": [[1, 1], [900, 90]]}, "outside"),
        ({"kind": "add", "frame": FRAME, "points": [[50, 50], [52, 52]]}, "apart"),
        ({"kind": "add", "frame": FRAME, "points": [[50, 50], [float("nan"), 52]]}, "'points' cannot be used"),
        (add(CRANIAL, frame=1), "No lumen"),
        ({"kind": "remeasure", "lesion": "L1", "frame": 1}, "could not be found"),
        (move("second reference", (200, 470)), "could not be followed"),
        ({"kind": "estimate", "lesion": "L1", "percent": 101}, "'percent'"),
        ({"kind": "catheter", "french": 60}, "'french'"),
        ({"kind": "move ruler", "end": 0, "to": [5, 5]}, "no mark"),
        ({"kind": "distance", "mm": 900, "frame": 1, "points": [[50, 50], [90, 90]]}, "not a scale"),
    ],
)
def test_what_cannot_be_applied_is_said_in_words(correction, words):
    with pytest.raises(CorrectionError, match=words):
        corrected(measured_result(), correction)


POINT = st.tuples(*[st.one_of(st.floats(0, 511.9), st.floats(170, 300), st.sampled_from([0, 511.9]))] * 2)
ON_FRAME = {"frame": st.sampled_from([1, 12, FRAME]), "points": st.tuples(POINT, POINT)}
HANDLES = st.sampled_from(["start", "end", "first reference", "second reference"])
ANY_CORRECTION = st.one_of(
    st.builds(move, HANDLES, POINT),
    st.fixed_dictionaries({"kind": st.just("add"), **ON_FRAME}),
    st.fixed_dictionaries({"kind": st.just("catheter"), "french": st.just(6), **ON_FRAME}),
    st.fixed_dictionaries({"kind": st.just("remeasure"), "lesion": st.just("L1"), "frame": st.integers(1, 30)}),
    st.fixed_dictionaries({"kind": st.just("estimate"), "lesion": st.just("L1"), "percent": st.integers(1, 100)}),
)


@settings(max_examples=25)
@given(st.lists(ANY_CORRECTION, min_size=2, max_size=4))
def test_any_clicks_give_words_or_a_result_that_saves_and_draws(corrections):
    result = measured_result()
    for correction in corrections:
        try:
            result = corrected(result, correction)[0]
        except CorrectionError:
            continue
    json.dumps(CoronaryPlugin.render(result).summary, allow_nan=False)
    assert all(CoronaryPlugin.sheet(result, item.id) for item in CoronaryPlugin.review(result).items)


@pytest.mark.parametrize("start", [(130, 88), (160, 103), (175, 115), (190, 130), (198, 137)])
def test_measure_stays_between_its_points_where_a_darker_vessel_passes(datasets, start):
    (path,) = (datasets / "arcade" / "stenosis" / "val" / "images").glob("113.*")
    found = measure_run(Run([cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)], (512, 512)), start, (232, 188))
    assert found["x"] == pytest.approx(211, abs=5)
    assert 142 <= found["y"] <= 172


def test_measure_draws_the_sheet(tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), drawn_run(RIGHT).frames[KEY])
    start, end = (f"{x:.0f},{y:.0f}" for x, y in round_the_stenosis(RIGHT))
    flags = ["--from", start, "--to", end, "--sheet", "qca.png", "--mm-per-pixel", "0.24"]
    found = json.loads(subprocess.check_output([*ANGIONODE, "measure", "still.png", *flags], cwd=tmp_path))
    assert (found["calibration"]["method"], found["reference_mm"]) == ("given", pytest.approx(3.1, abs=0.2))
    assert cv2.imread(str(tmp_path / "qca.png")).shape[1] == 1240
    assert (tmp_path / "qca.csv").read_text("utf-8-sig").startswith("distance_mm,diameter_mm,reference_mm,")
