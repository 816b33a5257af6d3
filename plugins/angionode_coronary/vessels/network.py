"""The vessel network, detail.onnx, at inference."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from angionode.plugin import Network, OnDevice
from angionode_coronary.images import Image, local_contrast
from angionode_coronary.models import SIDE_BY_SIDE


@dataclass(frozen=True)
class VesselMaps:
    """`logits` is each working pixel's log-odds of vessel. `features` is the decoder's 16 maps, of any size."""

    logits: Image
    features: OnDevice | Image

    @cached_property
    def probability(self) -> Image:
        return sigmoid(self.logits)


def sigmoid(logits: Image) -> Image:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class VesselNetwork:
    def __init__(self, path: Path) -> None:
        self._network = Network(path, half=True, side_by_side=SIDE_BY_SIDE)

    @property
    def device(self) -> str:
        return self._network.device

    def __call__(self, image: Image, contrast: Image | None = None) -> VesselMaps:
        """Read a working image, or its local contrast if that is at hand."""
        batch = (local_contrast(image) if contrast is None else contrast)[None, None]
        logits, features = self._network(batch, "logits", "features", keep=["features"])
        return VesselMaps(logits[0, 0], features)
