"""Finding the same place of an artery on another frame, by the look of the vessels round it."""

import cv2
import numpy as np

from angionode.plugin import Run
from angionode_coronary.images import Image
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.qca.two_point import working_scale

CELL = 2
"""Frames are compared on cells of this many working pixels. The sizes below are in cells."""
WHOLE, PART = (26, 45), (12, 7)
"""The half-width of the patch and the reach of the search: for all points together, then for each alone."""
LEAST_LIKENESS, MARGIN = 0.55, sum(WHOLE) + sum(PART)


def _vessels(run: Run, index: int, cell: float) -> Image:
    image = attenuation(run.frames[index], run.logarithmic)
    small = cv2.GaussianBlur(cv2.resize(image, None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA), (0, 0), 1)
    return np.pad(cv2.morphologyEx(small, cv2.MORPH_TOPHAT, np.ones((13, 13), np.uint8)), MARGIN)


def _match(source: Image, target: Image, place: Image, guess: Image, half: int, reach: int) -> tuple[Image, float]:
    """The shift from `place` in `source` to the likest patch of `target` near `guess`, and their correlation."""
    (x, y), (u, v) = np.rint([place, guess]).astype(int)
    patch = source[y - half : y + half + 1, x - half : x + half + 1]
    area = target[v - half - reach : v + half + reach + 1, u - half - reach : u + half + reach + 1]
    _, likeness, _, corner = cv2.minMaxLoc(cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED))
    return np.add(corner, (u - x - reach, v - y - reach)), likeness


def follow(run: Run, points: Image, source: int, target: int) -> Image | None:
    """Where (n, 2) neighbouring points of frame `source` lie on frame `target`; None if nothing there looks alike."""
    if source == target:
        return points
    cell, last = CELL * working_scale(run), np.subtract(run.shape[::-1], 1)
    ours, theirs = _vessels(run, source, cell), _vessels(run, target, cell)
    places = np.clip(points, 0, last) / cell + MARGIN
    shift, likeness = _match(ours, theirs, places.mean(axis=0), places.mean(axis=0), *WHOLE)
    if likeness < LEAST_LIKENESS:
        return None
    shifts = np.array([_match(ours, theirs, place, place + shift, *PART)[0] for place in places])
    return np.clip(points + shifts * cell, 0, last)
