"""The key image and the QCA sheet, from constructed results."""

import itertools
import re

import numpy as np
import pytest

from angionode.plugin import Calibration
from angionode_coronary.arteries import Artery
from angionode_coronary.demo.views import CAUDAL, CRANIAL, RIGHT
from angionode_coronary.plugin import CoronaryPlugin
from angionode_coronary.render import canvas, closeup, key_image, labels, outlines, style
from angionode_coronary.result import CoronaryResult
from tests.support.results import KEY, NAMES, measured_result, with_lesions


@pytest.fixture
def drawn_text(monkeypatch):
    """Every text that goes onto a picture."""
    texts = []
    for module in (canvas, closeup, labels):
        monkeypatch.setattr(module, "draw_text", lambda picture, text, *rest, **more: texts.append(text))
    return texts


@pytest.mark.parametrize("seed", range(12))
def test_labels_never_cover_each_other_or_a_lesion(seed):
    rng, view = np.random.default_rng(seed), (CRANIAL, CAUDAL, RIGHT)[seed % 3]
    names = " ".join(NAMES[view]).split()
    lesions = [(str(rng.choice(names)), rng.random(), rng.uniform(20, 99)) for _ in range(rng.integers(1, 7))]
    picture, boxes, rings = key_image.draw_frame(with_lesions(view, *lesions))
    assert len(boxes) == len(lesions) + len(names)
    for one, other in itertools.combinations(boxes, 2):
        assert one.right <= other.left or other.right <= one.left or one.bottom <= other.top or other.bottom <= one.top
    for box in boxes:
        assert min(box) >= 0
        assert max(box) <= len(picture)
        assert all(np.hypot(*(np.clip(ring, box[:2], box[2:]) - ring)) > key_image.RING for ring in rings)


@pytest.mark.parametrize(("percent", "at_least", "shown"), [(94.5, False, 94), (94.51, False, 95), (89.9, True, 89)])
def test_the_same_number_everywhere(drawn_text, percent, at_least, shown):
    findings = CoronaryPlugin.render(
        with_lesions(CRANIAL, ("7", 0.5, percent, {"at_least": at_least, "certainty": None}))
    )
    group = findings.observations[1]
    said = " ".join([*drawn_text, *findings.statements, group.notes[0][1]])
    assert re.findall(r"(\d+)%", said) == [str(shown)] * 4
    assert group.measurements[0].value == findings.summary["lesions"][0]["percent_stenosis"] == shown


def test_the_worst_lesion_comes_first(drawn_text):
    lesions = ("6", 0.2, 40), ("9", 0.5, None), ("7", 0.5, 85), ("8", 0.9, None, {"occlusion": True})
    findings = CoronaryPlugin.render(with_lesions(CRANIAL, *lesions))
    assert [each["id"] for each in findings.summary["lesions"]] == ["L4", "L3", "L1", "L2"]
    labelled = [text for text in drawn_text if text.startswith("Lesion")][:4]
    assert labelled == ["Lesion 1: occlusion?", "Lesion 2: 85%", "Lesion 3: 40%", "Lesion 4: not measured"]


def test_each_artery_is_outlined_whole_in_its_own_colour():
    result = with_lesions(CAUDAL, unnamed=("6", "7", "8"))
    walls = list(outlines.artery_walls(result))
    for artery in (Artery.LAD, Artery.CIRCUMFLEX, Artery.MARGINAL):
        wall, lumen = np.vstack([line for own, line in walls if own is artery]), np.argwhere(result.arteries == artery)
        assert max(np.hypot(*(wall - pixel[::-1]).T).min() for pixel in lumen[::20]) < 14
    assert "LAD" in [text for text, *_ in outlines.names(result, 20)]
    assert len(set(style.ARTERY_COLOURS.values())) == len(Artery)


def test_nothing_is_drawn_inside_a_lesions_ring():
    picture, _, (ring,) = key_image.draw_frame(measured_result())
    x, y = np.rint(ring).astype(int)
    assert not np.ptp(picture[y - 20 : y + 20, x - 20 : x + 20], axis=2).any()


def test_a_picture_between_bars_fills_the_key_image():
    result, bars = with_lesions(RIGHT), ((200, 200), (540, 540))
    masks = {name: np.pad(getattr(result, name), bars) for name in ("vessels", "arteries", "segments")}
    padded = result.model_copy(update=masks | {"pictures": {KEY: np.pad(result.pictures[KEY], bars)}})
    assert key_image.draw_frame(padded)[1] == key_image.draw_frame(result)[1]


def test_a_saved_result_draws_the_same():
    result = measured_result()
    again = CoronaryResult.model_validate_json(result.model_dump_json())
    assert np.array_equal(CoronaryPlugin.render(again).picture, CoronaryPlugin.render(result).picture)


def test_the_sheets_table_agrees_with_the_figures():
    result = measured_result().model_copy(update={"calibration": Calibration((0.24, 0.24), "given")})
    sheet, (lesion,) = CoronaryPlugin.sheet(result, "L1"), CoronaryPlugin.render(result).summary["lesions"]
    rows = [dict(zip(sheet.table[0], row, strict=True)) for row in sheet.table[1:]]
    (narrowest,) = [row for row in rows if row["part"] == "narrowest"]
    assert [narrowest[key] for key in ("diameter_mm", "reference_mm", "frame")] == pytest.approx(
        [lesion[key] for key in ("mld_mm", "reference_mm", "frame")], abs=0.01
    )
    assert (narrowest["x"], narrowest["y"]) == pytest.approx((lesion["x"], lesion["y"]), abs=0.51)
    inside = [row["distance_mm"] for row in rows if row["part"] == "lesion"]
    assert inside[-1] - inside[0] == pytest.approx(lesion["length_mm"], abs=0.02)
    for half in (sheet.picture[:, :600], sheet.picture[170:, 600:]):
        for colour in (style.EDGE, style.REFERENCE):
            assert (np.abs(half.astype(int) - colour).max(axis=2) < 40).sum() > 100
    assert CoronaryPlugin.sheet(result, "L9") is None
