"""The ostium's place in a labelled picture."""

import cv2
import numpy as np
from skimage.graph import MCP_Geometric

from angionode_coronary.images import Image, Points


def labelled_ostium(labels: Image, first_labels: tuple[int, ...]) -> Points | None:
    """The (x, y) of the first segment's free end; None if there is no first segment or it touches no other.

    `first_labels` are the labels of the segments that begin at an ostium.
    """
    first = np.isin(labels, first_labels)
    joint = first & (cv2.dilate(((labels > 0) & ~first).view(np.uint8), np.ones((7, 7), np.uint8)) > 0)
    if not joint.any():
        return None
    left, top, width, height = cv2.boundingRect(first.view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    distances = MCP_Geometric(np.where(first[box], 1.0, -1.0)).find_costs(np.argwhere(joint[box]))[0]
    distances[~np.isfinite(distances)] = -1
    return np.argwhere(distances > max(distances.max() - 7, 0) - 1e-6).mean(0)[::-1] + np.array([left, top])
