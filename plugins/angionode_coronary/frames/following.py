"""Following the arteries from the key frame to the others, by optical flow."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from angionode_coronary.images import Image, Plane, Points, resize
from angionode_coronary.parameters import FRAMES

SIZE = 128
"""Flow is found at this size, which is that of the lesion detector's maps."""
_GRID = np.dstack(np.meshgrid(*[np.arange(SIZE, dtype=np.float32)] * 2))


@dataclass(frozen=True, eq=False)
class Motion:
    """Where each cell of the key frame lies in another frame.

    Attributes:
        places: (SIZE, SIZE, 2), the x and y there, in cells.
        trust: (SIZE, SIZE), from 0 to 1: whether the vessels there look alike. It is low where the flow has lost its
            way, and where a vessel has not filled.
    """

    places: Points
    trust: Plane

    def to_key_frame(self, plane: Plane) -> Plane:
        """A (SIZE, SIZE) map of the other frame, moved onto the key frame."""
        return _moved(plane, self.places)

    def at_size(self, size: int) -> "Motion":
        """The same motion, for square maps of another size."""
        places = (resize(self.places, (size, size)) + 0.5) * (size / SIZE) - 0.5
        return Motion(places, resize(self.trust, (size, size)))


def _moved(plane: Plane, places: Points, border: int = cv2.BORDER_CONSTANT) -> Plane:
    return cv2.remap(plane, places, None, cv2.INTER_LINEAR, borderMode=border)  # type: ignore[call-overload]


def _for_flow(vessels: Plane) -> Image:
    """The vessels with a halo, so that a match is felt from afar."""
    return cv2.convertScaleAbs(0.5 * vessels + cv2.GaussianBlur(vessels, (0, 0), 2.5), alpha=170)


def _motion(key: Plane, other: Plane, places: Points) -> Motion:
    own, found = (cv2.blur(each, (3, 3)) for each in (key, _moved(other, places)))
    shared, total = (cv2.GaussianBlur(each, (0, 0), 4) for each in (2 * own * found, own * own + found * found))
    low, high = FRAMES.likeness
    return Motion(places, np.clip((shared / (total + 1e-3) - low) / (high - low), 0, 1))


def follow(key_frame: int, vessels: Mapping[int, Plane]) -> dict[int, Motion]:
    """The motion from the key frame to each frame, itself included.

    `vessels` holds the vessel probability of each frame by its index, at any square size. The way to a far frame leads
    through those between; one that shows the heart as the key frame does is also tried directly.
    """
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(1)
    flow.setPatchSize(8)
    flow.setPatchStride(4)
    flow.setVariationalRefinementIterations(3)
    small = {index: resize(plane, (SIZE, SIZE)) for index, plane in vessels.items()}
    key, motions = small[key_frame], {key_frame: Motion(_GRID, np.ones((SIZE, SIZE), np.float32))}
    haloed = {index: _for_flow(plane) for index, plane in small.items()}

    def corrected(index: int, guess: Points) -> Points:
        """A better guess of the places, so that errors do not add up along a chain of frames."""
        rest = flow.calc(haloed[key_frame], _moved(haloed[index], guess), None)  # type: ignore[call-overload]
        return _moved(guess, _GRID + rest, cv2.BORDER_REPLICATE)

    for side in (sorted(i for i in small if i > key_frame), sorted((i for i in small if i < key_frame), reverse=True)):
        for before, index in zip([key_frame, *side], side, strict=False):
            step = _GRID + flow.calc(haloed[before], haloed[index], None)  # type: ignore[call-overload]
            guess = _moved(step, motions[before].places, cv2.BORDER_REPLICATE)
            motions[index] = _motion(key, small[index], guess if before == key_frame else corrected(index, guess))
            if before != key_frame and np.average(motions[index].trust, weights=key + 1e-6) < 0.7:
                direct = _motion(key, small[index], corrected(index, _GRID))
                motions[index] = max(motions[index], direct, key=lambda motion: float(np.sum(motion.trust * key)))
    return motions
