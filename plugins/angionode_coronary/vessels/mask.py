"""From vessel probabilities to a mask."""

import cv2
import numpy as np

from angionode_coronary.images import Image
from angionode_coronary.parameters import VESSELS


def without_small_pieces(mask: Image, smallest: int = VESSELS.smallest_piece) -> Image:
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return mask & np.take(stats[:, cv2.CC_STAT_AREA] >= smallest, np.asarray(pieces, int))


def vessel_mask(probability: Image, field: Image) -> Image:
    return without_small_pieces((probability > 0.5) & field)


def otsu_threshold(probability: Image) -> float:
    """The paper's threshold, kept for comparison. It always finds two classes, even in a frame with no vessel."""
    levels = np.rint(probability * 255).astype(np.uint8)
    return (cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] + 0.5) / 255
