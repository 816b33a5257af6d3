"""The diameter along a vessel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from angionode_coronary import curves
from angionode_coronary.curves import LONGEST_LESION
from angionode_coronary.images import Image
from angionode_coronary.parameters import QCA
from angionode_coronary.qca.sections import Sections, estimate_blur, fit_sections


@dataclass(frozen=True, eq=False)
class Centreline:
    """Points in source pixels, and a rough radius at each.

    `clear` is False where another vessel joins or crosses, and at the ends. `forks` are the indices where one joins.
    With `from_mask`, the radii are the vessel mask's own, and follow its narrowings.
    """

    points: Image
    radii: Image
    clear: Image
    forks: tuple[int, ...] = ()
    from_mask: bool = False


@dataclass(frozen=True, eq=False)
class Profile:
    """The lumen's centres and diameters. Only the `valid` diameters were measured; the rest are interpolated."""

    points: Image
    diameters: Image
    valid: Image
    forks: tuple[int, ...]

    @cached_property
    def envelope(self) -> Image:
        return curves.envelope(self.diameters, LONGEST_LESION)


def _usual_density(sections: Sections, healthy: Image) -> Image:
    if healthy.sum() < 3:
        return np.maximum(curves.running_median(sections.density, 20), 1e-5)
    local = curves.running_median(sections.density[healthy], 20)
    return np.maximum(np.interp(np.arange(len(healthy)), np.flatnonzero(healthy), local), 1e-5)


def _fits_well(sections: Sections) -> Image:
    """As well as the vessel usually does there: noise lowers the fit everywhere, an overlap only in one place."""
    return sections.fit > np.maximum(0.6 * curves.running_median(sections.fit, 30), 0.15)


def _believable(line: Centreline, sections: Sections, usual_density: Image, scale: float) -> Image:
    # A tight lumen is faint and fits poorly, yet is measured; a wide section that is too dense is an overlap.
    tight = sections.radius < 0.6 * curves.filled(curves.running_median(sections.radius, 3), LONGEST_LESION)
    valid = line.clear & (tight | (_fits_well(sections) & (sections.density < 1.7 * usual_density)))
    if line.from_mask:
        # The fit has caught a streak or a neighbour if it is far from the mask. But a mask overstates a tight lumen.
        overstated = line.radii < 0.75 * curves.filled(line.radii, LONGEST_LESION)
        valid &= overstated | (sections.radius > 0.75 * line.radii - 0.75 * scale)
        valid &= sections.radius < 1.35 * np.maximum(line.radii, 1.5 * scale) + scale
    valid &= np.percentile(sections.fit, 70) > QCA.least_fit
    # A few good sections among bad ones are luck.
    return valid & (curves.running_median(valid * 1.0, 3) > 0)


def measure_profiles(image: Image, lines: Sequence[Centreline], scale: float) -> list[Profile]:
    """Centre each line on its lumen, learn the blur and the contrast's density, then measure. All lines at once."""
    if not lines:
        return []
    ends = np.cumsum([len(line.points) for line in lines])[:-1]
    healthy_radii = [curves.filled(curves.bridged(line.radii, line.clear), LONGEST_LESION) for line in lines]
    expected, clear = np.concatenate(healthy_radii), np.concatenate([line.clear for line in lines])
    points, normals = [line.points for line in lines], [curves.normals(line.points) for line in lines]

    def fit(blur: float, density: Image | None = None, searching: bool = False) -> list[Sections]:
        whole = fit_sections(image, np.vstack(points), np.vstack(normals), expected, blur, density, searching)
        return [Sections(*parts) for parts in zip(*(np.split(v, ends) for v in vars(whole).values()), strict=True)]

    for index, (line, rough) in enumerate(zip(lines, fit(round(max(scale, 1), 1), searching=True), strict=True)):
        offsets = curves.running_median(curves.bridged(rough.offset, line.clear & _fits_well(rough)), 2)
        points[index] = curves.smooth(line.points + offsets[:, None] * normals[index], 2.5)
        normals[index] = curves.normals(points[index])
    blur = estimate_blur(image, np.vstack(points), np.vstack(normals), expected * (0.01 + clear), scale)
    densities = []
    for line, free in zip(lines, fit(blur), strict=True):
        good = line.clear & _fits_well(free)
        radii = curves.running_median(curves.bridged(free.radius, good), 3)
        densities.append(_usual_density(free, good & (radii > 0.85 * curves.filled(radii, LONGEST_LESION))))
    profiles = []
    for line, centres, final, usual in zip(lines, points, fit(blur, np.concatenate(densities)), densities, strict=True):
        valid = _believable(line, final, usual, scale)
        diameters = curves.smooth(curves.running_median(curves.bridged(2 * final.radius, valid), 1), 1.2)
        profiles.append(Profile(centres, diameters, valid, line.forks))
    return profiles
