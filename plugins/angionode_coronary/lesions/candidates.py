"""Places that may be lesions: peaks of the two lesion networks' beliefs, and gaps in the tree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.signal import find_peaks

from angionode_coronary import curves
from angionode_coronary.images import Mask, Plane, Points
from angionode_coronary.lesions.detector import STRIDE, Head
from angionode_coronary.lesions.sightings import Sighting, Sightings
from angionode_coronary.parameters import LESIONS
from angionode_coronary.tree.tracing import Tracing


@dataclass(frozen=True, eq=False)
class Candidate:
    """A possible lesion of the key frame.

    Attributes:
        point: Its (x, y) in working pixels, as the networks place it.
        vessel: The index in the tree of the nearest vessel.
        at: The index of that vessel's nearest point.
        stretch: The points of that vessel that look diseased.
        belief: The lesion network's there, from 0 to 1.
        sighting: What the detector sees there on each frame.
    """

    point: Points
    vessel: int
    at: int
    stretch: slice
    belief: float
    sighting: Sighting

    @property
    def strength(self) -> float:
        """From 0 to 1: the two networks' opinions taken together, the tight point's counting double."""
        means = self.sighting.values.mean(0)
        return float(2 * means[Head.TIGHT] + means[Head.STRETCH] + self.belief) / 4 + 1e-6


def _along(plane: Plane, points: Points) -> Plane:
    cells = ((points[None] + 0.5) / STRIDE - 0.5).astype(np.float32)
    return cv2.remap(plane, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]  # type: ignore[call-overload]


def peaks(plane: Plane, least: float) -> Iterator[tuple[float, Points]]:
    """The height and the working (x, y), to a fraction of a cell, of each peak of a detector map."""
    padded, offsets = np.pad(plane, 1), np.array([-1, 0, 1])
    for row, column in np.argwhere((plane >= least) & (plane == cv2.dilate(plane, np.ones((5, 5), np.uint8)))):
        weights = padded[row : row + 3, column : column + 3] ** 3
        shift = np.array([weights.sum(0) @ offsets, weights.sum(1) @ offsets]) / weights.sum()
        yield float(plane[row, column]), (shift + np.array([column, row]) + 0.5) * STRIDE - 0.5


def _stretch(disease: Plane, at: int) -> slice:
    near = slice(max(at - 8, 0), at + 9)
    over = disease >= LESIONS.extent * np.clip(disease[near].max(), *LESIONS.peak_range)
    over[max(at - LESIONS.shortest // 2, 0) : at + LESIONS.shortest // 2] = True
    return next(each for each in curves.stretches(over) if each.start <= at < each.stop)


def find_candidates(
    tracing: Tracing, sightings: Sightings, beliefs: Mapping[int, Plane], hardware: Mask
) -> list[Candidate]:
    """The strongest few, the strongest first. `beliefs` is the lesion network's along each vessel that it has read.

    None lies on `hardware` or at its edge, where a clip's own outline looks like a narrowing.
    """
    tree, mean = tracing.tree, sightings.mean
    seeds = [(1.5 * height, point) for height, point in peaks(mean[Head.TIGHT], LESIONS.least_tight)]
    disease = []
    for index, vessel in enumerate(tree.vessels):
        stretch = _along(mean[Head.STRETCH], vessel.points)
        disease.append(stretch + LESIONS.belief_share * (beliefs.get(index, 0 * stretch) - stretch))
        tight = _along(mean[Head.TIGHT], vessel.points)
        for at in find_peaks(np.pad(disease[-1] + tight, 1), LESIONS.least_stretch, prominence=0.12)[0] - 1:
            seeds.append((0.5 * float(disease[-1][at]), vessel.points[at]))
        for gap in curves.stretches(curves.values_at(tracing.gaps, vessel.points) & (vessel.calibre > 3)):
            seeds.append((0.3, vessel.points[(gap.start + gap.stop) // 2]))
    hidden = cv2.dilate(hardware.view(np.uint8), np.ones((2 * LESIONS.beside_hardware + 1,) * 2, np.uint8))
    candidates: list[Candidate] = []
    placed = [(height, point, *tree.nearest(point)) for height, point in seeds if not curves.values_at(hidden, point)]
    placed = [seed for seed in placed if seed[4] < LESIONS.off_vessel]
    # Twigs are many and matter least, so they do not crowd a trunk's candidates out.
    placed.sort(key=lambda seed: -seed[0] * min(tree.vessels[seed[2]].calibre[seed[3]], LESIONS.trunk_radius) ** 2)
    for _, point, index, at, _ in placed:
        apart = [np.hypot(*(point - each.point)) / (1 if each.vessel == index else 0.6) for each in candidates]
        if len(candidates) < LESIONS.most_candidates and min(apart, default=np.inf) >= LESIONS.apart:
            belief = float(beliefs[index][max(at - 8, 0) : at + 9].max()) if index in beliefs else 0
            candidates.append(Candidate(point, index, at, _stretch(disease[index], at), belief, sightings.at(point)))
    return candidates
