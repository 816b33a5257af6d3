"""Finding the exposed part of a frame from its pixels."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SIZE = 256


def field_of_view(frame: NDArray[Any], shutter: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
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
    return field if shutter is None else field & shutter
