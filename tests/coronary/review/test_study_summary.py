"""One answer for a study, from constructed results."""

import itertools

import numpy as np
import pytest

from angionode_coronary.arteries import Artery
from angionode_coronary.demo.views import CAUDAL, CRANIAL, RIGHT
from angionode_coronary.plugin import CoronaryPlugin
from angionode_coronary.render import style
from angionode_coronary.result import NamedSegment
from angionode_coronary.study import schematic
from angionode_coronary.study.summary import Summary
from tests.support.results import study_of, with_lesions


def summarised(*results):
    return CoronaryPlugin.summarise(study_of(*results))


def views(lesion):
    return [(view["run"], view["percent_stenosis"]) for view in lesion["views"]]


def test_one_lesion_in_four_views_is_one_lesion_with_the_worst_figure():
    runs = [with_lesions(v, ("6", 0.5, p)) for v, p in ((CAUDAL, None), (CRANIAL, 39), (CRANIAL, 28), (CAUDAL, 36))]
    found = summarised(*runs)
    (lesion,) = found.summary["lesions"]
    assert (lesion["segment"], lesion["percent_stenosis"], lesion["worst_run"]) == ("6", 39, "series 2")
    assert views(lesion) == [("series 1", None), ("series 2", 39), ("series 3", 28), ("series 4", 36)]
    assert (lesion["contradicted_by"], lesion["note"]) == ([], None)
    assert [group.run for group in found.observations[1:]] == [1]


@pytest.mark.parametrize(
    ("first", "second", "unnamed", "count"),
    [
        ([("6", 0.95, 60)], [("7", 0.05, 70)], (), 1),
        ([("6", 0.2, 60)], [("7", 0.8, 70)], (), 2),
        ([("7", 0.5, 60)], [("7", 0.5, 70)], ("6", "7", "8"), 1),
        ([("6", 0.1, 60)], [("8", 0.9, 70)], ("6", "7", "8"), 2),
        ([("7", 0.5, 60)], [("11", 0.5, 70)], (), 2),
        ([("7", 0.1, 60), ("7", 0.9, 40)], [("7", 0.1, 55), ("7", 0.9, 45)], (), 2),
    ],
    ids=["across a boundary", "far apart", "with no number", "with no number, far off", "two arteries", "in tandem"],
)
def test_which_lesions_are_joined(first, second, unnamed, count):
    lesions = summarised(with_lesions(CRANIAL, *first), with_lesions(CAUDAL, *second, unnamed=unnamed)).summary[
        "lesions"
    ]
    assert len(lesions) == count
    assert sum(len(lesion["views"]) for lesion in lesions) == len(first + second)
    if len(first) == 2:
        assert [[percent for _, percent in views(lesion)] for lesion in lesions] == [[60, 55], [40, 45]]


def test_the_order_of_runs_changes_no_lesion():
    runs = [
        with_lesions(CRANIAL, ("7", 0.3, 80), ("9", 0.5, 50)),
        with_lesions(CAUDAL, ("7", 0.4, 65), ("13", 0.5, 30), unnamed=("7", "8")),
        with_lesions(RIGHT, ("2", 0.5, 45)),
    ]
    for order in itertools.permutations(runs):
        lesions = Summary(study_of(*order)).lesions
        assert [(each.segment, sorted(each.percents)) for each in lesions] == [
            ("7", [65, 80]),
            ("9", [50]),
            ("2", [45]),
            ("13", [30]),
        ]


def test_a_clear_view_contradicts_and_an_unread_one_does_not():
    tight, clear, unread = (
        with_lesions(CRANIAL, ("7", 0.5, 85)),
        with_lesions(CAUDAL),
        with_lesions(CAUDAL, unnamed=("7",)),
    )
    (lesion,) = summarised(clear, tight, unread).summary["lesions"]
    assert (lesion["percent_stenosis"], lesion["contradicted_by"]) == (85, ["series 1"])
    assert lesion["note"] == "Not seen in series 1, which read this segment."
    assert "may have been treated" in summarised(tight, clear).summary["lesions"][0]["note"]


def test_before_and_after_an_intervention_are_never_averaged():
    found = summarised(with_lesions(CRANIAL, ("7", 0.5, 90)), with_lesions(CRANIAL, ("7", 0.5, 20)))
    assert found.summary["worst_percent"] == 90
    assert "90% in series 1 (10:05); 20% in series 2 (10:10). The views disagree." in found.statements[1]


def test_a_half_read_study_never_looks_clean():
    found = summarised(with_lesions(CRANIAL), "no injection")
    assert found.summary["not_assessed"] == ["1", "2", "3", "13"]
    read_by = {each["id"]: each["read_by"] for each in found.summary["segments"]}
    assert (read_by["7"], read_by["13"], read_by["2"]) == (["series 1"], [], [])
    report = " ".join(text for _, text in found.observations[0].notes if isinstance(text, str))
    for said in (" ".join(found.statements), report):
        for words in ("1 of 2 runs", "No run of the right", "distal circumflex", "skipped: no injection"):
            assert words in said
        assert "normal" not in said


def test_a_study_with_nothing_analysed():
    found = summarised("no injection")
    assert (found.observations, found.summary["worst_percent"], len(found.summary["not_assessed"])) == ((), None, 9)
    assert "none detected" not in " ".join(found.statements)


def test_dominance():
    left = with_lesions(CAUDAL)
    left = left.model_copy(update={"named": (*left.named, NamedSegment(id="15", confidence=0.9))})
    cases = [([with_lesions(RIGHT)], "right"), ([left], "left"), ([left, with_lesions(RIGHT)], "undetermined")]
    for runs, dominance in [*cases, ([with_lesions(RIGHT, unnamed=("4",))], "undetermined")]:
        assert Summary(study_of(*runs)).dominance == dominance


@pytest.mark.parametrize(
    ("lesions", "fields", "headline", "worst"),
    [
        ([("7", 0.5, 78), ("9", 0.5, 55), ("6", 0.5, 30)], {}, "Mid LAD 78%, 1st diagonal 55%", 78),
        ([("6", 0.5, 30)], {}, "No stenosis of 50% or more detected in the segments assessed", 30),
        ([("6", 0.5, None)], {}, "1 suspected lesion could not be measured", None),
        ([("6", 0.5, 60), ("8", 0.5, None, {"occlusion": True})], {}, "Distal LAD occlusion?, proximal LAD 60%", 100),
        ([], {"missing": (Artery.RCA,)}, "RCA not seen", None),
    ],
)
def test_the_headline_gives_the_answer(lesions, fields, headline, worst):
    result = with_lesions(CRANIAL, *lesions, **fields)
    assert Summary(study_of(result)).headline == headline
    assert summarised(result).summary["worst_percent"] == worst


def test_the_schematic_is_coloured_by_severity_and_grey_where_unread():
    lesions = ("6", 0.3, 70), ("7", 0.3, 69), ("8", 0.3, 49)
    picture = schematic.draw_schematic(Summary(study_of(with_lesions(CRANIAL, *lesions))))
    expected = {"6": style.SEVERE, "7": style.MODERATE, "8": style.MILD, "11": style.READ}
    for segment, colour in (expected | dict.fromkeys(("1", "2", "3", "13"), style.UNREAD)).items():
        x, y = np.rint(schematic._course(segment)[19]).astype(int)
        assert tuple(picture[y, x]) == colour, segment


def test_a_long_study_with_many_lesions_is_drawn_whole():
    crowded = [
        (name, share, 30 + 7 * n) for n, name in enumerate(("5", "6", "7", "8", "9", "11")) for share in (0.1, 0.9)
    ]
    found = summarised(*[with_lesions(CRANIAL, *crowded)] * 6, *["no injection"] * 3)
    assert [len(lesion["views"]) for lesion in found.summary["lesions"]] == [6] * 12
    assert len(found.observations) == 13
    assert found.picture.shape[0] > summarised(with_lesions(CRANIAL)).picture.shape[0]
