"""Names on drawn trees, from a detector whose beliefs are given."""

import csv
import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from angionode_coronary.arteries import ARTERY_OF, SEGMENTS_OF, TRUNKS, Artery
from angionode_coronary.segments.coverage import missing_arteries, not_assessed
from angionode_coronary.segments.syntax import BY_ID, BY_LABEL, SEGMENTS
from tests.coronary.trees import CIRCUMFLEX, LAD, RCA, middle, named


def names_of(strokes, **arguments):
    labels = named(strokes, **arguments).labels
    return [BY_LABEL[label].id if label else None for label in (labels[middle(stroke)] for stroke in strokes)]


@pytest.mark.parametrize("strokes", [RCA, LAD + CIRCUMFLEX, LAD, RCA[1:]])
def test_a_sound_tree_is_left_alone_even_with_its_ostium_out_of_view(strokes):
    assert names_of(strokes) == [name for name, *_ in strokes]


def test_the_other_tree_is_struck_out():
    assert names_of([*LAD, ("1", (300, 300), (340, 300))])[-1] is None


def test_a_segment_never_comes_back_along_its_vessel():
    muddled = [("5", (40, 100), (100, 100)), ("6", (100, 100), (190, 100)), ("5", (190, 100), (220, 100))]
    assert names_of([*muddled, ("6", (220, 100), (320, 100))]) == ["5", "6", "6", "6"]


def test_of_two_parallel_mid_lads_one_is_a_diagonal():
    twin = ("7", (200, 100), (330, 170))
    naming = named([*LAD, twin])
    assert (naming.arteries[middle(LAD[2])], naming.arteries[middle(twin)]) == (Artery.LAD, Artery.DIAGONAL)
    assert naming.labels[middle(twin)] == 0


def test_a_marginal_that_leaves_the_lad_is_a_diagonal():
    branch = ("12a", (260, 100), (340, 220))
    assert named([*LAD, *CIRCUMFLEX, branch]).arteries[middle(branch)] == Artery.DIAGONAL


@pytest.mark.parametrize("order", list(itertools.permutations(["9", "9a", "10"])))
def test_diagonals_are_ordered_by_where_they_leave(order):
    branches = [(name, (x, 104), (x + 40, 220)) for name, x in zip(order, (180, 260, 340), strict=True)]
    assert names_of(LAD + branches)[3:] == ["9", "9a", "10"]


def test_marginals_and_posterolaterals_are_ordered_too():
    marginals = [("12b", (104, 180), (250, 230)), ("12a", (104, 300), (250, 350))]
    assert names_of(LAD + CIRCUMFLEX + marginals)[-2:] == ["12a", "12b"]
    beyond_crux = [("16", (250, 350), (450, 350)), ("16c", (320, 354), (330, 470)), ("16a", (400, 354), (420, 470))]
    assert names_of(RCA + beyond_crux)[-2:] == ["16a", "16c"]


def test_the_posterior_descending_belongs_to_the_dominant_artery():
    assert names_of([*RCA, ("15", (250, 350), (400, 420))])[-1] == "4"


def test_a_view_that_shows_no_segment_well_still_names_its_arteries():
    naming = named(LAD + CIRCUMFLEX, presence=0.1)
    assert not naming.labels.any()
    assert [naming.arteries[middle(stroke)] for stroke in LAD + CIRCUMFLEX] == [1, 2, 2, 3, 3]


def test_what_was_not_read_is_listed_with_its_reason():
    field = np.ones((512, 512), bool)
    field[:, 385:] = False
    assert missing_arteries(named(LAD)) == (Artery.CIRCUMFLEX,)
    reasons = {"6": "not measured", "7": "cut off", "8": "not shown well", "11": "not seen", "13": "not seen"}
    assert not_assessed(named(LAD), field, ["6"]) == reasons


STROKES = st.lists(
    st.tuples(st.sampled_from(sorted(BY_ID)), st.integers(0, 99), st.tuples(*[st.integers(5, 506)] * 2)), max_size=10
)


@given(st.sampled_from([RCA, LAD + CIRCUMFLEX]), STROKES, st.floats(0.3, 1), st.floats(0, 1), st.floats(0, 0.9))
def test_each_segment_is_one_stretch_in_order_from_the_ostium(trunk, branches, presence, left, noise):
    strokes = list(trunk)
    for name, parent, end in branches:
        strokes.append((name, middle(strokes[parent % len(strokes)])[::-1], end))
    naming = named(strokes, presence, left, noise)
    points, labels = naming.points, naming.point_labels
    assert naming.point_arteries.all()
    assert set(labels) - {0} == set(naming.confidence)
    assert {BY_LABEL[label].artery for label in naming.confidence} <= {naming.artery}
    assert {Artery(artery).side for artery in naming.point_arteries} <= {naming.artery, None}
    for label in naming.confidence:
        own = np.flatnonzero(labels == label)
        along = max((np.flatnonzero(labels[path] == label) for path in points.paths), key=len)
        assert len(along) == len(own) == np.ptp(along) + 1, "one stretch of one way from the ostium"
        assert set(naming.point_arteries[own]) == {ARTERY_OF[BY_LABEL[label].id]}
    for path in points.paths:
        met = [BY_LABEL[label].id for label, _ in itertools.groupby(labels[path]) if label]
        for trunk_artery in TRUNKS:
            order = [SEGMENTS_OF[trunk_artery].index(name) for name in met if ARTERY_OF[name] == trunk_artery]
            assert order == sorted(order)
        assert "5" not in met[1:]
        on_trunk = [ARTERY_OF[name] in TRUNKS for name in met]
        assert on_trunk == sorted(on_trunk, reverse=True), "no trunk begins beyond a side branch"


def test_the_graph_is_ordered_and_each_trees_colours_differ():
    assert sorted(BY_LABEL) == list(range(1, 26))
    for place, segment in enumerate(SEGMENTS):
        assert set(segment.parents[:1]) <= {earlier.id for earlier in SEGMENTS[:place]}
    lab = cv2.cvtColor(np.float32([[segment.rgb for segment in SEGMENTS]]) / 255, cv2.COLOR_RGB2Lab)[0]
    for (a, first), (b, second) in itertools.combinations(zip(SEGMENTS, lab, strict=True), 2):
        assert a.artery != b.artery or np.linalg.norm(first - second) > 15, (a.id, b.id)


def test_the_codes_are_those_of_the_code_table(datasets):
    rows = csv.DictReader((datasets.parent / "codes.csv").read_text().splitlines())
    table = {row["concept"]: (row["value"], row["meaning"]) for row in rows}
    assert all(table[f"SYNTAX {each.id}"] == (each.snomed, each.meaning) for each in SEGMENTS)
