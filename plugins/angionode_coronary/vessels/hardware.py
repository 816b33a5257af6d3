"""Clips, leads, wires and catheters: what is there before the contrast, and does not move with the heart."""

from collections.abc import Sequence

import cv2
import numpy as np

from angionode_coronary.images import Image, Mask, Plane, resize
from angionode_coronary.parameters import VESSELS
from angionode_coronary.vessels.mask import without_small_pieces

SIZE = 256


def _darkness(image: Image) -> Plane:
    logarithm = cv2.log(resize(image, (SIZE, SIZE)).astype(np.float32) + 8)
    return cv2.morphologyEx(cv2.GaussianBlur(logarithm, (0, 0), 0.7), cv2.MORPH_BLACKHAT, np.ones((11, 11), np.uint8))


def find_hardware(key_image: Image, other_images: Sequence[Image]) -> Mask:
    """The pixels of the key frame that are as dark, within two pixels, on every other frame.

    All are working images. One of the others should be from before the injection.
    """
    own = _darkness(key_image)
    always = np.min([cv2.dilate(_darkness(image), np.ones((3, 3), np.uint8)) for image in other_images], axis=0)
    still = (always > VESSELS.still_share * cv2.dilate(own, np.ones((3, 3), np.uint8))) & (own > 4 * np.median(own))
    grown = cv2.dilate(without_small_pieces(still, 25).view(np.uint8), np.ones((3, 3), np.uint8))
    return resize(grown * 255, key_image.shape) > 127
