"""From vessel probabilities to a mask."""

from collections.abc import Callable

import cv2
import numpy as np

from angionode_coronary.images import Image, Mask, Plane
from angionode_coronary.parameters import VESSELS


def pieces_where(mask: Mask, holds: Callable[[Plane, Plane], Mask], values: Plane | None = None) -> Mask:
    """The connected pieces of a mask for which something holds.

    `holds` gets each piece's area and its sum of `values`, a number for each pixel, and says which pieces stay.
    """
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    pixels, kept = np.flatnonzero(mask), np.zeros(mask.shape, bool)
    owners = pieces.ravel()[pixels].astype(int) - 1
    areas = np.bincount(owners, minlength=count - 1)
    sums = areas if values is None else np.bincount(owners, values.ravel()[pixels], count - 1)
    kept.flat[pixels] = holds(areas, sums)[owners]
    return kept


def without_small_pieces(mask: Mask, smallest: int = VESSELS.smallest_piece) -> Mask:
    """The mask without its connected pieces of fewer pixels than `smallest`."""
    return pieces_where(mask, lambda areas, _: areas >= smallest)


def vessel_mask(probability: Image, field: Image) -> Image:
    return without_small_pieces((probability > 0.5) & field)


def otsu_threshold(probability: Image) -> float:
    """The paper's threshold, kept for comparison. It always finds two classes, even in a frame with no vessel."""
    levels = np.rint(probability * 255).astype(np.uint8)
    return (cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] + 0.5) / 255
