"""The detector's maps of several frames, laid over the key frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from angionode_coronary.frames.following import Motion
from angionode_coronary.images import Plane, Points
from angionode_coronary.lesions.detector import STRIDE, Head
from angionode_coronary.parameters import LESIONS


@dataclass(frozen=True, eq=False)
class Sighting:
    """One place as the frames show it on which it could be followed. The key frame is the first.

    `values` is (frame, `Head`): each map's highest value there, and for `Head.PERCENT` that at the tight point.
    """

    frames: tuple[int, ...]
    values: Plane

    @property
    def percents(self) -> dict[int, float]:
        """The detector's percent stenosis by frame, without the frames on which blur or an overlap hides the place."""
        tight = self.values[:, Head.TIGHT]
        shown = np.flatnonzero(tight >= LESIONS.shown_well * tight.max())
        return {self.frames[index]: 100 * float(self.values[index, Head.PERCENT]) for index in shown}


@dataclass(frozen=True, eq=False)
class Sightings:
    """`maps` is (frame, `Head`, row, column). `trust` is (frame, row, column), from 0 to 1. The key frame is first."""

    frames: tuple[int, ...]
    maps: Plane
    trust: Plane

    @cached_property
    def mean(self) -> Plane:
        """(`Head`, row, column): the mean over the frames, each by its trust."""
        return np.einsum("fhrc,frc->hrc", self.maps, self.trust) / self.trust.sum(0)

    def at(self, point: Points) -> Sighting:
        """What each frame shows within eight working pixels of an (x, y) of the key frame."""
        column, row = np.clip(point // STRIDE, 0, self.maps.shape[-1] - 1).astype(int)
        followed = np.flatnonzero(self.trust[:, row, column] >= 0.5)
        around = self.maps[followed, :, max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
        values, weights = around.max((2, 3)), (around[:, Head.TIGHT] * (around[:, Head.VESSEL] + 0.3)) ** 2 + 1e-12
        values[:, Head.PERCENT] = (around[:, Head.PERCENT] * weights).sum((1, 2)) / weights.sum((1, 2))
        return Sighting(tuple(self.frames[index] for index in followed), values)


def gather_sightings(maps: Mapping[int, Plane], motions: Mapping[int, Motion]) -> Sightings:
    """Carry each frame's detector `maps` to the key frame, whose motion is the first. Both are by frame index."""
    carried = [[motion.to_key_frame(plane) for plane in maps[index]] for index, motion in motions.items()]
    return Sightings(tuple(motions), np.array(carried), np.array([motion.trust for motion in motions.values()]))
