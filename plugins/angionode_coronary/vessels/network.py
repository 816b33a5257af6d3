"""The detail network at inference."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from angionode.plugin import Network
from angionode_coronary.images import Image, local_contrast


@dataclass(frozen=True)
class Detail:
    """For each pixel, the log-odds of vessel, and the decoder's 16 maps (first axis), which may be smaller."""

    logits: Image
    features: Image

    @property
    def probability(self) -> Image:
        return sigmoid(self.logits)


def sigmoid(logits: Image) -> Image:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class DetailNetwork:
    def __init__(self, path: Path) -> None:
        self._network = Network(path)
        self.device = self._network.device

    def __call__(self, image: Image) -> Detail:
        logits, features = self._network(local_contrast(image)[None, None])
        return Detail(logits[0, 0], features[0])
