"""Finding a place again in another heartbeat, in a crop and without a network."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.images import Image, resize
from angionode_coronary.lesions.lesions import Lesion
from angionode_coronary.qca.narrowing import Narrowing, tightest
from angionode_coronary.qca.profile import Centreline, measure_profiles

SIZE, PATCH, SEARCH = 256, 22, 28
"""Matching is done at this size, with a patch and a search of these half-widths."""
LIKENESS = 0.6
FLANK = 40


class Matcher:
    """Takes `attenuation` images of two frames."""

    def __init__(self, first: Image, second: Image) -> None:
        self.first, self.second = first, second
        self._zoom = SIZE / max(first.shape)

    @cached_property
    def _maps(self) -> list[Image]:
        return [self._vessels(image) for image in (self.first, self.second)]

    def _vessels(self, image: Image) -> Image:
        small = resize(image, tuple(round(n * self._zoom) for n in image.shape))
        hat = cv2.morphologyEx(cv2.GaussianBlur(small, (0, 0), 0.8), cv2.MORPH_TOPHAT, np.ones((13, 13), np.uint8))
        return np.pad(hat, 2 * (PATCH + SEARCH))

    def shift(self, point: Image, guess: Image | None = None, patch: int = PATCH, search: int = SEARCH) -> Image | None:
        """How far the surroundings of a point have moved, or None if nothing is like them."""
        x, y = np.rint(point * self._zoom).astype(int) + 2 * (PATCH + SEARCH)
        dx, dy = np.rint((0, 0) if guess is None else guess * self._zoom).astype(int)
        wide = patch + search
        template = self._maps[0][y - patch : y + patch + 1, x - patch : x + patch + 1]
        around = self._maps[1][y + dy - wide : y + dy + wide + 1, x + dx - wide : x + dx + wide + 1]
        _, likeness, _, best = cv2.minMaxLoc(cv2.matchTemplate(around, template, cv2.TM_CCOEFF_NORMED))
        return (np.add(best, (dx, dy)) - search) / self._zoom if likeness >= LIKENESS else None


def remeasure(narrowing: Narrowing, matcher: Matcher, scale: float) -> Narrowing | None:
    """Carry the centreline round a narrowing over to the second frame, bending it with the heart, and measure there."""
    whole = matcher.shift(narrowing.centre)
    if whole is None:
        return None
    profile = narrowing.profile
    first, last = max(narrowing.start - FLANK, 0), min(narrowing.end + FLANK, len(profile.points) - 1)
    places, anchors = np.arange(first, last + 1), np.linspace(first, last, 6).astype(int)
    local = [matcher.shift(profile.points[anchor], whole, PATCH // 2, 5) for anchor in anchors]
    shifts = np.array([whole if shift is None else shift for shift in local])
    points = profile.points[places] + curves.smooth(
        np.column_stack([np.interp(places, anchors, s) for s in shifts.T]), 6
    )
    forks = tuple(fork - first for fork in profile.forks if first <= fork <= last)
    line = Centreline(points, narrowing.reference[places] / 2, profile.valid[places], forks)
    again = tightest(measure_profiles(matcher.second, [line], scale)[0], np.abs(places - narrowing.narrowest) <= 10)
    if again is None or again.profile.valid.sum() < 0.7 * line.clear.sum():
        return None
    # A healthy lumen of another calibre means that the line has landed on another vessel, or on an overlap.
    calibre = again.reference[again.narrowest] / narrowing.reference[narrowing.narrowest]
    return again if 0.75 < calibre < 1.33 else None


def checked_on(lesion: Lesion, matchers: list[Matcher], scale: float) -> Lesion:
    if lesion.narrowing is None:
        return lesion
    again = [remeasure(lesion.narrowing, matcher, scale) for matcher in matchers]
    places = tuple(place for place, each in enumerate(again, 1) if each)
    return replace(lesion, others=tuple(e.percent for e in again if e), checked=len(matchers), other_places=places)
