"""The working size and grey scale that training and inference share."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
"""A picture: (row, column), or (row, column, channel)."""
Mask = NDArray[np.bool_]
"""True or false for each pixel of a picture, or for each point of a line."""
Plane = NDArray[Any]
"""A number for each pixel of a picture, or for each point of a line."""
Points = NDArray[Any]
"""(point, 2) as x and y, that is column and row, from 0; or one such point."""

WORKING_SIZE = 512


def resize(image: Image, shape: tuple[int, ...]) -> Image:
    """Resample to (rows, columns), averaging when shrinking so that noise does not alias."""
    if image.shape[:2] == shape[:2]:
        return image
    method = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)


def wide_blur(image: Image, sigma: float) -> Image:
    """A Gaussian of ten pixels or more, computed at an eighth of the size."""
    small = resize(image, (max(image.shape[0] // 8, 1), max(image.shape[1] // 8, 1)))
    return resize(cv2.GaussianBlur(small, (0, 0), sigma / 8), image.shape)


def sample(maps: Sequence[Image] | Image, points: Image) -> Image:
    """Bilinear values of square float32 maps, each of any size, at flat indices of the working frame: (point, map)."""
    # remap wants a picture of coordinates, with fewer than 32,767 on a side.
    rows, columns = divmod(np.pad(points, (0, 256 - len(points) % 256)).reshape(-1, 256), WORKING_SIZE)
    shares = (np.dstack([columns, rows]).astype(np.float32) + 0.5) / WORKING_SIZE
    places = {size: np.clip(shares * size - 0.5, 0, size - 1) for size in set(map(len, maps))}
    values = [cv2.remap(each, places[len(each)], None, cv2.INTER_LINEAR) for each in maps]  # type: ignore[call-overload]
    return np.reshape(values, (len(maps), -1))[:, : len(points)].T


def local_contrast(image: Image) -> Image:
    """The networks' input: detail over its surroundings, in units of the picture's own detail.

    It does not change with offset, gain or bit depth, and a black border hardly moves it.
    """
    grey = image.astype(np.float32)
    detail = grey - wide_blur(grey, 24)
    unit = np.percentile(np.abs(detail[::4, ::4]), 80) + 0.004 * np.ptp(grey) + 1e-6
    return np.clip(detail * np.float32(0.6 / unit), -5, 5)
