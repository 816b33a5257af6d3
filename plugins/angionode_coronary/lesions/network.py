"""The lesion network at inference."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from angionode.plugin import Network
from angionode_coronary.images import Image
from angionode_coronary.lesions.strips import Strip, packed, unpacked

ROWS = 256
"""Inputs are padded to a multiple of this, since a GPU plans anew for each length."""


class LesionNetwork:
    def __init__(self, path: Path) -> None:
        self._network = Network(path, half=True)

    def __call__(self, strips: Sequence[Strip]) -> list[Image]:
        """For each point of each vessel, the belief from 0 to 1 that it lies in a lesion."""
        rows, spans = packed(strips)
        (logits,) = self._network(np.pad(rows, ((0, -len(rows) % ROWS), (0, 0)))[None])
        return unpacked(logits[0], strips, spans)
