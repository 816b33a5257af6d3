"""Cines rearranged so that a frame's position says nothing, each with the frames that are a right choice."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from angionode_coronary.images import Image
from angionode_coronary.research.datasets import Cine

FRAME_RATE = 7.0
Trial = tuple[list[Image], set[int]]
Variation = Callable[[Cine, Sequence[Image], np.random.Generator], Trial]


def _picked(cine: Cine, frames: Sequence[Image], order: Sequence[int]) -> Trial:
    right = {place for place, index in enumerate(order) if cine.first_filled <= index + 1 <= cine.last_filled}
    return [frames[index] for index in order], right


def _to_and_fro(indices: Sequence[int], length: int) -> list[int]:
    return [int(index) for index in np.pad(indices, (0, length), "symmetric")[len(indices) :]]


def as_recorded(cine: Cine, frames: Sequence[Image], rng: np.random.Generator) -> Trial:
    return _picked(cine, frames, range(len(frames)))


def lengthened(cine: Cine, frames: Sequence[Image], rng: np.random.Generator) -> Trial:
    """Up to twice as many unfilled frames again, before and after."""
    before, after = rng.integers(0, 2 * len(frames), 2)
    opening = list(range(max(cine.last_empty, 2)))
    ending = list(range(cine.last_filled, len(frames)))[-3:] or opening
    return _picked(cine, frames, [*_to_and_fro(opening, before), *range(len(frames)), *_to_and_fro(ending, after)])


def cut(cine: Cine, frames: Sequence[Image], rng: np.random.Generator) -> Trial:
    """Ends soon after it fills, or starts shortly before it washes out."""
    if rng.random() < 0.5:
        return _picked(cine, frames, range(cine.first_filled + 3))
    return _picked(cine, frames, range(cine.last_filled - 5, len(frames)))


def shaken(cine: Cine, frames: Sequence[Image], rng: np.random.Generator) -> Trial:
    """All but one filled heartbeat is jolted and blurred."""
    start = int(rng.integers(cine.first_filled - 1, cine.last_filled - 4))
    calm = set(range(start, start + 6))

    def shake(frame: Image) -> Image:
        jolt = np.column_stack([np.eye(2), rng.normal(0, 5, 2)])
        return cv2.GaussianBlur(
            cv2.warpAffine(frame, jolt, frame.shape[::-1], borderMode=cv2.BORDER_REFLECT), (0, 0), 2
        )

    return [frame if index in calm else shake(frame) for index, frame in enumerate(frames)], calm


def badly_started(cine: Cine, frames: Sequence[Image], rng: np.random.Generator) -> Trial:
    """A blank frame, then three noisy ones while the exposure settles."""
    first = frames[0].astype(np.float32)
    settling = [gain * first + rng.normal(0, 8, first.shape) for gain in (0.2, 1.7, 0.6)]
    opening = [np.clip(frame, 0, 255).astype(np.uint8) for frame in (0 * first, *settling)]
    return [*opening, *frames], {index + len(opening) for index in as_recorded(cine, frames, rng)[1]}


VARIATIONS: tuple[Variation, ...] = (as_recorded, lengthened, cut, badly_started, shaken)
