import json
import subprocess

import cv2
import numpy as np
import pytest

from angionode.plugin import Calibration, InputError, Run
from angionode_coronary.lesions.lesions import DIFFUSE, Criteria, find_lesions
from angionode_coronary.lesions.occlusion import find_occlusions
from angionode_coronary.lesions.other_frames import Matcher, checked_on
from angionode_coronary.measure import measure_run
from angionode_coronary.qca.narrowing import narrowings
from angionode_coronary.qca.profile import measure_profiles
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.research.evaluation.tubes import MM_PER_PIXEL, Tube, healthy_tree, narrowed_tube, radiograph
from angionode_coronary.segments.syntax import BY_ID
from angionode_coronary.tree.centrelines import trace_tree
from tests.support.files import save, xa
from tests.support.network import ANGIONODE

BACKGROUND = np.tile(np.linspace(130, 190, 512), (512, 1))


def picture(joined, crossing=(), seed=0):
    return radiograph(BACKGROUND, joined, crossing, np.random.default_rng(seed))


def mask_of(tubes):
    mask = np.zeros((512, 512), np.uint8)
    for tube in tubes:
        for point, radius in zip(tube.points, tube.radii, strict=True):
            cv2.circle(mask, np.rint(16 * point).astype(int), round(16 * radius), 1, -1, shift=4)
    return mask > 0


def straight(percent=0.0, length=300, radius=7.0):
    """Down the picture from (256, 100), narrowest at row 250."""
    rows = np.arange(length) + 100.0
    return Tube(
        np.column_stack([256 + 0 * rows, rows]), radius * (1 - percent / 100 * np.exp(-(((rows - 250) / 14) ** 2)))
    )


def profiles_of(image, mask):
    return measure_profiles(attenuation(image), trace_tree(mask).lines, 1)


@pytest.mark.parametrize("seed", range(8))
def test_two_points_measure_a_known_tube(seed):
    tube, mld, percent = narrowed_tube(np.random.default_rng(seed))
    run = Run([picture([tube], seed=seed)], (512, 512), calibration=Calibration((MM_PER_PIXEL,) * 2, "isocenter"))
    found = measure_run(run, tuple(tube.points[30]), tuple(tube.points[-30]))
    assert found["mld_mm"] == pytest.approx(mld, abs=0.16)
    assert found["percent_stenosis"] == pytest.approx(percent, abs=6)
    assert np.hypot(*(tube.points[120] - (found["x"], found["y"]))) < 8


@pytest.mark.parametrize("size", [256, 1024, 2048])
def test_the_figures_follow_the_pictures_size(size):
    zoom, image = size / 512, cv2.resize(picture([straight(50)]), (size, size), interpolation=cv2.INTER_AREA)
    found = measure_run(Run([image], (size, size)), (256 * zoom, 150 * zoom), (256 * zoom, 350 * zoom))
    assert found["percent_stenosis"] == pytest.approx(50, abs=5)
    assert found["reference_px"] == pytest.approx(14 * zoom, rel=0.06)
    assert found["mld_mm"] is None


def test_the_command_keeps_rows_and_columns_apart_in_millimetres(tmp_path):
    frames = np.stack([picture([straight(0)]), picture([straight(60)])])
    path = save(xa(frames, PixelSpacing=[0.5, 0.2], PixelSpacingCalibrationType="FIDUCIAL"), tmp_path / "run.dcm")
    command = [*ANGIONODE, "measure", path, "--from", "256,150", "--to", "256,350", "--frame", "2"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (found["frame"], found["x"], found["y"]) == (2, 256, pytest.approx(250, abs=3))
    assert found["reference_mm"] == pytest.approx(14 * 0.2, rel=0.05)
    assert found["calibration"]["mm_per_pixel"] == pytest.approx([0.5, 0.2], rel=0.01)


@pytest.mark.parametrize(
    ("start", "frame", "message"), [((600, 1), None, "outside"), ((99, 99), None, "apart"), ((1, 1), 2, "no frame 2")]
)
def test_wrong_points_are_named(start, frame, message):
    with pytest.raises(InputError, match=message):
        measure_run(Run([picture([straight()])], (512, 512)), start, (100, 100), frame)


@pytest.mark.parametrize("noise", [0, 3])
def test_no_vessel_gives_no_figures(noise):
    image = np.random.default_rng(0).normal(150, noise, (512, 512)).astype(np.uint8)
    found = measure_run(Run([image], (512, 512)), (100, 100), (300, 200))
    assert found["percent_stenosis"] is None
    assert "not measurable" in found["note"]


@pytest.mark.parametrize("seed", range(8))
def test_tapers_branches_crossings_and_ends_are_no_narrowings(seed):
    *joined, crossing = healthy_tree(np.random.default_rng(seed))
    profiles = profiles_of(picture(joined, [crossing], seed), mask_of([*joined, crossing]))
    assert sum(profile.valid.sum() for profile in profiles) > 400
    assert [each.percent for profile in profiles for each in narrowings(profile, 40)] == []


def test_the_reference_steps_down_at_a_branch():
    trunk = straight(50, radius=5.5)
    trunk.radii[:100] = 9
    branch = Tube(np.array([256, 200]) + np.arange(150)[:, None] * (0.8, 0.6), np.full(150, 7.5))
    profiles = profiles_of(picture([trunk, branch]), mask_of([trunk, branch]))
    (found,) = [each for profile in profiles for each in narrowings(profile, 30)]
    assert found.lengths()[1] == pytest.approx(11, abs=0.6)


def test_a_gap_in_the_mask_is_bridged_and_measured():
    mask = mask_of([straight(75)])
    mask[244:256] = False
    (profile,) = profiles_of(picture([straight(75)]), mask)
    assert narrowings(profile, 30)[0].percent == pytest.approx(75, abs=7)


def lesions_with_belief(percent, peak):
    (line,) = trace_tree(mask_of([straight(percent)])).lines
    belief = peak * (np.abs(line.points[:, 1] - 250) < 25)
    return find_lesions(attenuation(picture([straight(percent)])), [line], [belief], 1, Criteria())


def test_belief_and_diameter_are_joined():
    assert len(lesions_with_belief(50, 0.9)) == 1
    assert lesions_with_belief(35, 0.05) == []
    assert (len(lesions_with_belief(50, 0.65)), len(lesions_with_belief(0, 0.65))) == (1, 0)
    assert len(lesions_with_belief(75, 0.3)) == 1
    (diffuse,) = lesions_with_belief(5, 0.9)
    assert (diffuse.narrowing, diffuse.note) == (None, DIFFUSE)


def test_a_lesion_is_measured_again_where_the_heart_has_moved_it():
    (lesion,) = lesions_with_belief(55, 0.9)
    first, empty = attenuation(picture([straight(55)])), attenuation(np.uint8(BACKGROUND))
    moved = attenuation(picture([Tube(straight().points + np.array([17, -9]), straight(55).radii)], seed=1))
    checked = checked_on(lesion, [Matcher(first, moved), Matcher(first, empty)], 1)
    assert (checked.checked, checked.others) == (2, (pytest.approx(55, abs=5),))


@pytest.mark.parametrize(
    ("stops_at", "mask_stops_at", "label_stops_at", "flags"),
    [(300, 300, 300, 1), (520, 520, 300, 0), (520, 300, 300, 0), (505, 505, 505, 0)],
    ids=["a stump", "only the label ends", "only the mask ends", "it leaves the picture"],
)
def test_occlusions(stops_at, mask_stops_at, label_stops_at, flags):
    mask = mask_of([straight(length=mask_stops_at - 100)])
    labels = np.uint8(mask * np.where(np.arange(512) < 200, BY_ID["1"].label, BY_ID["2"].label)[:, None])
    labels[label_stops_at + 8 :] = 0
    image, field = attenuation(picture([straight(length=stops_at - 100)])), np.ones((512, 512), bool)
    assert len(find_occlusions(trace_tree(mask), labels, field, image, [], 8, 1)) == flags
    open_later = Matcher(image, attenuation(picture([straight(length=400)])))
    assert find_occlusions(trace_tree(mask), labels, field, image, [open_later], 8, 1) == []
