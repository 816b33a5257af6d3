"""What a detector believes about a frame, in the one form that fusion and the logic tree work on."""

from dataclasses import dataclass

import numpy as np

from angionode_coronary.images import WORKING_SIZE, Image
from angionode_coronary.segments.syntax import CLASSES, Artery

SHAPE = (WORKING_SIZE, WORKING_SIZE)
YOLO_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Evidence:
    """
    points: flat indices of the pixels that may belong to a segment, ascending.
    scores: for each point, its support for each label; column 0 is for no name.
    presence: for each label, the belief from 0 to 1 that the frame shows it at all.
    left: the belief that the tree is the left one, if the detector has one.
    """

    points: Image
    scores: Image
    presence: Image
    left: float | None = None

    def paint(self, values: Image) -> Image:
        picture = np.zeros(SHAPE, values.dtype)
        picture.flat[self.points] = values
        return picture


@dataclass(frozen=True, eq=False)
class Naming:
    """A label for each pixel, and a confidence for each label that is used."""

    artery: Artery | None
    labels: Image
    confidence: dict[int, float]


def fuse(first: Evidence, second: Evidence, weight: float) -> Evidence:
    """The weighted mean on the first's points, where `weight` is the second's share."""
    other = np.zeros_like(first.scores)
    other[:, 0] = 1
    _, here, there = np.intersect1d(first.points, second.points, assume_unique=True, return_indices=True)
    other[here] = second.scores[there] / second.scores[there].sum(1, keepdims=True)
    scores = (1 - weight) * first.scores + weight * other
    return Evidence(first.points, scores, (1 - weight) * first.presence + weight * second.presence, first.left)


def strongest(evidence: Evidence, allowed: Image, smallest: int) -> Image:
    """Each point's best allowed label. A label with too few pixels is struck out, and they go to the next best."""
    allowed = allowed.copy()
    allowed[0] = True
    while True:
        labels = (evidence.scores * allowed).argmax(1).astype(np.uint8)
        areas = np.bincount(labels, minlength=CLASSES)
        scraps = [label for label in range(1, CLASSES) if 0 < areas[label] < smallest]
        if not scraps:
            return labels
        allowed[scraps] = False


def confidences(evidence: Evidence, labels: Image) -> dict[int, float]:
    """A label's presence, tempered by how firmly its pixels chose it."""
    shares = evidence.scores[np.arange(len(labels)), labels] / (evidence.scores.sum(1) + 1e-9)
    return {
        int(label): float(np.sqrt(evidence.presence[label] * shares[labels == label].mean()))
        for label in np.unique(labels[labels > 0])
    }


@dataclass(frozen=True)
class Rules:
    """A label needs this presence and this many pixels; from this confidence on it needs no visible parent."""

    presence: float
    smallest: int
    confident: float


def without_logic(evidence: Evidence, rules: Rules) -> Naming:
    labels = strongest(evidence, evidence.presence >= rules.presence, rules.smallest)
    return Naming(None, evidence.paint(labels), confidences(evidence, labels))
