"""Bars, a viewer's window and burned-in graphics change neither the key frames nor what the models see."""

import cv2
import numpy as np
import pytest

from angionode.plugin import Run, field_of_view
from angionode_coronary.frames.choose import choose
from angionode_coronary.frames.graphics import find_inks
from angionode_coronary.working import field_window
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


def test_clips_and_wires_are_no_graphics(cines):
    assert not any(find_inks(frames[8::6], field_of_view(frames[10])) for frames in cines)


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
