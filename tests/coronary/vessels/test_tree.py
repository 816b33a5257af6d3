"""Tracing the rooted tree, and keeping hardware out of it."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from angionode_coronary.arteries import Artery
from angionode_coronary.frames.following import SIZE, follow
from angionode_coronary.images import resize
from angionode_coronary.research.evaluation.tubes import Tube, healthy_tree
from angionode_coronary.segments.graph import ARTERY_OF_LABEL, FOLLOWS, WAYS
from angionode_coronary.tree.gaps import find_bridges
from angionode_coronary.tree.points import TreePoints
from angionode_coronary.tree.rooted import root_tree
from angionode_coronary.tree.trunks import ArteryPrior
from angionode_coronary.vessels.hardware import find_hardware, still_pixels
from tests.coronary.trees import CIRCUMFLEX, LAD, drawn
from tests.coronary.tubes import mask_of, picture, straight


def test_a_trunk_runs_from_the_ostium_through_its_branch_points():
    trunk, *branches, _ = healthy_tree(np.random.default_rng(1))
    tree = root_tree(mask_of([trunk, *branches]), trunk.points[0])
    assert np.hypot(*(tree.vessels[0].points[0] - trunk.points[0])) < 12
    assert max(tree.nearest(point)[0] for point in trunk.points[:240:20] + 0.0 if tree.nearest(point)[2] < 1) == 0
    assert len(tree.children(0)) == len(branches)
    assert np.all(np.diff(tree.vessels[0].downstream) <= 1e-6)


def test_two_vessels_that_cross_go_straight_on():
    strokes = [("5", (40, 100), (100, 100)), ("6", (100, 100), (450, 300)), ("11", (100, 100), (150, 330))]
    tree = root_tree(drawn([*strokes, ("13", (150, 330), (440, 100))]) > 0, np.array([40, 100]))
    index_at = {point: tree.nearest(np.array(point))[0] for point in [(200, 157), (420, 283), (200, 290), (420, 116)]}
    assert index_at[200, 157] == index_at[420, 283] != index_at[200, 290] == index_at[420, 116]


def test_the_lad_is_reached_along_the_lad_although_a_marginal_touches_it():
    bend = [("8", (380, 100), (380, 400)), ("12a", (100, 250), (380, 395)), ("8", (380, 400), (470, 450))]
    labels = drawn(LAD + CIRCUMFLEX + bend)
    shares = np.float32([ARTERY_OF_LABEL[cv2.dilate(labels, np.ones((3, 3)))] == artery for artery in Artery])
    tree = root_tree(labels > 0, np.array([40, 100]), ArteryPrior(shares, 1, FOLLOWS, WAYS["left"]))
    assert tree.nearest(np.array([450, 440]))[0] == tree.nearest(np.array([380, 200]))[0]


@pytest.mark.parametrize(("log_odds", "joined"), [(-2.5, True), (-12, False)])
def test_a_faint_gap_is_bridged_and_an_empty_one_is_not(log_odds, joined):
    mask, odds = mask_of([straight()]), np.full((512, 512), -12.0)
    mask[240:260], odds[240:260, 254:259] = False, log_odds
    pieces, _ = cv2.connectedComponents(np.uint8(mask | find_bridges(mask, odds)))
    assert pieces - 1 == (1 if joined else 2)


POINT = st.tuples(st.integers(0, 511), st.integers(0, 511))


@given(st.lists(st.tuples(POINT, POINT, st.integers(1, 16)), min_size=1, max_size=12), POINT)
def test_any_mask_gives_a_tree_whose_points_share_out_its_pixels(lines, ostium):
    mask = np.zeros((512, 512), np.uint8)
    for start, end, width in lines:
        cv2.line(mask, start, end, 1, width)
    tree = root_tree(mask > 0, np.array(ostium))
    for index, vessel in enumerate(tree.vessels):
        assert vessel.parent is None or vessel.origin < len(tree.vessels[vessel.parent].points)
        assert vessel.parent is None or vessel.parent < index
        assert np.isfinite([*vessel.points.ravel(), *vessel.radii, *vessel.downstream]).all()
    if tree.vessels:
        assert TreePoints(tree, mask > 0).areas.sum() == mask.sum()


def moved(tube, shift):
    return Tube(tube.points + shift, tube.radii)


LEAD = Tube(np.column_stack([np.arange(50.0, 200), np.full(150, 300.0)]), np.full(150, 4.0))


@pytest.mark.parametrize("breath", [0, 14, None], ids=["held", "the lead has drifted", "no empty frame"])
def test_a_lead_that_stays_put_is_hardware_and_a_beating_artery_is_not(breath):
    key, *others = (picture([moved(straight(), (x, 0)), LEAD], seed=x) for x in (0, 9, 18))
    empty = None if breath is None else picture([moved(LEAD, (0, breath))], seed=5)
    still = still_pixels(key, others, empty)
    hardware = find_hardware(still, mask_of([straight(), LEAD]), np.ones(key.shape), empty is not None)
    assert hardware[300, 60:190].mean() > 0.9
    assert not hardware[110:390, 256].any()


def test_an_artery_that_is_still_is_no_hardware():
    artery, belief = mask_of([straight()]), np.full((512, 512), 5.0)
    stretch = artery & (np.arange(512) < 220)[:, None]
    assert not find_hardware(stretch, artery, belief, True).any(), "it moves along its own course"
    assert find_hardware(stretch, artery, 0 * belief, True).any()
    assert not find_hardware(artery, artery, 0 * belief, True).any(), "one frame, repeated"


def test_a_place_is_followed_through_the_heartbeat_and_lost_on_an_empty_frame():
    tubes = healthy_tree(np.random.default_rng(0))
    frames = {i: np.float32(mask_of([moved(tube, (10 * i, -6 * i)) for tube in tubes])) for i in range(4)}
    motions = follow(0, {**frames, 4: np.zeros((512, 512), np.float32)})
    column, row = (tubes[0].points[180] * SIZE / 512).astype(int)
    assert motions[3].places[row, column] - (column, row) == pytest.approx((7.5, -4.5), abs=1)
    assert (motions[3].trust[row, column], motions[4].trust[row, column]) == (1, 0)
    assert (
        np.abs(motions[3].to_key_frame(resize(frames[3], (SIZE, SIZE))) - resize(frames[0], (SIZE, SIZE))).mean() < 0.01
    )
