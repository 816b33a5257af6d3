"""From vessel probabilities to a mask."""

import cv2
import numpy as np

from angionode_coronary.images import Image

SMALLEST_PIECE = 50


def without_small_pieces(mask: Image, smallest: int = SMALLEST_PIECE) -> Image:
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return mask & (stats[:, cv2.CC_STAT_AREA] >= smallest)[pieces]


def vessel_mask(probability: Image, field: Image) -> Image:
    return without_small_pieces((probability > 0.5) & field)
