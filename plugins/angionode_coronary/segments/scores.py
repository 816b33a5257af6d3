"""What a detector believes about a frame's names, in the one form that fusion and the logic tree work on."""

from dataclasses import dataclass, replace

import numpy as np

from angionode_coronary.images import WORKING_SIZE, Image, Plane
from angionode_coronary.parameters import Numbering
from angionode_coronary.segments.syntax import CLASSES, Side

SHAPE = (WORKING_SIZE, WORKING_SIZE)


@dataclass(frozen=True, eq=False)
class SegmentScores:
    """A detector's beliefs, each from 0 to 1.

    Attributes:
        pixels: Flat indices of the working pixels that may belong to a segment, ascending.
        labels: (pixel, label), summing to 1 for each pixel. Column 0 is for no SYNTAX number.
        arteries: (pixel, artery), likewise. Column 0 is `Artery` 1.
        presence: For each label, that the view shows its segment well.
        left: That the tree is the left one.
    """

    pixels: Plane
    labels: Plane
    arteries: Plane
    presence: Plane
    left: float

    @property
    def side(self) -> Side:
        return "left" if self.left >= 0.5 else "right"


def fuse(first: SegmentScores, second: SegmentScores, weight: float) -> SegmentScores:
    """The first, with the second's SYNTAX beliefs mixed in at this `weight`."""
    other = np.zeros_like(first.labels)
    other[:, 0] = 1
    _, here, there = np.intersect1d(first.pixels, second.pixels, assume_unique=True, return_indices=True)
    other[here] = second.labels[there]
    labels, presence = (
        (1 - weight) * a + weight * b for a, b in ((first.labels, other), (first.presence, second.presence))
    )
    return replace(first, labels=labels, presence=presence)


def without_logic(scores: SegmentScores, rules: Numbering) -> Image:
    """Each pixel's likeliest label that meets the rules, with no regard to the tree. For comparison only."""
    allowed = scores.presence >= rules.presence
    allowed[0] = True
    while True:
        labels = (scores.labels * allowed).argmax(1)
        areas = np.bincount(labels, minlength=CLASSES)
        scraps = [label for label in range(1, CLASSES) if 0 < areas[label] < rules.smallest]
        if not scraps:
            picture = np.zeros(SHAPE, np.uint8)
            picture.flat[scores.pixels] = labels
            return picture
        allowed[scraps] = False
