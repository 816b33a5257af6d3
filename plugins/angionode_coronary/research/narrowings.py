"""Narrowings of known percent, drawn into real arteries. Training and `angionode evaluate` share this generator.

A vessel's shadow is the logarithm of its background over the picture. Along a stretch, the shadow is squeezed towards
the centreline and thinned too, as a narrower lumen would be. The picture's own noise stays.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from angionode_coronary import curves
from angionode_coronary.images import Image, Mask, Plane, Points, resize
from angionode_coronary.tree.rooted import Tree, Vessel

SHAM_PERCENT = 12
"""A sham is drawn like any narrowing but stays under this, so that the traces of drawing tell nothing."""
FLANK = 9
"""Pixels on each side of the lumen that are stretched inwards, so that side branches stay attached."""


class Site(StrEnum):
    """Where a narrowing is drawn. A plain site is clear of other vessels. The ostium is the tree's own."""

    PLAIN = "plain"
    OSTIUM = "ostium"
    BRANCH_POINT = "branch point"
    BRANCH_OSTIUM = "branch ostium"


@dataclass(frozen=True, eq=False)
class DrawnNarrowing:
    """A narrowing by `percent` of the diameter at the point `at` of a vessel; 100 is a total occlusion.

    It reaches `before` points upstream and `after` downstream. `eccentricity` runs from -1 to 1, at which the lumen
    lies against one wall. `plateau` is the share of each half that is at the full percent. An irregular lumen widens
    again by `ripple` of the loss, every `wavelength` points.
    """

    vessel: Vessel
    at: int
    percent: float
    before: int
    after: int
    eccentricity: float = 0
    plateau: float = 0
    ripple: float = 0
    wavelength: float = 15

    @property
    def centre(self) -> Points:
        """The (x, y) of its tightest point."""
        return self.vessel.points[self.at]

    @property
    def stretch(self) -> slice:
        """Its points of the vessel."""
        return slice(max(self.at - self.before, 0), self.at + self.after + 1)

    def kept(self, places: Plane) -> Plane:
        """The share of its diameter that the lumen keeps at these indices of the vessel."""
        away = np.maximum((self.at - places) / self.before, (places - self.at) / self.after)
        shape = 0.5 + 0.5 * np.cos(np.pi * np.clip((away - self.plateau) / (1 - self.plateau), 0, 1))
        shape *= 1 - self.ripple * np.sin(np.pi * (places - self.at) / self.wavelength) ** 2
        return 1 - min(self.percent, 99.5) / 100 * shape


def _for_a_stretch(holds: Mask) -> Mask:
    """The points at which something holds for ten points on each side too."""
    return ndimage.minimum_filter1d(holds, 21)


def _places(tree: Tree, site: Site, thinnest: float) -> Iterator[tuple[int, Plane, int]]:
    """For each vessel: its index, the indices of its points that suit the site, and its first point that may narrow."""
    for index, vessel in enumerate(tree.vessels):
        places = np.arange(len(vessel.points))
        if not vessel.attached or len(places) < 45 or np.percentile(vessel.radii, 80) < thinnest:
            continue
        healthy = _for_a_stretch(vessel.radii > 0.82 * vessel.calibre)
        suits = healthy & (vessel.calibre >= thinnest) & (places < len(places) - 25)
        first = 0 if vessel.parent is None else int(tree.vessels[vessel.parent].calibre[vessel.origin] * 1.2)
        forks = [child.origin for child in tree.children(index) if len(child.points) > 40]
        from_fork = np.abs(places[:, None] - np.array([*forks, -1000])).min(1)
        if site == Site.OSTIUM:
            suits = (index == 0) & (vessel.calibre >= thinnest) & (places >= 5) & (places <= 18)
        elif site == Site.BRANCH_OSTIUM:
            suits &= (vessel.parent is not None) & (places >= first + 5) & (places <= first + 11)
        elif site == Site.BRANCH_POINT:
            suits &= (from_fork <= 10) & (places > first + 15)
        else:
            suits &= (from_fork > 14) & (places > first + 18) & _for_a_stretch(tree.clear(index))
        yield index, places[suits], first


def plan_narrowing(
    tree: Tree, site: Site, percent: float, rng: Generator, thinnest: float = 3, allowed: Mask | None = None
) -> DrawnNarrowing | None:
    """A narrowing of random length and shape at a random healthy place of this kind; None if the tree has none.

    `thinnest` is the least radius in pixels of a vessel to narrow. `allowed` marks the pixels at which it may lie.
    """
    choices = [
        (index, place, first)
        for index, places, first in _places(tree, site, thinnest)
        for place in (
            places if allowed is None else places[curves.values_at(allowed, tree.vessels[index].points[places])]
        )
    ]
    if not choices:
        return None
    index, at, first = choices[rng.integers(len(choices))]
    vessel, half = tree.vessels[index], np.exp(rng.uniform(np.log(5), np.log(30)))
    before, after = (round(half * np.exp(rng.normal(0, 0.3))) for _ in range(2))
    eccentricity, plateau = rng.uniform(-1, 1) * (rng.random() < 0.6), rng.uniform(0, 0.8) * (rng.random() < 0.5)
    room = at - first if vessel.parent is not None else at + 4
    after = min(after, len(vessel.points) - at - 5)
    shape = eccentricity, plateau, rng.uniform(0.1, 0.5) * (rng.random() < 0.35), rng.uniform(10, 24)
    return DrawnNarrowing(vessel, int(at), percent, max(min(before, room), 4), max(after, 4), *shape)


def _background(logarithm: Plane, vessels: Mask) -> Plane:
    """The picture continued smoothly under the vessels."""
    outside = 1 - cv2.dilate(vessels.view(np.uint8), np.ones((5, 5), np.uint8)).astype(np.float32)
    both = resize(cv2.merge([logarithm * outside, outside]), tuple(max(n // 2, 1) for n in vessels.shape))
    scales = ((1.3, 1), (3, 0.1), (8, 0.003))
    sums = np.sum([weight * cv2.GaussianBlur(both, (0, 0), sigma) for sigma, weight in scales], axis=0)
    return resize((sums[..., 0] + 1e-6 * logarithm.mean()) / (sums[..., 1] + 1e-6), vessels.shape)


def _squeezed(strip: Plane, kept: Plane, radii: Plane, eccentricity: float, thinning: float) -> Plane:
    """A straightened vessel with each row's lumen narrowed to `kept` of its width, and of its depth to that power."""
    reach = strip.shape[1] / 2
    edges = np.arange(strip.shape[1] + 1) - reach
    sums, result = np.pad(strip.cumsum(1), ((0, 0), (1, 0))), strip.copy()
    for row in np.flatnonzero(kept < 0.999):
        share, wall = kept[row], radii[row] + 1.5
        middle = eccentricity * radii[row] * (1 - share)
        new = (-reach, middle - share * wall, middle + share * wall, reach)
        source = np.interp(edges, new, (-reach, -wall, wall, reach))
        inner, outer = (np.diff(np.interp(each, edges, sums[row])) for each in (np.clip(source, -wall, wall), source))
        stretch = (reach - share * wall) / (reach - wall)
        result[row] = inner * share ** (1 + thinning) + (outer - inner) * stretch
    return result


def _narrowed(image: Plane, mask: Plane, plan: DrawnNarrowing, rng: Generator) -> None:
    vessel = plan.vessel
    places = np.arange(plan.at - plan.before - 3, plan.at + plan.after + 4)
    # Continued straight past its first point, since an ostial narrowing reaches into the aorta.
    line = curves.smooth(vessel.points, 3)
    line = np.pad(line, ((12, 12), (0, 0)), "reflect", reflect_type="odd")[np.maximum(places + 12, 0)]
    calibre = np.where(
        np.arange(len(vessel.points)) < 12, vessel.calibre[:20].max(), vessel.calibre
    )  # a mask's end is round
    radii = np.interp(places, np.arange(len(vessel.points)), curves.smooth(calibre, 3))
    reach, normals = int(radii.max()) + FLANK, curves.normals(line)
    left, top = corner = np.maximum(line.min(0) - reach - 6, 0).astype(int)
    right, bottom = (line.max(0) + reach + 7).astype(int)
    grey, lumen, line = image[top:bottom, left:right], mask[top:bottom, left:right], line - corner
    logarithm = np.log(grey + 8)
    near = cv2.blur(cv2.dilate(lumen, np.ones((5, 5), np.uint8)), (3, 3))
    shadow = (_background(logarithm, lumen > 0.3) - logarithm) * near

    grid = (line[:, None] + np.arange(-reach, reach + 1)[:, None] * normals[:, None]).astype(np.float32)
    strips = cv2.remap(cv2.merge([shadow, lumen]), grid, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    old, kept = cv2.GaussianBlur(strips[..., 0], (1, 0), 0, sigmaY=1.5), plan.kept(places)
    # A real lumen is seldom round, and displays compress grey values: its depth tells less than its width.
    new = _squeezed(old, kept, radii, plan.eccentricity, rng.uniform(0.15, 1.1))
    # Squeezing sharpens the edges, so the blur of the detector is put back.
    new += (1 - kept[:, None] ** 2) * (cv2.GaussianBlur(new, (0, 0), rng.uniform(0.6, 1.5)) - new)
    thin = _squeezed(strips[..., 1], np.maximum(kept, 1.3 / radii), radii, plan.eccentricity, 0)

    pixels = np.stack(np.meshgrid(*map(np.arange, grey.shape[::-1])), -1).reshape(-1, 2)
    nearest = (np.sum(line**2, 1) - 2 * pixels @ line.T).argmin(1)
    offsets, (nx, ny) = pixels - line[nearest], normals[nearest].T
    across, along = offsets[:, 0] * nx + offsets[:, 1] * ny, offsets[:, 1] * nx - offsets[:, 0] * ny
    back = np.column_stack([across + reach, nearest + along]).reshape(*grey.shape, 2).astype(np.float32)
    changes = cv2.remap(np.dstack([new - old, thin - strips[..., 1]]).astype(np.float32), back, None, cv2.INTER_CUBIC)  # type: ignore[call-overload]
    grey[:] = np.exp(logarithm - changes[..., 0]) - 8
    lumen[:] = np.clip(lumen + changes[..., 1], 0, 1)


def _emptied_beyond(image: Plane, mask: Plane, tree: Tree, plan: DrawnNarrowing, rng: Generator) -> None:
    """Take the contrast out of everything that is fed through the narrowing's tightest point."""
    own = tree.vessels.index(plan.vessel)
    beyond, axes = {own: plan.at}, np.zeros(mask.shape, np.uint8)
    for index, vessel in enumerate(tree.vessels):
        if vessel.parent in beyond and vessel.origin >= beyond[vessel.parent]:
            beyond[index] = 0
        columns, rows = np.clip(np.rint(vessel.points), 0, len(mask) - 1).astype(int).T
        axes[rows, columns] = 1 + (np.arange(len(rows)) >= beyond.get(index, len(rows)))
    fed, gone = (cv2.distanceTransform((axes != kind).view(np.uint8), cv2.DIST_L2, 3) for kind in (1, 2))
    emptied = ((gone < fed) & (mask > 0.1)).astype(np.float32)
    share = cv2.blur(cv2.dilate(emptied, np.ones((7, 7))) * (gone < fed), (3, 3))
    logarithm = np.log(image + 8)
    grain = np.roll(logarithm - cv2.GaussianBlur(logarithm, (0, 0), 1.5), rng.integers(30, 60, 2), (0, 1))
    limit = 2.5 * np.median(np.abs(grain[::4, ::4]))
    empty = _background(logarithm, mask > 0.1) + np.clip(grain, -limit, limit)
    image[:] = np.exp(logarithm + share * (empty - logarithm)) - 8
    mask *= gone >= fed


def draw_narrowing(image: Image, mask: Plane, tree: Tree, plan: DrawnNarrowing, rng: Generator) -> tuple[Plane, Plane]:
    """Copies of a picture and of its vessel mask with the narrowing drawn in, both as float32.

    `image` has grey values of 0-255, and `mask` is from 0 to 1. The new mask runs through all but an occlusion.
    """
    image, mask = image.astype(np.float32), mask.astype(np.float32)
    _narrowed(image, mask, plan, rng)
    if plan.percent >= 100:
        _emptied_beyond(image, mask, tree, plan, rng)
    return image, mask
