"""Every filter runs at the coarsest size at which its scale still spans a few pixels."""

import numpy as np

from angionode_coronary.images import WORKING_SIZE, Image, resize

BASE = WORKING_SIZE // 2
SMALLEST = 32


class Pyramid:
    """A picture of `BASE` pixels and its halvings."""

    def __init__(self, image: Image) -> None:
        self.levels = [image]
        while len(self.levels[-1]) > SMALLEST:
            self.levels.append(resize(self.levels[-1], (len(self.levels[-1]) // 2,) * 2))

    def at(self, width: float, least: float) -> tuple[Image, float]:
        """The smallest level on which `width` working pixels are `least` or more, and that width there."""
        level = int(np.clip(np.log2(width * BASE / WORKING_SIZE / least), 0, len(self.levels) - 1))
        return self.levels[level], width * len(self.levels[level]) / WORKING_SIZE
