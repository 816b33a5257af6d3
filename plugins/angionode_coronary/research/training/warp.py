"""Random geometry for training."""

import cv2
import numpy as np

from angionode_coronary.images import Image


def view(centre: tuple[float, float], size: int, degrees: float, zoom: float, stretch: float = 1) -> Image:
    """The affine map that puts the source point (x, y) in the middle of a square of this size.

    A negative stretch mirrors.
    """
    linear = np.diag([stretch, 1 / abs(stretch)]) @ cv2.getRotationMatrix2D((0, 0), degrees, zoom)[:, :2]
    return np.column_stack([linear, (size - 1) / 2 - linear @ centre])


def warp(image: Image, matrix: Image, size: int, interpolation: int = cv2.INTER_LINEAR) -> Image:
    return cv2.warpAffine(image, matrix, (size, size), flags=interpolation)


def bent_view(size: int, rng: np.random.Generator, mirror: bool = False) -> Image:
    """For each pixel of a turned, zoomed and gently bent view, its source (x, y) as shares of the picture."""
    stretch = np.exp(rng.normal(0, 0.06)) * (-1 if mirror else 1)
    matrix = view((0, 0), 1, rng.normal(0, 10), np.exp(rng.normal(0, 0.11)), stretch)[:, :2]
    axis = (np.arange(size, dtype=np.float32) + 0.5) / size - 0.5
    bend = cv2.resize(rng.normal(0, 0.018, (4, 4, 2)).astype(np.float32), (size, size), interpolation=cv2.INTER_CUBIC)
    source = np.dstack(np.meshgrid(axis, axis)) @ matrix.T + bend + rng.normal(0.5, 0.04, 2)
    return np.asarray(source, np.float32)
