"""The ensemble's features at chosen pixels. Training and inference both get them from `Features`."""

from functools import cache

import cv2
import numpy as np

from angionode.plugin import Network, OnDevice
from angionode_coronary.images import WORKING_SIZE, Image, resize, sample
from angionode_coronary.models import Models
from angionode_coronary.vessels import filters, preprocess
from angionode_coronary.vessels.network import VesselMaps
from angionode_coronary.vessels.pyramid import Pyramid

PROFILES = ("Frangi", "matched", "gradient", "granular", "Gabor")
FILTER_NAMES = (*(f"{name} {part}" for name in PROFILES for part in ("max", "mean", "variance", "IQR")), "confidence")
NAMES = (*FILTER_NAMES, *(f"decoder {number}" for number in range(1, 17)), "network log-odds")
"""The paper's 37, and the network's own answer: its decoder maps are at half size and do not hold the last word."""

GRID = 16
LINEAR, MORPHOLOGICAL = 2.6, 5.0
"""The least width, in pixels of a pyramid level, at which each kind of filter is still accurate."""


def z_profile(responses: Image) -> Image:
    """Maximum, mean, variance and interquartile range over the scales: (point, scale) to (point, 4)."""
    ranked = np.sort(np.ascontiguousarray(responses), axis=1)
    count = ranked.shape[1]
    low, high = (np.maximum(1 - np.abs(np.arange(count) - share * (count - 1)), 0) for share in (0.25, 0.75))
    mean, spread = (ranked @ weights.astype(np.float32) for weights in (np.full(count, 1 / count), high - low))
    return np.column_stack([ranked[:, -1], mean, np.einsum("ps,ps->p", ranked, ranked) / count - mean**2, spread])


@cache
def _assembler() -> Network:
    return Network(Models().path("features"))


class Features:
    def __init__(self, image: Image, field: Image, vessels: VesselMaps, catheter: float) -> None:
        widths = preprocess.scales(catheter)
        clean = Pyramid(preprocess.denoised(image))
        enhanced = Pyramid(preprocess.top_bottom_hat(clean, widths))
        diffused = Pyramid(preprocess.diffused(clean.levels[0], catheter))
        matched = [filters.matched(*clean.at(width, LINEAR)) for width in widths]
        self._maps = [
            [filters.frangi(*diffused.at(width, LINEAR)) for width in widths],
            matched,
            [filters.gradient_magnitude(*clean.at(width, LINEAR)) for width in widths],
            [enhanced.levels[0], *(filters.closing(*enhanced.at(width, MORPHOLOGICAL)) for width in widths)],
            [filters.gabor(*enhanced.at(width, LINEAR)) for width in widths],
            [filters.confidence(*clean.at(width, LINEAR), depth) for width, depth in zip(widths, matched, strict=True)],
        ]
        self._vessels = vessels
        on_grid = np.zeros_like(field)
        on_grid[GRID // 2 :: GRID, GRID // 2 :: GRID] = True
        self._grid = np.flatnonzero(on_grid & field if (on_grid & field).any() else on_grid)
        self._enhanced = resize(enhanced.levels[0], (WORKING_SIZE, WORKING_SIZE))

    def bright(self) -> Image:
        """Pixels above the enhanced picture's median, with all their neighbours: at half size, edges look bright.

        Floats do not saturate, so there is no peak to leave out first, as the paper did.
        """
        darkest_nearby = cv2.erode(self._enhanced, np.ones((7, 7), np.uint8))
        return darkest_nearby > np.median(self._enhanced.flat[self._grid])

    def on_device(self, points: Image) -> OnDevice:
        """(point, feature) in the order of NAMES. The 37 are standardised by their values on a grid over the field."""
        both = np.concatenate([self._grid, points])
        frangi, matched, gradient, closings, gabor, confidence = (sample(maps, both) for maps in self._maps)
        profiles = [z_profile(each) for each in (frangi, matched, gradient, np.diff(closings, axis=1), gabor)]
        responses = np.hstack([*profiles, confidence.max(1, keepdims=True)])
        places = (np.column_stack(divmod(both, WORKING_SIZE)[::-1]).astype(np.float32) + 0.5) * (2 / WORKING_SIZE) - 1
        vessels, usual = self._vessels, len(self._grid)
        inputs = {
            "maps": vessels.features,
            "logits": vessels.logits.flat[points][:, None],
        }
        for kind, part in (("usual", slice(usual)), ("wanted", slice(usual, None))):
            inputs |= {f"{kind}_points": places[None, None, part], f"{kind}_filters": responses[part]}
        return _assembler()(inputs, keep=["features"])[0]

    def at(self, points: Image) -> Image:
        return np.array(self.on_device(points).numpy()) if len(points) else np.zeros((0, len(NAMES)), np.float32)
