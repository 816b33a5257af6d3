"""The lesion network at inference."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from angionode.plugin import Network
from angionode_coronary.images import Image
from angionode_coronary.lesions.strips import COLUMNS, Strip, packed, unpacked
from angionode_coronary.models import outdated

ROWS = 256
"""Inputs are padded to a multiple of this, since a GPU plans anew for each length."""


class LesionNetwork:
    def __init__(self, path: Path) -> None:
        self._network = Network(path, half=True)
        if self._network.shapes["image"][-1] != COLUMNS:
            raise outdated(path)

    def __call__(self, strips: Mapping[int, Strip]) -> dict[int, Image]:
        """For each point of each vessel, the belief from 0 to 1 that it lies in a lesion, under the strip's own key."""
        if not strips:
            return {}
        rows, spans = packed(list(strips.values()))
        (logits,) = self._network(np.pad(rows, ((0, -len(rows) % ROWS), (0, 0)))[None])
        return dict(zip(strips, unpacked(logits[0], list(strips.values()), spans), strict=True))
