"""Finding the exposed part of a frame from its pixels."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SIZE = 256
DETECTOR_SHAPE = (512, 512)
"""A frame of this size is what a detector gave, and no screen or padded video."""


def _viewport(frame: NDArray[Any]) -> tuple[slice, slice]:
    """The rows and columns of the X-ray picture within bars or a viewer's window; all of them if there are none.

    X-rays are noisy everywhere, whereas a screen is flat but for thin lines, text and small pictures.
    """
    whole = slice(0, frame.shape[0]), slice(0, frame.shape[1])
    if frame.shape == DETECTOR_SHAPE:
        return whole
    grey = frame if frame.dtype in (np.uint8, np.uint16) else frame.astype(np.float32)
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    _, patches = cv2.connectedComponents(flat.view(np.uint8), connectivity=4)
    screen = np.bincount(patches.ravel()) > 0.004 * frame.size  # compression leaves small flat patches in a picture
    screen[0] = False
    if not screen.any():
        return whole
    thinnest = np.ones((min(frame.shape) // 24 | 1,) * 2, np.uint8)
    solid = cv2.morphologyEx((~screen).view(np.uint8)[patches], cv2.MORPH_OPEN, thinnest)
    outlines = sorted(cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    areas = [0, 0, *map(cv2.contourArea, outlines)]
    if areas[-1] < 0.03 * frame.size or areas[-2] > 0.35 * areas[-1]:
        return whole
    left, top, width, height = cv2.boundingRect(outlines[-1])
    if areas[-1] < 0.6 * width * height or width * height > 0.9 * frame.size:
        return whole
    part = grey[top : top + height, left : left + width]
    rows, columns = _without_flat_lines(part), _without_flat_lines(part.T)
    return slice(top + rows.start, top + rows.stop), slice(left + columns.start, left + columns.stop)


def _without_flat_lines(part: NDArray[Any]) -> slice:
    """The rows from the first to the last that cross the picture, and not only compression's ringing or a caption."""
    low, high = np.percentile(part[:, :: max(part.shape[1] // 128, 1)], (10, 90), axis=1)
    crossing = np.flatnonzero(high - low >= 0.15 * np.median(high - low))
    return slice(crossing[0], crossing[-1] + 1)


def _inside_border(frame: NDArray[Any]) -> NDArray[np.bool_]:
    """All but the border: what is flat, nearly the darkest or brightest, and touches the frame's edge.

    Every real field is convex, so dark anatomy or burnt-out lung that reaches the edge is mostly won back.
    """
    small = cv2.resize(frame.astype(np.float32), (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    low, middle, high = np.percentile(small, (0.2, 65, 99.8))
    spread = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    dark = small < low + 0.12 * (middle - low)
    blank = (small >= high) & (spread == 0)
    rim = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    flat_rim = (np.abs(small - np.median(rim)) < 0.004 * (high - low)) & (spread < 0.004 * (high - low))
    if flat_rim[[0, -1]].mean() + flat_rim[:, [0, -1]].mean() < 0.9 or flat_rim.mean() > 0.6:
        flat_rim[:] = False  # a mask painted in grey covers most of the rim; a subtracted background is no border
    _, parts = cv2.connectedComponents(np.pad(dark | blank | flat_rim, 1, constant_values=True).astype(np.uint8))
    inside = cv2.morphologyEx((parts != parts[0, 0])[1:-1, 1:-1].astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7)))
    outlines, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    field = np.ones(frame.shape, bool)
    large = [outline for outline in outlines if cv2.contourArea(outline) > 0.02 * SIZE * SIZE]
    if large:
        hull = cv2.fillConvexPoly(np.zeros((SIZE, SIZE), np.uint8), cv2.convexHull(np.vstack(large)), 255)
        if hull.mean() > 0.2 * 255:
            field = cv2.resize(cv2.erode(hull, np.ones((3, 3), np.uint8)), frame.shape[::-1]) > 127
    return field


def field_of_view(frame: NDArray[Any], shutter: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
    """Find the pixels of a grey frame that show the patient.

    Args:
        frame: (rows, columns), of any depth.
        shutter: The pixels that the header's shutters leave open, if it names any.

    Returns:
        A boolean mask of the frame's shape that leaves out bars, a viewer's window and the collimator's border.
    """
    field, viewport = np.zeros(frame.shape, bool), _viewport(frame)
    field[viewport] = _inside_border(frame[viewport])
    return field if shutter is None else field & shutter
