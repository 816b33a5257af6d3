import csv
import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from angionode_coronary.segments.evidence import Evidence, Rules
from angionode_coronary.segments.logic import apply_logic
from angionode_coronary.segments.syntax import BY_ID, BY_LABEL, CLASSES, SEGMENTS

RULES = Rules(presence=0.3, smallest=100, confident=0.8)
LAD = [("5", (40, 100), (100, 100)), ("6", (100, 100), (200, 100)), ("7", (200, 100), (380, 100))]
CIRCUMFLEX = [("11", (100, 100), (100, 250)), ("13", (100, 250), (100, 450))]
RCA = [("1", (200, 60), (100, 100)), ("2", (100, 100), (100, 300)), ("3", (100, 300), (250, 350))]


def evidence(strokes, presence=0.5, left=None):
    """Each stroke is a vessel with one sure name. A presence of 0.5 makes none of them confident."""
    labels = np.zeros((512, 512), np.uint8)
    for name, start, end in strokes:
        cv2.line(labels, start, end, BY_ID[name].label, 8)
    points = np.flatnonzero(labels)
    return Evidence(points, np.eye(CLASSES, dtype=np.float32)[labels.flat[points]], np.full(CLASSES, presence), left)


def names_after_logic(strokes, **arguments):
    labels = apply_logic(evidence(strokes, **arguments), RULES).labels
    found = [labels[(start[1] + end[1]) // 2, (start[0] + end[0]) // 2] for _, start, end in strokes]
    return [BY_LABEL[label].id if label else None for label in found]


@pytest.mark.parametrize("strokes", [RCA, LAD + CIRCUMFLEX, LAD[1:] + CIRCUMFLEX, RCA[1:]])
def test_a_sound_tree_is_left_alone_even_with_its_ostium_out_of_view(strokes):
    assert names_after_logic(strokes) == [name for name, *_ in strokes]


def test_the_other_tree_is_struck_out():
    assert names_after_logic([*LAD, ("1", (300, 300), (340, 300))])[-1] is None


def test_an_orphan_is_dropped_unless_it_is_confident():
    strokes = [*LAD[:2], ("8", (400, 200), (400, 400))]
    assert names_after_logic(strokes)[-1] is None
    assert names_after_logic(strokes, presence=0.95)[-1] == "8"


def test_a_marginal_that_leaves_the_lad_is_a_diagonal():
    assert names_after_logic([*LAD, *CIRCUMFLEX, ("12a", (170, 100), (260, 220))])[-1] == "9"


@pytest.mark.parametrize("order", list(itertools.permutations(["9", "9a", "10"])))
def test_diagonals_are_ordered_by_where_they_leave(order):
    branches = [(name, (x, 104), (x + 40, 220)) for name, x in zip(order, (180, 260, 340), strict=True)]
    assert names_after_logic(LAD + branches, presence=0.95)[3:] == ["9", "9a", "10"]


def test_marginals_and_posterolaterals_are_ordered_too():
    marginals = [("12b", (104, 180), (250, 230)), ("12a", (104, 300), (250, 350))]
    assert names_after_logic(LAD + CIRCUMFLEX + marginals)[-2:] == ["12a", "12b"]
    beyond_crux = [("16", (250, 350), (450, 350)), ("16c", (320, 354), (330, 470)), ("16a", (400, 354), (420, 470))]
    assert names_after_logic(RCA + beyond_crux)[-2:] == ["16a", "16c"]


def test_the_posterior_descending_belongs_to_the_dominant_artery():
    assert names_after_logic([*LAD, *CIRCUMFLEX, ("4", (104, 450), (300, 480))])[-1] == "15"
    assert names_after_logic([*RCA, ("15", (250, 350), (400, 420))])[-1] == "4"


def test_a_stray_piece_of_a_segment_goes():
    assert names_after_logic([*RCA, ("2", (400, 100), (410, 100))])[-1] is None


POINTS = st.tuples(st.integers(0, 511), st.integers(0, 511))


@given(
    st.lists(st.tuples(st.sampled_from(sorted(BY_ID)), POINTS, POINTS), max_size=14),
    st.floats(0, 1),
    st.none() | st.floats(0, 1),
)
def test_no_output_mixes_the_two_trees(strokes, presence, left):
    given_evidence = evidence(strokes, presence, left)
    naming = apply_logic(given_evidence, RULES)
    used = set(np.unique(naming.labels)) - {0}
    assert {BY_LABEL[label].artery for label in used} <= {naming.artery}
    assert used == set(naming.confidence)
    assert np.isin(np.flatnonzero(naming.labels), given_evidence.points).all()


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
