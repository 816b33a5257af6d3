"""Simulated vessels of known size."""

import cv2
import numpy as np

from angionode_coronary.research.evaluation.tubes import Tube, radiograph

BACKGROUND = np.tile(np.linspace(130, 190, 512), (512, 1))


def picture(joined, crossing=(), seed=0):
    return radiograph(BACKGROUND, joined, crossing, np.random.default_rng(seed))


def mask_of(tubes):
    mask = np.zeros((512, 512), np.uint8)
    for tube in tubes:
        for point, radius in zip(tube.points, tube.radii, strict=True):
            cv2.circle(mask, np.rint(16 * point).astype(int), round(16 * radius), 1, -1, shift=4)
    return mask > 0


def straight(percent=0.0, length=300, radius=7.0, row=250):
    """Down the picture from (256, 100), narrowest at this row."""
    rows = np.arange(length) + 100.0
    radii = radius * (1 - percent / 100 * np.exp(-(((rows - row) / 14) ** 2)))
    return Tube(np.column_stack([256 + 0 * rows, rows]), radii)
