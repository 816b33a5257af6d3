import json
import subprocess

import cv2
import numpy as np
import pytest

from angionode.plugin import Calibration, InputError, Run
from angionode_coronary.measure import measure_run
from angionode_coronary.research.evaluation.tubes import MM_PER_PIXEL, narrowed_tube
from tests.coronary.tubes import picture, straight
from tests.support.files import save, xa
from tests.support.network import ANGIONODE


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
