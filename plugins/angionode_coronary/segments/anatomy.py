"""The anatomy network at inference: names, side, lesions and the gate, from one look at the whole frame."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from angionode.plugin import Network
from angionode_coronary.images import Image, local_contrast, resize
from angionode_coronary.vessels.network import sigmoid

SIZE = 256
OUTPUTS = ("names", "lesions", "tree", "presence", "left", "filled")


def anatomy_planes(image: Image, vessels: Image) -> Image:
    """Local contrast, vessel probability, and the plain picture, whose spine and diaphragm tell the view."""
    grey = image.astype(np.float32)
    plain = np.clip((grey - grey.mean()) / (grey.std() + 1e-6), -3, 3)
    return np.dstack([0.6 * local_contrast(grey), 4 * vessels, 0.5 * plain])
