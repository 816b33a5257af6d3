"""Square pixels for the analysis, and the way back to the pixels that a file stores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from angionode import limits
from angionode.errors import InputError

if TYPE_CHECKING:
    from angionode.run import Calibration

ENOUGH = 512
"""A picture that keeps this many pixels on its longer side may be shrunk to make its pixels square."""


@dataclass(frozen=True)
class Grid:
    """A picture's rows and columns with square pixels (`shape`), and as its file stores it (`stored_shape`).

    The two are nearly always equal, and every method then changes nothing.
    """

    shape: tuple[int, int]
    stored_shape: tuple[int, int]

    @classmethod
    def for_pixels(cls, stored_shape: tuple[int, int], aspect: float) -> Grid:
        """The grid for stored pixels that are `aspect` times as tall as they are wide.

        The finer axis is shrunk, so that both are equally sharp. In a small picture the coarser one is stretched.
        """
        if not 1 / limits.PIXEL_ASPECT <= aspect <= limits.PIXEL_ASPECT:
            raise InputError(f"the pixels' aspect ratio is past the limit of {limits.PIXEL_ASPECT} to 1")
        extent = np.multiply(stored_shape, (aspect, 1))
        coarse, fine = extent / max(aspect, 1), extent / min(aspect, 1)
        rows, columns = (round(n) for n in (coarse if coarse.max() >= ENOUGH else fine))
        limits.check_shape(rows, columns)
        return cls((rows, columns), stored_shape)

    @property
    def _stretch(self) -> NDArray[np.float64]:
        """Stored pixels in one square pixel, along x and along y."""
        return np.divide(self.stored_shape, self.shape)[::-1]

    def frame_from_stored(self, frame: NDArray[Any]) -> NDArray[Any]:
        """Resample a grey frame of `stored_shape` to `shape`."""
        return _resampled(frame, self.shape)

    def mask_from_stored(self, mask: NDArray[Any]) -> NDArray[Any]:
        """Resample a boolean mask or a picture of labels from `stored_shape` to `shape`, keeping its type."""
        return _resampled_labels(mask, self.shape)

    def mask_to_stored(self, mask: NDArray[Any]) -> NDArray[Any]:
        """Resample a boolean mask or a picture of labels from `shape` to `stored_shape`, keeping its type.

        A mask that is not empty stays so.
        """
        stored = _resampled_labels(mask, self.stored_shape)
        if mask.any() and not stored.any():
            rows, columns = np.nonzero(mask)
            x, y = np.rint(self.points_to_stored(np.c_[columns, rows])).astype(int).T
            stored[y, x] = mask[rows, columns]
        return stored

    def points_to_stored(self, points: ArrayLike) -> NDArray[np.float64]:
        """Convert (x, y) points, of shape (..., 2), with (0, 0) at the centre of the first pixel."""
        return np.asarray(points) * self._stretch + (self._stretch - 1) / 2

    def points_from_stored(self, points: ArrayLike) -> NDArray[np.float64]:
        """The inverse of `points_to_stored`."""
        return (np.asarray(points) - (self._stretch - 1) / 2) / self._stretch

    def calibration_to_stored(self, calibration: Calibration | None) -> Calibration | None:
        """The spacing of the stored pixels, from that of the square ones."""
        return _scaled(calibration, 1 / self._stretch)

    def calibration_from_stored(self, calibration: Calibration | None) -> Calibration | None:
        """The spacing of the square pixels, from that of the stored ones."""
        return _scaled(calibration, self._stretch)


def _scaled(calibration: Calibration | None, by: NDArray[np.float64]) -> Calibration | None:
    if calibration is None:
        return None
    height, width = calibration.mm_per_pixel
    return replace(calibration, mm_per_pixel=(height * float(by[1]), width * float(by[0])))


def _resampled(picture: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    if picture.shape == shape:
        return picture
    shrinks = shape[0] * shape[1] < picture.size
    return cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def _resampled_labels(labels: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    if labels.shape[:2] == shape:
        return labels
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(shape, labels.shape, strict=False))
    return labels[np.ix_(rows, columns)]
