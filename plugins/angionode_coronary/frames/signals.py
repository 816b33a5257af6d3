"""Cheap measures of each frame, taken at 128 pixels in one pass that holds a few frames at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from angionode.plugin import Run, field_of_view, sample_indices
from angionode_coronary.graphics import find_inks, without_graphics
from angionode_coronary.images import Image
from angionode_coronary.working import field_window

SIZE = 128
THUMBNAIL = 24
RIM = 6
_VESSEL_WIDTH = np.ones((7, 7), np.uint8)


@dataclass(frozen=True)
class Signals:
    """One value for each frame.

    contrast: the amount of thin dark structure; 0 for a frame that is blank or wrongly exposed.
    motion: how much of that structure moves to and from the neighbouring frames.
    sharpness: the share of it that is in fine detail.
    cut_off: the share of the densest structure that lies at the rim of the field.
    height: how far up the picture the densest structure lies, as a share of the picture.
    thumbnails: that structure at 24 pixels, from which the length of a heartbeat is found.
    """

    contrast: Image
    motion: Image
    sharpness: Image
    cut_off: Image
    height: Image
    thumbnails: Image


def _shrink(frame: Image) -> Image:
    return cv2.resize(frame.astype(np.float32), (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def _sample_levels(samples: Sequence[Image]) -> tuple[float, float]:
    """The offset that makes the logarithm blind to gain and bit depth, and the run's usual spread of grey."""
    dark, bright = np.percentile(max(samples, key=np.std), (1, 99))
    return float(0.5 * (bright - dark) - dark + 1e-3), float(bright - dark + 1e-3)


def _sum(image: Image) -> float:
    return float(cv2.sumElems(image)[0])


def _one_frame(small: Image, field: Image, rim: Image, offset: float, span: float) -> tuple[tuple[float, ...], Image]:
    """Contrast, sharpness, cut-off, height, mean grey and its spread; and the smoothed picture of the contrast."""
    level, spread = (float(value[0, 0]) for value in cv2.meanStdDev(small, mask=field))
    grey = cv2.log(np.maximum(small + offset, 0.1 * span))
    dark = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, _VESSEL_WIDTH) * field
    # Noise is not contrast, and it is strongest in the underexposed first frames.
    sample = dark[::3, ::3][field[::3, ::3] > 0]
    amount = np.maximum(dark - 2 * np.partition(sample, len(sample) // 2)[len(sample) // 2], 0)
    dense = amount * amount
    weight, total = _sum(dense) + 1e-9, _sum(amount) + 1e-9
    fine = cv2.norm(amount, cv2.blur(amount, (3, 3)), cv2.NORM_L1) / total
    height = -(dense.sum(1) @ np.arange(SIZE)) / weight / SIZE
    row = (total * weight) ** 0.5, fine, _sum(dense * rim) / weight, height, level, spread
    return row, cv2.GaussianBlur(amount, (0, 0), 1.5)


def _signals(measured: Iterable[tuple[tuple[float, ...], Image]], span: float) -> Signals:
    rows, thumbnails, steps = [], [], []
    previous = None
    for row, smooth in measured:
        rows.append(row)
        thumbnails.append(cv2.resize(smooth, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA).ravel())
        if previous is not None:
            steps.append(cv2.norm(smooth, previous, cv2.NORM_L1) / (_sum(smooth) + _sum(previous) + 1e-9))
        previous = smooth
    contrast, sharpness, cut_off, height, level, spread = np.array(rows).T
    usable = spread > 0.02 * span
    if usable.any():
        usable &= np.abs(level - np.median(level[usable])) < 0.6 * span
    step = np.pad(steps or [0.0], 1, "edge")[: len(rows) + 1]
    return Signals(contrast * usable, (step[:-1] + step[1:]) / 2, sharpness, cut_off, height, np.array(thumbnails))


def measurer(run: Run) -> Callable[[Sequence[int]], Signals]:
    """A function from frame indices to their signals. Motion means something only if the frames follow each other."""
    samples = [run.frames[index] for index in sample_indices(len(run.frames))]
    inks = find_inks(samples, run.field)
    samples = [without_graphics(sample, inks) for sample in samples]
    exposed = field_of_view(np.max(samples, axis=0), run.shutter) if inks else run.field
    window = field_window(exposed)
    field = cv2.erode((_shrink(exposed[window]) > 0.99).astype(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))
    if field.sum() < 100:
        field[:] = 1
    rim = field - cv2.erode(field, np.ones((2 * RIM + 1,) * 2, np.uint8), borderValue=(0,))
    offset, span = _sample_levels([_shrink(sample[window])[field > 0] for sample in samples])

    def measure(frame: Image) -> tuple[tuple[float, ...], Image]:
        return _one_frame(_shrink(without_graphics(frame[window], inks)), field, rim, offset, span)

    return lambda indices: _signals(run.map(measure, indices), span)
