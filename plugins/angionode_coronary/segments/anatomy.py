"""The anatomy network at inference: names, side and the gate, from one look at the whole frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from angionode.plugin import Network
from angionode_coronary.arteries import Artery
from angionode_coronary.frames.following import Motion
from angionode_coronary.images import Image, Mask, Plane, local_contrast, resize, sample
from angionode_coronary.models import SIDE_BY_SIDE, outdated
from angionode_coronary.parameters import FRAMES
from angionode_coronary.segments.scores import SHAPE, SegmentScores
from angionode_coronary.segments.syntax import BY_ID, Side
from angionode_coronary.vessels.network import sigmoid

SIZE = 256
VIEWS = ((0.0, 1.0), (7.0, 0.92), (-7.0, 1.04))
"""Degrees and zoom."""
OUTPUTS = ("names", "arteries", "tree", "presence", "left", "filled", "contrast")
SAW_VALIDATION = "saw_validation"


def saw_validation(path: Path) -> bool:
    """Whether a model file says that it has learnt from some of ARCADE's validation pictures."""
    return SAW_VALIDATION in Network(path).metadata


def anatomy_planes(image: Image, vessels: Image, contrast: Image | None = None) -> Image:
    """Local contrast, vessel probability, and the plain picture, whose spine and diaphragm tell the view."""
    grey = image.astype(np.float32)
    plain = np.clip((grey - grey.mean()) / (grey.std() + 1e-6), -3, 3)
    return cv2.merge([0.6 * (local_contrast(grey) if contrast is None else contrast), 4 * vessels, 0.5 * plain])


def _softmax(logits: Plane) -> Plane:
    odds = np.exp(logits - logits.max(0))
    return odds / odds.sum(0)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The anatomy network's logits for one frame. The maps are 64 cells square.

    Attributes:
        names: (label, row, column), for the SYNTAX segments. Label 0 is for no number.
        arteries: (artery, row, column). Plane 0 is `Artery` 1.
        tree: (1, row, column): that a vessel there is a coronary artery, and not a catheter, a rib or a wire.
        presence: For labels 1 to 25, that the view shows the segment well.
        left: That the tree is the left one.
        filled: That the frame shows a filled coronary artery.
        contrast: That it shows contrast in anything.
    """

    names: Plane
    arteries: Plane
    tree: Plane
    presence: Plane
    left: float
    filled: float
    contrast: float

    @cached_property
    def on_tree(self) -> Plane:
        """`tree` at the working size."""
        return resize(self.tree[0], SHAPE)

    @property
    def left_probability(self) -> float:
        return float(sigmoid(np.array(self.left)))

    @property
    def side(self) -> Side:
        return "left" if self.left >= 0 else "right"

    @cached_property
    def name_probabilities(self) -> Plane:
        return _softmax(self.names)

    @cached_property
    def artery_probabilities(self) -> Plane:
        return _softmax(self.arteries)

    @property
    def proximal(self) -> Plane:
        """For each cell, from 0 to 1: how near the ostium a vessel there is."""
        names = {name: self.name_probabilities[BY_ID[name].label] for name in ("1", "2", "6", "11")}
        first = self.artery_probabilities[Artery.LEFT_MAIN - 1] + names["1"]
        return first + 0.3 * (names["2"] + names["6"] + names["11"])

    def with_names_from(self, others: Sequence[tuple["Anatomy", Motion]]) -> "Anatomy":
        """The names and arteries, averaged with those of other frames where these could be followed."""
        sums, weights = np.concatenate([self.names, self.arteries]), np.ones_like(self.tree[0])
        for other, motion in others:
            coarse = motion.at_size(sums.shape[-1])
            weight = FRAMES.named_weight * coarse.trust
            sums = sums + weight * np.array([coarse.to_key_frame(each) for each in (*other.names, *other.arteries)])
            weights = weights + weight
        names, arteries = np.split(sums / weights, [len(self.names)])
        return replace(self, names=names, arteries=arteries)

    def scores(self, lumen: Mask) -> SegmentScores:
        """The beliefs at the pixels of a working-size mask."""
        pixels, presence = np.flatnonzero(lumen), np.concatenate([[1], sigmoid(self.presence)])
        labels, arteries = (sample(maps, pixels) for maps in (self.name_probabilities, self.artery_probabilities))
        return SegmentScores(pixels, labels, arteries, presence, self.left_probability)


def _turned(plane: Image, degrees: float, zoom: float, back: bool = False) -> Image:
    matrix = cv2.getRotationMatrix2D(((len(plane) - 1) / 2,) * 2, degrees, zoom)
    if back:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, plane.shape[:2], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.warpAffine(plane, matrix, plane.shape[:2])


def views_of(image: Image, vessels: Plane, contrast: Plane | None = None, views: int = len(VIEWS)) -> Plane:
    """The network's input for a working image: (view, 3, `SIZE`, `SIZE`)."""
    planes = resize(anatomy_planes(image, vessels, contrast), (SIZE, SIZE))
    return np.stack([_turned(planes, *view).transpose(2, 0, 1) for view in VIEWS[:views]])


class AnatomyNetwork:
    """The anatomy network of an ONNX file, averaged over slightly turned and zoomed views."""

    def __init__(self, path: Path) -> None:
        self._network = Network(path, half=True, side_by_side=SIDE_BY_SIDE)
        if not set(OUTPUTS) <= set(self._network.shapes):
            raise outdated(path)

    def __call__(self, image: Image, vessels: Plane, contrast: Plane | None = None, views: int = len(VIEWS)) -> Anatomy:
        """Read a working image, given its vessel probability and, if at hand, its local contrast."""
        outputs = self._network(views_of(image, vessels, contrast, views), *OUTPUTS)
        by_view = zip(np.concatenate(outputs[:3], 1), VIEWS[:views], strict=True)
        mean = np.mean([[_turned(each, *view, back=True) for each in maps] for maps, view in by_view], 0)
        names, arteries, tree = np.split(mean, np.cumsum([each.shape[1] for each in outputs[:2]]))
        return Anatomy(names, arteries, tree, outputs[3].mean(0), *(float(each.mean()) for each in outputs[4:]))
