"""Lesions: where the lesion network sees one along a vessel, joined with where the diameter dips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.images import WORKING_SIZE, Image
from angionode_coronary.qca.narrowing import Narrowing, narrowings, tightest
from angionode_coronary.qca.profile import LONGEST_LESION, Centreline, Profile, measure_profiles

UNMEASURED = "not measurable: no clear lumen with a healthy reference in this view"
DIFFUSE = "not measurable: it looks diseased, but its diameter shows no distinct dip in this view"


@dataclass(frozen=True)
class Criteria:
    """A stretch of `shortest` working pixels whose belief stays over `extent` is a candidate.

    It is reported if its peak belief plus `weight` times its stenosis (0-1) reaches `reported`. Under `least_percent`
    it gets no figures, since the reference of a long lesion is narrowed too, and they would be falsely calming.
    A dip of `alone` percent in a vessel of `alone_width` working pixels needs only the belief `alone_belief`.
    """

    extent: float = 0.5
    shortest: int = 22
    weight: float = 0.3
    reported: float = 0.75
    least_percent: float = 20
    alone: float = 60
    alone_width: float = 9
    alone_belief: float = 0.2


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
    other_places: tuple[int, ...] = ()


def to_source(points: Image, scale: float) -> Image:
    return (points + 0.5) * scale - 0.5


def _lumen(line: Centreline, stretch: slice) -> Image:
    """Drawn as ARCADE's annotators do: a little wide, and only halfway into the narrowing."""
    radii = (line.radii + curves.envelope(line.radii, LONGEST_LESION)) / 2 + 1
    points, reach = line.points[stretch], (curves.normals(line.points) * radii[:, None])[stretch]
    outline = np.rint(np.vstack([points + reach, (points - reach)[::-1]])).astype(np.int32)
    return cv2.fillPoly(np.zeros((WORKING_SIZE, WORKING_SIZE), np.uint8), [outline], 1) > 0


def _seen(belief: Image, criteria: Criteria) -> list[slice]:
    return [each for each in curves.stretches(belief > criteria.extent) if each.stop - each.start >= criteria.shortest]


def _worth_measuring(line: Centreline, belief: Image, criteria: Criteria) -> bool:
    """A mask overstates a narrow lumen, so half of the dip that would count alone is enough here."""
    healthy = curves.envelope(line.radii, LONGEST_LESION)
    dips = (line.radii < (1 - criteria.alone / 200) * healthy) & (2 * healthy > 0.8 * criteria.alone_width)
    return bool(_seen(belief, criteria) or (belief[dips] >= criteria.alone_belief).any())


def _on_one_vessel(
    line: Centreline, belief: Image, profile: Profile, scale: float, criteria: Criteria
) -> Iterator[Lesion]:
    places = np.arange(len(belief))
    for stretch in _seen(belief, criteria):
        peak = stretch.start + int(belief[stretch].argmax())
        narrowing = tightest(profile, (places >= stretch.start) & (places < stretch.stop))
        if narrowing and narrowing.percent >= criteria.least_percent:
            if belief[peak] + criteria.weight * narrowing.percent / 100 >= criteria.reported:
                yield Lesion(_lumen(line, stretch), narrowing.centre, narrowing, float(belief[peak]))
        elif belief[peak] >= criteria.reported:
            note = DIFFUSE if narrowing else UNMEASURED
            yield Lesion(_lumen(line, stretch), profile.points[peak], None, float(belief[peak]), note)
    for narrowing in narrowings(profile, criteria.alone):
        stretch = slice(narrowing.start, narrowing.end + 1)
        wide = narrowing.reference[narrowing.narrowest] >= criteria.alone_width * scale
        if wide and (strongest := float(belief[stretch].max())) >= criteria.alone_belief:
            yield Lesion(_lumen(line, stretch), narrowing.centre, narrowing, strongest)


def find_lesions(
    image: Image, lines: Sequence[Centreline], beliefs: Sequence[Image], scale: float, criteria: Criteria
) -> list[Lesion]:
    """The tightest first. `image` is the source's `attenuation`; `lines` are in working pixels."""
    suspects = [pair for pair in zip(lines, beliefs, strict=True) if _worth_measuring(*pair, criteria)]
    enlarged = [replace(line, points=to_source(line.points, scale), radii=line.radii * scale) for line, _ in suspects]
    distinct: list[Lesion] = []
    taken = np.zeros((WORKING_SIZE, WORKING_SIZE), bool)
    found = [
        lesion
        for (line, belief), profile in zip(suspects, measure_profiles(image, enlarged, scale), strict=True)
        for lesion in _on_one_vessel(line, belief, profile, scale, criteria)
    ]
    for lesion in sorted(found, key=lambda lesion: -np.count_nonzero(lesion.mask) * lesion.belief):
        # Two lesions may touch at a branch point. One that lies largely in another is the same.
        if np.count_nonzero(lesion.mask & taken) < 0.3 * np.count_nonzero(lesion.mask):
            distinct.append(replace(lesion, mask=lesion.mask & ~taken))
            taken |= lesion.mask
    return sorted(distinct, key=lambda lesion: -(lesion.narrowing.percent if lesion.narrowing else 0))
