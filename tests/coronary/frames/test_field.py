"""Bars, a viewer's window and burned-in graphics change neither the key frames nor what the models see."""

import cv2
import numpy as np
import pytest

from angionode.plugin import Run, field_of_view
from angionode_coronary.frames.choose import choose
from angionode_coronary.graphics import find_inks
from angionode_coronary.working import field_window, working_frame
from tests.support.files import in_a_viewer, real_cine, with_graphics


def key_frames(frames):
    return choose(Run(frames, frames.shape[1:], 7.5)).frames


@pytest.fixture(scope="module")
def cines(datasets):
    return [real_cine(datasets, folder.name) for folder in sorted((datasets / "cines").glob("p*"))]


@pytest.mark.parametrize("ink", [255, 0])
def test_text_and_a_moving_trace_seldom_move_the_key_frame(cines, ink):
    """Some runs have two frames that score all but alike, so that even noise of one grey level decides."""
    kept = [key_frames(with_graphics(frames, ink))[0] == key_frames(frames)[0] for frames in cines]
    assert np.mean(kept) >= 0.85


@pytest.mark.parametrize("ink", [255, 0])
def test_the_models_see_no_graphics(cines, ink):
    for frames in cines[::4]:
        clean, painted = (working_frame(each) for each in (frames[15], with_graphics(frames[15:16], ink)[0]))
        both = clean.field & painted.field
        assert np.mean(cv2.absdiff(clean.image, painted.image)[both] > 30) < 0.0005
        assert both.sum() > 0.97 * clean.field.sum()


def test_clips_and_wires_are_no_graphics(cines):
    assert not any(find_inks(frames[8::6], field_of_view(frames[10])) for frames in cines)


def test_a_line_at_the_edge_and_gaps_between_vessels_are_no_graphics(datasets):
    for name in ("arcade/stenosis/train/images/132.jpg", "ica-nj/train/images/nj_55_LCA_LAO.jpg"):
        frame = cv2.imread(str(datasets / name), cv2.IMREAD_GRAYSCALE)
        assert find_inks([frame], field_of_view(frame)) == []


def test_bars_change_no_key_frame(cines):
    for frames in cines[::4]:
        assert key_frames(np.pad(frames, ((0, 0), (0, 0), (199, 199)))) == key_frames(frames)


@pytest.mark.parametrize("background", [0, 128])
@pytest.mark.parametrize("compressed", [False, True])
def test_the_picture_is_found_in_a_viewer(cines, background, compressed):
    for frames in cines[::4]:
        screen = in_a_viewer(frames[15], background)
        if compressed:
            screen = cv2.imdecode(cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], 0)
        rows, columns = field_window(field_of_view(screen))
        assert (rows.start, rows.stop, columns.start, columns.stop) == pytest.approx((100, 860, 520, 1280), abs=45)
