import shutil

import numpy as np
import pytest
import torch

import angionode_coronary.research.training.yolo  # noqa: F401  turns Ultralytics' analytics off
from angionode.plugin import Network
from angionode_coronary.models import Models
from angionode_coronary.phantom import injection
from angionode_coronary.segments import enhance, yolo
from angionode_coronary.segments.syntax import BY_ID


@pytest.fixture(scope="module")
def frame():
    return injection(10)[5]


def test_masks_are_decoded_as_ultralytics_does(frame):
    from ultralytics.utils import nms, ops

    detections, prototypes = Network(Models().path("yolo"))(yolo.yolo_input(frame)[None, None])
    ours = yolo.decode(detections[0], prototypes[0], (yolo.SIZE, yolo.SIZE), confidence=0.01)
    rows = nms.non_max_suppression(torch.tensor(detections), 0.01, yolo.OVERLAP, nc=26, max_det=yolo.MOST)[0]
    masks = ops.process_mask(torch.tensor(prototypes[0]), rows[:, 6:], rows[:, :4], (yolo.SIZE,) * 2, upsample=True)
    assert len(ours) == len(rows) > 3
    assert masks.any()
    for candidate, row, mask in zip(ours, rows, masks, strict=True):
        assert (candidate.label, candidate.confidence) == (row[5] + 1, pytest.approx(float(row[4])))
        assert np.array_equal(candidate.mask, mask.numpy() > 0)


def test_all_seven_enhancements_keep_the_vessel_dark(frame):
    pictures = enhance.enhance(frame)
    assert list(pictures) == ["original", *enhance.ENHANCEMENTS]
    for name, picture in pictures.items():
        assert picture[318:323, 127:130].mean() < picture[318:323, 150:200].mean() - 10, name
    assert (pictures["normalised"].mean(), pictures["normalised"].var()) == pytest.approx((128, 100), abs=1)


def test_the_homomorphic_filter_removes_uneven_light():
    light = np.tile(120 + 60 * np.cos(np.linspace(0, 2 * np.pi, 512, dtype=np.float32)), (512, 1))
    assert np.ptp(enhance.homomorphic(light)) < 0.01


def test_the_guided_filter_smooths_noise_and_keeps_an_edge():
    step = np.float32(np.where(np.arange(128) < 64, 50, 200) + np.random.default_rng(0).normal(0, 5, (128, 128)))
    result = enhance.guided(step)
    assert result[:, :40].std() < 1
    assert (result[:, 65] - result[:, 62]).mean() > 100


def test_the_filter_bank_passes_fine_lines_and_stops_the_background():
    for cycles, gain in ((4, 1), (64, 2)):
        wave = np.tile(np.cos(np.arange(512, dtype=np.float32) * 2 * np.pi * cycles / 512), (512, 1))
        assert enhance.directional(wave).max() == pytest.approx(gain, abs=0.02)


def bar(name, confidence=0.9):
    mask = np.zeros((512, 512), bool)
    mask[100:116, 100:300] = True
    return yolo.Candidate(BY_ID[name].label, confidence, mask)


def test_fusion_drops_rare_classes_and_erodes_with_the_scale():
    assert len(yolo.fuse_candidates([[bar("16a")]], 8).pixels) == 0
    small, large = (len(yolo.fuse_candidates([[bar("1")]] * 7, width).pixels) for width in (8, 16))
    assert 16 * 200 >= small > large
    assert yolo.fuse_candidates([[bar("1")], []], 8).presence[1] == pytest.approx(0.45)


def test_separate_models_are_loaded_from_a_users_folder(tmp_path, caplog):
    shutil.copy(Models().path("yolo"), tmp_path / "yolo-guided.onnx")
    with caplog.at_level("INFO"):
        yolo.YoloAngio(Models(tmp_path))
    assert [message.split()[0] for message in caplog.messages] == ["yolo.onnx", "yolo-guided.onnx"]
