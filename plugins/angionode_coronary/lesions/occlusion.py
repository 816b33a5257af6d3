"""Possible occlusions: a wide main vessel whose lumen stops inside the picture on every key frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.lesions.lesions import Lesion, to_source
from angionode_coronary.lesions.other_frames import Matcher
from angionode_coronary.segments.syntax import BY_LABEL, CONTINUATION, MAIN
from angionode_coronary.tree.centrelines import Tree

NOTE = "possible occlusion: a wide main vessel stops here on every key frame"
EDGE = 20


def _goes_on(image: Image, point: Image, direction: Image, radius: float) -> bool:
    """Whether any ray onwards from a tip is nearly as dark, against its two sides, as the vessel before it."""

    def darkness(angle: float, distances: Image) -> float:
        heading = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] @ direction
        ray, aside = point + distances[:, None] * radius * heading, 2 * radius * heading[::-1] * (1, -1)
        middle, left, right = (curves.values_at(image, ray + offset).mean() for offset in (0, aside, -aside))
        return float(middle - max(left, right))

    onwards = max(darkness(angle, np.linspace(2.5, 7, 12)) for angle in range(-75, 76, 15))
    return onwards > 0.3 * darkness(180, np.linspace(0.5, 3, 8))


def find_occlusions(
    tree: Tree, labels: Image, field: Image, image: Image, matchers: Sequence[Matcher], catheter: float, scale: float
) -> list[Lesion]:
    """The tips are those of the whole vessel mask, so the end of a label is none."""
    named = {BY_LABEL[int(label)].id for label in np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1}
    inner = cv2.erode(field.view(np.uint8), np.ones((2 * EDGE + 1,) * 2, np.uint8), borderValue=(0,))
    lesions = []
    for point, direction, radius in tree.tips:
        label = int(curves.values_at(labels, (point - 4 * direction)[None])[0])
        segment = BY_LABEL[label] if label else None
        if segment is None or CONTINUATION.get(segment.id, segment.id) in named or radius < 0.45 * catheter:
            continue
        rows, columns = np.nonzero(labels == label)
        upstream = [each for each in MAIN[segment.artery] if each in named and each in segment.parents]
        # With nothing upstream in view, one end is the ostium: the arteries run down the picture from there.
        if (not upstream and point[1] <= rows.mean()) or not curves.values_at(inner, point[None])[0]:
            continue
        centre = to_source(point, scale)
        views = [(image, np.zeros(2)), *((matcher.second, matcher.shift(centre)) for matcher in matchers)]
        if all(
            shift is not None and not _goes_on(view, centre + shift, direction, radius * scale) for view, shift in views
        ):
            mask = np.zeros(labels.shape, bool)
            mask[rows, columns] = np.hypot(columns - point[0], rows - point[1]) < 3 * radius + 4
            lesions.append(Lesion(mask, centre, None, 0, NOTE, occlusion=True))
    return lesions
