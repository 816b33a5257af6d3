"""The detail network at inference."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from angionode.plugin import Network
from angionode_coronary.images import Image, local_contrast

STRIDE = 32


@dataclass(frozen=True)
class Detail:
    """For each pixel, the log-odds of vessel, and the decoder's 16 maps (first axis)."""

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

    def __call__(self, image: Image) -> Detail:
        rows, columns = image.shape
        padded = np.pad(local_contrast(image), ((0, -rows % STRIDE), (0, -columns % STRIDE)))
        logits, features = self._network(padded[None, None])
        return Detail(logits[0, 0, :rows, :columns], features[0, :, :rows, :columns])
