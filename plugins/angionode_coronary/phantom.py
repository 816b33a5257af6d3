"""A drawn injection into a beating right coronary artery, for the demo and for tests."""

from functools import cache

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline

from angionode_coronary import curves
from angionode_coronary.images import WORKING_SIZE, Image, wide_blur

BEAT = 12
STAGES = (0, 0.35, 0.7, 1.01)
# Points along each branch, its width at both ends, and when contrast reaches both ends, as shares of the filling time.
BRANCHES = (
    (((262, 128), (205, 112), (150, 150), (122, 230), (128, 320), (175, 385), (255, 392), (320, 362)), 15, 10, 0, 0.7),
    (((320, 362), (365, 380), (410, 402), (462, 410)), 8, 4, 0.7, 1),
    (((320, 362), (345, 318), (390, 305), (445, 322)), 8, 4, 0.7, 1),
    (((123, 240), (165, 255), (200, 295), (250, 310)), 6, 3, 0.3, 0.7),
    (((126, 310), (95, 345), (100, 400), (135, 450)), 6, 3, 0.4, 0.8),
    (((135, 185), (175, 190), (215, 215), (262, 222)), 5, 3, 0.2, 0.6),
    (((190, 117), (180, 85), (195, 58), (225, 45)), 5, 3, 0.1, 0.4),
)
NARROWEST = (122, 262)


def _thickness(reach: float) -> Image:
    """Path length through contrast, in pixels, once it has flowed this far."""
    depth = np.zeros((WORKING_SIZE, WORKING_SIZE), np.float32)
    y, x = np.mgrid[-11:12, -11:12]
    rng = np.random.default_rng(0)
    for points, first_width, last_width, start, end in BRANCHES:
        along = np.linspace(0, 1, 60 * len(points))
        path = make_interp_spline(np.linspace(0, 1, len(points)), points)(along)
        # Perfectly even tubes look like catheters, to the vessel network too.
        path += 14 * curves.smooth(rng.standard_normal(path.shape), 9) * np.minimum(8 * along, 1)[:, None]
        narrowest = path[np.hypot(*(path - NARROWEST).T).argmin()]
        narrowing = 1 - 0.6 * np.exp(-(np.hypot(*(path - narrowest).T) ** 2) / 300) * (start == 0)
        radii = np.interp(along, (0, 1), (first_width, last_width)) * narrowing / 2
        radii *= 1 + 0.2 * curves.smooth(rng.standard_normal(len(path)), 5)
        reached = start + along * (end - start) < reach
        for (column, row), radius in zip(path[reached], radii[reached], strict=True):
            window = depth[int(row) - 11 : int(row) + 12, int(column) - 11 : int(column) + 12]
            chord = 2 * np.sqrt(np.maximum(radius**2 - (x - column % 1) ** 2 - (y - row % 1) ** 2, 0))
            np.maximum(window, chord, out=window)
    return cv2.GaussianBlur(depth, (0, 0), 0.8)


def injection(count: int = 48, seed: int = 0) -> Image:
    """8-bit frames: empty for the first sixth, filled from two fifths to four fifths, then washing out."""
    rng = np.random.default_rng(seed)
    shape = (WORKING_SIZE, WORKING_SIZE)
    chest = 130 + 1000 * wide_blur(rng.standard_normal(shape, np.float32), 40)
    chest += 100 * wide_blur(rng.standard_normal(shape, np.float32), 10) - 30 * np.tanh(np.arange(-380, 132) / 40)
    stage = cache(_thickness)
    frames = []
    for index in range(count):
        time, squeeze = index / count, np.sin(np.pi * index / BEAT) ** 2
        depth = stage(STAGES[int(np.interp(time, (0.1, 0.4), (0, 3)))]) * np.interp(time, (0.8, 1), (1, 0.3))
        beat = cv2.getRotationMatrix2D((330, 420), 3 * squeeze, 1 - 0.05 * squeeze)
        frame = chest * np.exp(-0.028 * cv2.warpAffine(depth, beat, shape)) + 3 * rng.standard_normal(shape, np.float32)
        frames.append(np.clip(frame, 0, 255).astype(np.uint8))
    return np.stack(frames)
