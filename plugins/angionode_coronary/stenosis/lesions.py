"""Lesions: where the anatomy network sees one, joined with where the diameter dips."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from angionode_coronary.images import Image
from angionode_coronary.stenosis import curves
from angionode_coronary.stenosis.narrowing import Narrowing, narrowings, tightest
from angionode_coronary.stenosis.profile import Profile

UNMEASURED = "not measurable: no clear lumen with a healthy reference in this view"


@dataclass(frozen=True)
class Criteria:
    """A place whose belief peaks at `seen` is a candidate, as far as the belief stays over `extent`.

    It is reported if its belief plus `weight` times its stenosis (0-1) reaches `reported`.
    A dip of `alone` percent in a vessel of `alone_width` working pixels needs only the belief `alone_belief`.
    """

    seen: float = 0.5
    extent: float = 0.45
    weight: float = 0.6
    reported: float = 0.85
    least_percent: float = 20
    unmeasured: float = 0.75
    alone: float = 60
    alone_width: float = 9
    alone_belief: float = 0.1


@dataclass(frozen=True, eq=False)
class Lesion:
    """`mask` is the lumen along it in the working frame; `centre` is in source pixels.

    `others` is its percent stenosis on the other key frames that could be measured, of `checked` in all.
    """

    mask: Image
    centre: Image
    narrowing: Narrowing | None
    belief: float
    note: str | None = None
    occlusion: bool = False
    others: tuple[float, ...] = ()
    checked: int = 0


def to_working(points: Image, scale: float) -> Image:
    return (points + 0.5) / scale - 0.5


def to_source(points: Image, scale: float) -> Image:
    return (points + 0.5) * scale - 0.5


def _along(narrowing: Narrowing, scale: float, shape: tuple[int, ...]) -> Image:
    """The lumen from the lesion's start to its end."""
    stretch = slice(narrowing.start, narrowing.end + 1)
    points = to_working(narrowing.course, scale)
    reach = curves.normals(narrowing.profile.points)[stretch] * (
        narrowing.profile.diameters[stretch, None] / scale / 2 + 0.5
    )
    outline = np.rint(np.vstack([points + reach, (points - reach)[::-1]])).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [outline], 1) > 0


def _candidates(
    belief: Image, lumen: Image, profiles: Sequence[Profile], scale: float, criteria: Criteria
) -> list[Lesion]:
    reach = cv2.dilate(lumen.view(np.uint8), np.ones((7, 7), np.uint8))
    count, places, stats, _ = cv2.connectedComponentsWithStats((belief > criteria.extent) * reach)
    lesions = []
    for place in np.flatnonzero(stats[1:count, cv2.CC_STAT_AREA] > 100) + 1:
        zone = places == place
        peak, mask = float(belief[zone].max()), zone & lumen
        if peak < criteria.seen or not mask.any():
            continue
        crossed = [(each, curves.values_at(zone, to_working(each.points, scale))) for each in profiles]
        # Of the vessels that pass through, the one that the network means is the one it follows furthest.
        profile, within = max(crossed, key=lambda pair: pair[1].sum(), default=(None, None))
        narrowing = tightest(profile, within) if profile else None
        if narrowing:
            lesions.append(Lesion(mask | _along(narrowing, scale, mask.shape), narrowing.centre, narrowing, peak))
        else:
            centre = np.array(np.unravel_index(np.argmax(belief * mask), mask.shape)[::-1])
            lesions.append(Lesion(mask, to_source(centre, scale), None, peak, UNMEASURED))
    return lesions


def _convincing(lesion: Lesion, criteria: Criteria) -> bool:
    if lesion.narrowing is None:
        return lesion.belief >= criteria.unmeasured
    percent = lesion.narrowing.percent
    return percent >= criteria.least_percent and lesion.belief + criteria.weight * percent / 100 >= criteria.reported


def find_lesions(
    belief: Image, lumen: Image, profiles: Sequence[Profile], scale: float, criteria: Criteria
) -> list[Lesion]:
    """The tightest first. `belief` and `lumen` are working-size; `profiles` are in source pixels."""
    lesions = [each for each in _candidates(belief, lumen, profiles, scale, criteria) if _convincing(each, criteria)]
    for narrowing in (each for profile in profiles for each in narrowings(profile, criteria.alone)):
        mask = _along(narrowing, scale, lumen.shape)
        peak = float(belief[mask].max(initial=0))
        wide = narrowing.reference[narrowing.narrowest] >= criteria.alone_width * scale
        if wide and peak >= criteria.alone_belief:
            lesions.append(Lesion(mask, narrowing.centre, narrowing, peak))
    distinct: list[Lesion] = []
    for lesion in lesions:
        if not any((lesion.mask & other.mask).any() for other in distinct):
            distinct.append(lesion)
    return sorted(distinct, key=lambda lesion: -(lesion.narrowing.percent if lesion.narrowing else 0))
