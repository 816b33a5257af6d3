"""The anatomy network at inference: names, side and the gate, from one look at the whole frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from angionode.plugin import Network
from angionode_coronary.images import Image, local_contrast, resize, sample
from angionode_coronary.segments.evidence import SHAPE, Evidence, Rules
from angionode_coronary.vessels.network import Detail, sigmoid

SIZE = 256
VIEWS = ((0.0, 1.0), (7.0, 0.92), (-7.0, 1.04))
"""Degrees and zoom."""
OUTPUTS = ("names", "tree", "presence", "left", "filled")
RULES = Rules(presence=0.3, smallest=300, confident=0.8)
TREE_LOG_ODDS = 0.0
LUMEN_LOG_ODDS = -1.2
"""Under zero, since ARCADE's annotators drew the lumen a little wider than ICA-NJ's."""


def lumen(detail: Detail, field: Image) -> Image:
    """The pixels to be named and measured."""
    return (detail.logits > LUMEN_LOG_ODDS) & field


def anatomy_planes(image: Image, vessels: Image, contrast: Image | None = None) -> Image:
    """Local contrast, vessel probability, and the plain picture, whose spine and diaphragm tell the view."""
    grey = image.astype(np.float32)
    plain = np.clip((grey - grey.mean()) / (grey.std() + 1e-6), -3, 3)
    return cv2.merge([0.6 * (local_contrast(grey) if contrast is None else contrast), 4 * vessels, 0.5 * plain])


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The network's logits. The two maps are coarse; the methods bring them to the working size."""

    names: Image
    tree: Image
    presence: Image
    left: float
    filled: float

    def on_tree(self) -> Image:
        """Where anything like a vessel is a coronary artery, and not a catheter, a rib or a wire."""
        return resize(self.tree[0], SHAPE) > TREE_LOG_ODDS

    @property
    def left_probability(self) -> float:
        return float(sigmoid(np.array(self.left)))

    @cached_property
    def name_probabilities(self) -> Image:
        odds = np.exp(self.names - self.names.max(0))
        return odds / odds.sum(0)

    def evidence(self, lumen: Image) -> Evidence:
        """Names for the pixels of this mask."""
        points = np.flatnonzero(lumen)
        presence = np.concatenate([[1], sigmoid(self.presence)])
        return Evidence(points, sample(self.name_probabilities, points), presence, self.left_probability)


def _turned(plane: Image, degrees: float, zoom: float, back: bool = False) -> Image:
    matrix = cv2.getRotationMatrix2D(((len(plane) - 1) / 2,) * 2, degrees, zoom)
    if back:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, plane.shape[:2], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.warpAffine(plane, matrix, plane.shape[:2])


class AnatomyNetwork:
    def __init__(self, path: Path, views: Sequence[tuple[float, float]] = VIEWS) -> None:
        self._network, self._views = Network(path, half=True), views

    def __call__(self, image: Image, vessels: Image) -> Anatomy:
        return self.batch([anatomy_planes(image, vessels)])[0]

    def batch(self, frames: Sequence[Image]) -> list[Anatomy]:
        """For each frame's `anatomy_planes`, the mean of the network's logits over the views."""
        small = [resize(planes, (SIZE, SIZE)) for planes in frames]
        batch = np.stack([_turned(planes, *view).transpose(2, 0, 1) for planes in small for view in self._views])
        outputs = [np.split(output, len(frames)) for output in self._network(batch, *OUTPUTS)]
        return [self._mean(*each) for each in zip(*outputs, strict=True)]

    def _mean(self, *outputs: Image) -> Anatomy:
        *dense, presence, left, filled = outputs
        names, tree = (
            np.mean(
                [[_turned(m, *view, back=True) for m in maps] for maps, view in zip(each, self._views, strict=True)], 0
            )
            for each in dense
        )
        return Anatomy(names, tree, presence.mean(0), float(left.mean()), float(filled.mean()))
