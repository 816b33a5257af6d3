"""Where the tree begins."""

import cv2
import numpy as np

from angionode_coronary.images import Mask, Plane, Points, resize


def find_ostium(lumen: Mask, catheter_tip: Plane, proximal: Plane) -> Points:
    """The (x, y) at which the artery begins, in pixels of the mask `lumen`, which must not be empty.

    Args:
        catheter_tip: The lesion detector's probability that an artery begins at a catheter's tip. It may be coarse.
        proximal: From 0 to 1, how near the ostium the anatomy network takes a vessel to be. It may be coarse too.
            Where no tip is in view, the tree starts at the outer end of its most proximal stretch.
    """
    shape = catheter_tip.shape
    vessel = resize(lumen.astype(np.float32), shape)
    nearness = cv2.dilate(resize(proximal, shape) * (vessel > 0.5), np.ones((5, 5), np.uint8))
    rows, columns = np.indices(shape)
    down, across = (axis - np.average(axis, weights=vessel) for axis in (rows, columns))
    away = np.hypot(down, across) / shape[0]
    score = (
        (catheter_tip + 0.02 * away) * (nearness + 0.03) ** 2 * (cv2.dilate(vessel, np.ones((5, 5), np.uint8)) > 0.5)
    )
    return (np.array(np.unravel_index(score.argmax(), shape))[::-1] + 0.5) * len(lumen) / shape[0] - 0.5
