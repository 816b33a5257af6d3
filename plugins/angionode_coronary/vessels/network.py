"""The detail network at inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from angionode.plugin import Network, OnDevice
from angionode_coronary.images import Image, local_contrast


@dataclass(frozen=True)
class Detail:
    """For each pixel, the log-odds of vessel. `features` holds the decoder's 16 maps, which may be smaller, for the
    whole batch in which this frame had the `place`."""

    logits: Image
    features: OnDevice | Image
    place: int = 0

    @cached_property
    def probability(self) -> Image:
        return sigmoid(self.logits)


def sigmoid(logits: Image) -> Image:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class DetailNetwork:
    def __init__(self, path: Path) -> None:
        self._network = Network(path, half=True)

    @property
    def device(self) -> str:
        return self._network.device

    def __call__(self, image: Image) -> Detail:
        return self.batch([local_contrast(image)])[0]

    def batch(self, contrasts: Sequence[Image]) -> list[Detail]:
        logits, features = self._network(np.stack(contrasts)[:, None], "logits", "features", keep=["features"])
        return [Detail(each[0], features, place) for place, each in enumerate(logits)]
