"""A candidate's lumen on the key frame, measured along its whole artery from the ostium outwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.lesions.candidates import Candidate
from angionode_coronary.parameters import QCA
from angionode_coronary.qca.narrowing import Narrowing, ReferenceSides, healthy_reference
from angionode_coronary.qca.profile import Centreline, Profile, measure_profiles
from angionode_coronary.tree.rooted import Tree
from angionode_coronary.working import WorkingFrame

FLANK = 45
"""The points that are measured beyond each end of a candidate."""
SEARCH = 7
"""The narrowest section is sought within this many points of the detector's."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """A narrowing in source pixels, and where its reference comes from."""

    narrowing: Narrowing
    method: ReferenceSides | Literal["branching law"]

    @property
    def fitted_percent(self) -> float:
        """The stenosis by the fitted profile alone. NaN where the narrowest section could not be fitted."""
        return self.narrowing.percent if self.narrowing.profile.valid[self.narrowing.narrowest] else np.nan


def _forks(tree: Tree, index: int) -> list[int]:
    """The points of a vessel at which a branch leaves that is wide enough to change its calibre."""
    own = tree.vessels[index]
    return sorted(
        c.origin
        for c in tree.children(index)
        if len(c.points) > 30 and np.median(c.radii[:50]) > 0.5 * own.calibre[c.origin]
    )


def _branching_radius(tree: Tree, index: int, at: int) -> float | None:
    """A vessel's healthy radius at a point, from the other two vessels of the nearest fork."""

    def power(vessel: int, start: int) -> float:
        radii = tree.vessels[vessel].calibre[max(start, 0) : max(start + 15, 1)]
        return float(np.median(radii) if len(radii) else 0) ** QCA.branching_power

    own, laws = tree.vessels[index], []
    if own.parent is not None:
        parent = power(own.parent, own.origin - 22)
        laws.append((at, np.clip(parent - power(own.parent, own.origin + 10), 0.15 * parent, parent)))
    for child, branch in enumerate(tree.vessels):
        if branch.parent == index and branch.origin in _forks(tree, index):
            before = power(index, branch.origin - 22)
            below = np.clip(before - power(child, 12), 0.4 * before, before)
            laws.append(
                (
                    abs(branch.origin - at),
                    power(index, branch.origin + 10) + power(child, 12) if at < branch.origin else below,
                )
            )
    return float(min(laws)[1] ** (1 / QCA.branching_power)) if laws else None


def _measurement(tree: Tree, candidate: Candidate, profile: Profile, first: int, scale: float) -> Measurement:
    places, vessel = np.arange(len(profile.valid)), tree.vessels[candidate.vessel]
    near = profile.valid & (np.abs(places + first - candidate.at) <= SEARCH)
    # Where the place itself could not be fitted, its wider neighbours must not stand in for it.
    fitted = profile.valid[narrowest := candidate.at - first]
    narrowest = int(np.where(near, profile.diameters, np.inf).argmin()) if fitted else narrowest
    start, end = min(candidate.stretch.start - first, narrowest), max(candidate.stretch.stop - 1 - first, narrowest)
    if found := healthy_reference(profile, start, narrowest, end):
        return Measurement(Narrowing(profile, start, narrowest, end, found[0]), found[1])
    # The mask is drawn half a pixel wide on each side. With no fork near, its own calibre has to serve.
    radius = _branching_radius(tree, candidate.vessel, candidate.at)
    reference = np.full(len(places), (2 * max(radius or 0, vessel.calibre[candidate.at]) - 1) * scale)
    return Measurement(
        Narrowing(profile, start, narrowest, end, reference), "branching law" if radius else "both sides"
    )


def measure_candidates(
    image: Image, frame: WorkingFrame, tree: Tree, candidates: Sequence[Candidate]
) -> list[Measurement]:
    """One measurement for each candidate. `image` is the `attenuation` of the key frame as it was recorded."""
    lines, firsts = [], []
    for candidate in candidates:
        vessel = tree.vessels[candidate.vessel]
        first = max(candidate.stretch.start - FLANK, 0)
        part = slice(first, candidate.stretch.stop + FLANK)
        forks = tuple(fork - first for fork in _forks(tree, candidate.vessel) if part.start <= fork < part.stop)
        points, clear = frame.points_to_source(vessel.points[part]), tree.clear(candidate.vessel)[part]
        lines.append(
            Centreline(points, curves.smooth(vessel.radii[part], 1.5) * frame.scale, clear, forks, from_mask=True)
        )
        firsts.append(first)
    profiles = measure_profiles(image, lines, frame.scale)
    return [_measurement(tree, *each, frame.scale) for each in zip(candidates, profiles, firsts, strict=True)]
