"""From a diameter profile to the figures of a narrowing."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from angionode.plugin import Calibration
from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.parameters import QCA
from angionode_coronary.qca.profile import Profile

ReferenceSides = Literal["both sides", "proximal side", "distal side"]
"""The healthy lumen that a reference comes from. A profile's start counts as proximal."""


@dataclass(frozen=True, eq=False)
class Narrowing:
    """Indices into the profile, and the reference diameter at each of its points."""

    profile: Profile
    start: int
    narrowest: int
    end: int
    reference: Image

    @property
    def percent(self) -> float:
        return max(100 * float(1 - self.profile.diameters[self.narrowest] / self.reference[self.narrowest]), 0)

    @property
    def centre(self) -> Image:
        return self.profile.points[self.narrowest]

    @property
    def course(self) -> Image:
        return self.profile.points[self.start : self.end + 1]

    def lengths(self, calibration: Calibration | None = None) -> tuple[float, float, float]:
        """Minimal lumen diameter, reference diameter and length: in millimetres if calibrated, else in pixels."""
        spacing = calibration.mm_per_pixel[::-1] if calibration else (1, 1)
        across = np.hypot(*(curves.normals(self.profile.points)[self.narrowest] * spacing))
        minimal, reference = (float(each[self.narrowest] * across) for each in (self.profile.diameters, self.reference))
        return minimal, reference, float(curves.arc_length(self.course * spacing)[-1])


def _extent(diameters: Image, reference: Image, narrowest: int) -> tuple[int, int]:
    healthy = np.flatnonzero(diameters >= QCA.healthy * reference)
    return int(max(healthy[healthy < narrowest], default=0)), int(
        min(healthy[healthy > narrowest], default=len(diameters) - 1)
    )


def healthy_reference(profile: Profile, start: int, narrowest: int, end: int) -> tuple[Image, ReferenceSides] | None:
    """The reference diameter at each point, as a line through the lumen outside `start` to `end`, and its source.

    A side beyond a branch has another calibre, and is left out if the other side will do. None if neither is measured.
    """
    measured = np.flatnonzero(profile.valid)
    sides = [
        measured[measured < start - 2][-QCA.reference_points :],
        measured[measured > end + 2][: QCA.reference_points],
    ]
    stretch = np.searchsorted(profile.forks, np.arange(len(profile.valid)))
    unbranched = [side[stretch[side] == stretch[narrowest]] for side in sides]
    for choice in (unbranched, sides):
        anchors = [
            (side.mean(), np.median(profile.diameters[side])) for side in choice if len(side) >= QCA.fewest_points
        ]
        if anchors:
            places, diameters = zip(*anchors, strict=True)
            one_side: ReferenceSides = "proximal side" if places[0] < narrowest else "distal side"
            return np.interp(np.arange(len(stretch)), places, diameters), "both sides" if anchors[1:] else one_side
    return None


def narrowing_at(profile: Profile, narrowest: int) -> Narrowing | None:
    """None where there is no healthy lumen to compare with."""
    start, end = _extent(profile.diameters, profile.envelope, narrowest)
    found = healthy_reference(profile, start, narrowest, end)
    if found is None:
        return None
    reference = found[0]
    first, last = _extent(profile.diameters, reference, narrowest)
    return Narrowing(profile, max(first, start - 10), narrowest, min(last, end + 10), reference)


def depth(profile: Profile) -> Image:
    """From 0 to 1: how far each measured point dips. A taper, a step and a vessel's end are no dips."""
    # At the edge of an unmeasured stretch, the diameter is already disturbed by whatever spoils that stretch.
    inner = cv2.erode(profile.valid.view(np.uint8)[None], np.ones((1, 5), np.uint8))[0]
    return np.maximum(1 - profile.diameters / profile.envelope, 0) * inner


def tightest(profile: Profile, within: Image | None = None) -> Narrowing | None:
    allowed = profile.valid if within is None else profile.valid & within
    return narrowing_at(profile, int(np.argmax((depth(profile) + 1e-6) * allowed))) if allowed.any() else None
