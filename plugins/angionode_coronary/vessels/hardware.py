"""Clips, leads, wires and catheters: what is there before the contrast, and does not move with the heart."""

from collections.abc import Sequence

import cv2
import numpy as np

from angionode_coronary.images import WORKING_SIZE, Image, Mask, Plane, resize
from angionode_coronary.parameters import VESSELS
from angionode_coronary.vessels.mask import pieces_where, without_small_pieces

SIZE = 256
_NEAR = np.ones((3, 3), np.uint8)


def _darkness(image: Image) -> Plane:
    logarithm = cv2.log(resize(image, (SIZE, SIZE)).astype(np.float32) + 8)
    return cv2.morphologyEx(cv2.GaussianBlur(logarithm, (0, 0), 0.7), cv2.MORPH_BLACKHAT, np.ones((11, 11), np.uint8))


def _aligned(empty: Plane, own: Plane) -> Plane:
    """The empty frame's darkness, moved to where the key frame shows the most of it."""
    reach = VESSELS.drift * SIZE // WORKING_SIZE
    match = cv2.matchTemplate(own, empty[reach:-reach, reach:-reach], cv2.TM_CCOEFF_NORMED)
    return np.roll(empty, np.subtract(cv2.minMaxLoc(match)[3], reach), (1, 0))


def still_pixels(key_image: Image, other_images: Sequence[Image], empty_image: Image | None) -> Mask:
    """The pixels of the key frame that are as dark, within two pixels, on every other frame.

    All are working images. `empty_image` is from before the injection, if the run has such a frame.
    """
    own, others = _darkness(key_image), [_darkness(image) for image in other_images]
    if empty_image is not None:
        empty = _darkness(empty_image)
        others.append(np.maximum(empty, _aligned(empty, own)))
    always = np.min([cv2.dilate(each, _NEAR) for each in others], axis=0)
    still = (always > VESSELS.still_share * cv2.dilate(own, _NEAR)) & (own > 4 * np.median(own))
    return resize(cv2.dilate(without_small_pieces(still, 25).view(np.uint8), _NEAR) * 255, key_image.shape) > 127


def find_hardware(still: Mask, seen: Mask, on_tree: Plane, has_empty_frame: bool) -> Mask:
    """The pieces of `still` that are no artery. An artery that moves along its own course is still too, in places.

    `seen` is what the vessel network takes for vessels, and `on_tree` the anatomy network's log-odds of artery.
    """
    highest, smallest = VESSELS.hardware if has_empty_frame else VESSELS.hardware_with_no_empty_frame
    if np.count_nonzero(still & seen) > VESSELS.most_hardware * np.count_nonzero(seen):
        return np.zeros_like(still)
    return pieces_where(still, lambda area, total: (total < 0) & (area >= smallest), (on_tree - highest) * seen)
