"""Millimetres from the catheter, a known distance or a setting."""

import json
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest

from angionode.plugin import Calibration, Run
from angionode_coronary.calibration.scale import by_options
from angionode_coronary.demo.views import CRANIAL, MM_PER_PIXEL, RIGHT
from angionode_coronary.options import Options
from angionode_coronary.plugin import CoronaryPlugin
from tests.support.catheters import empty_frames, simulated_catheter
from tests.support.network import ANGIONODE
from tests.support.results import KEY, clean_result, drawn_run, measured_result

SIX_FRENCH = Options(catheter="6F")


@pytest.mark.parametrize("seed", range(4))
def test_a_simulated_catheter_gives_the_scale_and_none_gives_none(datasets, seed):
    background = empty_frames(datasets)[7 * seed]
    run, result, width = simulated_catheter(background, np.random.default_rng(seed))
    assert by_options(result, run, SIX_FRENCH).mm_per_pixel == pytest.approx(2 / width, rel=0.05)
    run, result, _ = simulated_catheter(background, np.random.default_rng(seed), shown=False)
    findings = CoronaryPlugin.render(by_options(result, run, SIX_FRENCH))
    assert findings.calibration is None
    assert "No clean stretch of catheter" in findings.observations[0].notes[-1][1]


def test_the_scale_follows_an_enlargement():
    run, result = drawn_run(RIGHT), clean_result(RIGHT)
    large = Run([cv2.resize(frame, (1024, 1024)) for frame in run.frames], (1024, 1024))
    doubled = {"vessels": result.vessels.repeat(2, 0).repeat(2, 1), "ostium": tuple(np.multiply(result.ostium, 2))}
    scale = by_options(result.model_copy(update=doubled), large, SIX_FRENCH).mm_per_pixel
    assert 2 * scale == pytest.approx(MM_PER_PIXEL, rel=0.04)


def test_the_header_wins_over_a_setting_and_the_reader_over_both():
    run, result = drawn_run(CRANIAL), measured_result()
    assert by_options(result, run, Options(mm_per_pixel=0.3)).calibration == Calibration((0.3, 0.3), "given")
    wide = replace(run, stored_shape=(512, 1024))
    assert by_options(result, wide, Options(mm_per_pixel=0.15)).mm_per_pixel == pytest.approx(0.3)
    stated = result.model_copy(update={"calibration": Calibration((0.2, 0.2), "isocenter")})
    for options in (SIX_FRENCH, Options(mm_per_pixel=0.3)):
        assert by_options(stated, run, options).calibration == stated.calibration
    calibrated, said = CoronaryPlugin.revise(stated, run, {"kind": "catheter", "french": 6})
    assert (calibrated.calibration.method, calibrated.mm_per_pixel) == ("catheter", pytest.approx(0.24, rel=0.04))
    assert "from the catheter (6F" in said
    (lesion,) = CoronaryPlugin.render(calibrated).summary["lesions"]
    assert lesion["reference_mm"] == pytest.approx(lesion["reference_px"] * calibrated.mm_per_pixel, abs=0.01)


def test_the_flag_wins_over_the_settings_file(tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), drawn_run(RIGHT).frames[KEY])
    (tmp_path / "settings.toml").write_text("[options.coronary]\ngate = false\nmm_per_pixel = 0.5\n")
    flags = "--out=.", "--config=settings.toml", "--catheter=6F"
    subprocess.run([*ANGIONODE, "analyze", "still.png", *flags], cwd=tmp_path, check=True)
    found = json.loads((tmp_path / "still" / "result.json").read_text())["calibration"]
    assert found == {"method": "catheter", "mm_per_pixel": pytest.approx([MM_PER_PIXEL] * 2, rel=0.05)}


def test_the_catheters_mark_and_a_distance_can_be_moved():
    run, points = drawn_run(RIGHT), [[315, 20], [303, 80]]
    result, _ = CoronaryPlugin.revise(
        clean_result(RIGHT), run, {"kind": "catheter", "french": 5, "frame": KEY + 1, "points": points}
    )
    assert result.mm_per_pixel == pytest.approx(0.2, rel=0.04)
    handle = CoronaryPlugin.review(result).scale.handles[1]
    moved, _ = CoronaryPlugin.revise(result, run, {**handle.correction, "to": [309, 58]})
    assert (moved.ruler.points[-1, 1], moved.mm_per_pixel) == (pytest.approx(56, abs=3), pytest.approx(0.2, rel=0.04))

    result, _ = CoronaryPlugin.revise(
        result, run, {"kind": "distance", "mm": 20, "frame": 3, "points": [[0, 9], [80, 9]]}
    )
    assert (result.calibration, sorted(result.pictures)) == (Calibration((0.25, 0.25), "distance"), [2, KEY])
    moved, _ = CoronaryPlugin.revise(result, run, {"kind": "move ruler", "end": 0, "to": [30, 9]})
    assert (moved.mm_per_pixel, moved.ruler.points.tolist()) == (0.4, [[30, 9], [80, 9]])
