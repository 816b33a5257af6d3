"""The lesion detector at inference. It reads the picture itself, so a lumen that vanishes is something to see."""

from enum import IntEnum

import numpy as np

from angionode.plugin import Network
from angionode_coronary.images import Plane
from angionode_coronary.models import SIDE_BY_SIDE, Models
from angionode_coronary.vessels.network import sigmoid

STRIDE = 4
"""The side, in working pixels, of a cell of the maps."""


class Head(IntEnum):
    """The detector's maps."""

    TIGHT = 0
    """The tightest point of a stenosis."""
    STRETCH = 1
    """A diseased stretch, as ARCADE's annotators mark it."""
    PERCENT = 2
    """Near a narrowing, the share of the diameter that is lost."""
    OCCLUSION = 3
    """The end of a stump."""
    OSTIUM = 4
    """Where the artery begins, at the catheter's tip."""
    VESSEL = 5
    """The share of the cell that is vessel, by which frames are matched."""


def detect(network: Network, contrast: Plane) -> Plane:
    """From a working frame's local contrast to (`Head`, row, column) values from 0 to 1."""
    return sigmoid(network(np.ascontiguousarray(contrast[None, None]))[0][0])


def detect_both_ways(network: Network, contrast: Plane) -> Plane:
    """The mean of `detect` on the picture and on its mirror image, whose errors differ."""
    return (detect(network, contrast) + detect(network, contrast[:, ::-1])[..., ::-1]) / 2


def load_detector(models: Models, device: str) -> Network:
    """The detector in the form that suits the device: int8 for the CPU, and float16 for CUDA."""
    return Network(models.form_for(device, cpu="detector-int8", cuda="detector"), half=True, side_by_side=SIDE_BY_SIDE)
