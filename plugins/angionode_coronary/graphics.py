"""Painting out burned-in text and ECG traces, whose strokes would otherwise move the key frame and count as vessels.

X-rays blur every edge, so graphics are told by their steps from one pixel to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from angionode_coronary.images import WORKING_SIZE, Image

STEP = 0.25
"""A step to both neighbours, two pixels away, of this share of the picture's range is no X-ray shadow."""
FEWEST_PIXELS = 80
"""Of such steps at the ink's level in each frame. One short word has more, and the gaps between vessels fewer."""
ONE_LEVEL = 0.25
"""The least share of those pixels that have the ink's own level. The others are smoothed edges."""
EDGE = 6
"""So many pixels at the edge of the field are left out: many systems draw a thin black line there."""
BRIGHT_COVER, DARK_COVER = 0.5, 0.85
"""How far from its background towards the ink a pixel of a stroke is. Vessels are dark too, so dark ink needs more."""
MOST_COVERED = 0.25
"""Strokes never cover more of a frame than this. Noise on the flat, bright ground of a subtracted run would."""


@dataclass(frozen=True)
class Ink:
    """The grey level that graphics are drawn in, and whether it is brighter than the picture under them."""

    level: float
    bright: bool


def _square(side: int) -> Image:
    return np.ones((side, side), np.uint8)


def _background(frame: Image, bright: bool) -> Image:
    """The frame without any thin bright, or thin dark, stroke."""
    side = 2 * max(round(3 * max(frame.shape) / WORKING_SIZE), 3) + 1
    return cv2.morphologyEx(frame, cv2.MORPH_OPEN if bright else cv2.MORPH_CLOSE, _square(side))


def find_inks(frames: Sequence[Image], field: Image) -> list[Ink]:
    """The inks of the graphics that lie over the field in these frames of one run: none, one or two."""
    inside = cv2.erode(field.view(np.uint8), _square(2 * EDGE + 1), borderValue=(0,)) > 0
    low, high = np.percentile([frame[::4, ::4][field[::4, ::4]] for frame in frames], (1, 98))
    step, inks = STEP * (high - low) + 8, []
    for bright, neighbour in ((True, cv2.erode), (False, cv2.dilate)):
        levels = []
        for frame in frames:
            sharp = (cv2.absdiff(frame, neighbour(frame, _square(3))) > step) & inside
            if sharp.sum() >= FEWEST_PIXELS:
                levels.append(frame[sharp & (cv2.absdiff(frame, _background(frame, bright)) > step)])
        values = np.concatenate(levels or [[]])
        if len(values) >= FEWEST_PIXELS * len(frames):
            level = float(np.percentile(values, 80 if bright else 20))
            # Metal has sharp edges too, but neither it nor the gaps in it have one extreme level.
            extreme = level > 0.8 * high if bright else level < 0.08 * high
            inked = np.abs(values - level) <= 0.02 * high
            if extreme and inked.mean() > ONE_LEVEL and inked.sum() >= FEWEST_PIXELS * len(frames):
                inks.append(Ink(level, bright))
    return inks


def without_graphics(frame: Image, inks: Sequence[Ink]) -> Image:
    """The frame with every stroke in these inks filled in from the pixels round it."""
    if not inks:
        return frame
    covered = np.zeros(frame.shape, bool)
    for ink in inks:
        background = _background(frame, ink.bright)
        full = np.abs(background.astype(np.float32) - ink.level)
        depth, noise = cv2.absdiff(frame, background), 0.02 * ink.level + 4
        core = depth > np.maximum((BRIGHT_COVER if ink.bright else DARK_COVER) * full, 2 * noise)
        # A stroke's smoothed edge goes with it, but no more: each pixel that is filled in loses its own detail.
        covered |= (cv2.dilate(core.view(np.uint8), _square(3)) > 0) & (depth > noise)
    if covered.mean() > MOST_COVERED:
        return frame
    grey, known = frame.astype(np.float32), 1 - covered.astype(np.float32)
    filled = grey.copy()
    for reach in (21, 5):  # the nearer pixels win wherever there are any
        weight = cv2.blur(known, (reach, reach))
        np.divide(cv2.blur(grey * known, (reach, reach)), weight, out=filled, where=covered & (weight > 0.15))
    return filled


def painted_out(frame: Image, field: Image) -> Image:
    """One frame without its graphics, in its own type. If it has none, the very same array is returned."""
    inks = find_inks([frame], field) if field.any() else []
    return without_graphics(frame, inks).round().astype(frame.dtype) if inks else frame
