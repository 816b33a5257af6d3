"""Curves as arrays of (x, y) points, and series of values along them."""

import cv2
import numpy as np
from scipy import ndimage

from angionode_coronary.images import Image

LONGEST_LESION = 110
"""In points of a centreline, which lie one working pixel apart."""


def smooth(values: Image, sigma: float) -> Image:
    """Along the first axis. The ends are continued straight, so a curve keeps its length and a taper its slope."""
    reach = min(int(3 * sigma) + 1, len(values) - 1)
    rows = values.reshape(len(values), -1)
    padded = np.concatenate([2 * rows[0] - rows[reach:0:-1], rows, 2 * rows[-1] - rows[-2 : -reach - 2 : -1]])
    blurred = cv2.sepFilter2D(padded.astype(float), -1, np.ones(1), cv2.getGaussianKernel(2 * reach + 1, sigma))
    return blurred[reach : reach + len(values)].reshape(values.shape)


def arc_length(points: Image) -> Image:
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])


def resample(points: Image, spacing: float) -> Image:
    """Evenly spaced by the first two columns; further columns are carried along."""
    along = arc_length(points[:, :2])
    wanted = np.linspace(0, along[-1], max(round(along[-1] / spacing), 2) + 1)
    return np.column_stack([np.interp(wanted, along, column) for column in points.T])


def normals(points: Image) -> Image:
    tangents = np.gradient(smooth(points, 2), axis=0)
    return tangents[:, ::-1] * (1, -1) / (np.hypot(*tangents.T)[:, None] + 1e-9)


def bridged(values: Image, valid: Image) -> Image:
    """The values, with the invalid ones replaced by a line between their valid neighbours."""
    places = np.arange(len(values))
    return np.interp(places, places[valid], values[valid]) if valid.any() else values


def filled(values: Image, length: int) -> Image:
    """With every dip shorter than `length` filled to the brim. A taper or a step is left as it is."""
    padded = cv2.copyMakeBorder(values.astype(np.float32)[None], 0, 0, length, length, cv2.BORDER_REPLICATE)
    return cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((1, length | 1), np.uint8))[0, length:-length]


def envelope(widths: Image, length: int = LONGEST_LESION) -> Image:
    """The widths with the dips filled. Bulges go first, or the vessel between two would read as a dip."""
    return filled(-filled(-widths, 13), length)


def stretches(chosen: Image) -> list[slice]:
    """Each unbroken run of true values."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    return [slice(int(start), int(stop)) for start, stop in edges.reshape(-1, 2)]


def running_median(values: Image, reach: int) -> Image:
    """The median of each value and of `reach` values on each side."""
    return ndimage.median_filter(values, 2 * reach + 1, mode="mirror")


def values_at(image: Image, points: Image) -> Image:
    """The nearest pixel of each point."""
    columns, rows = np.rint(points).astype(int).T
    return image.take(np.ravel_multi_index((rows, columns), image.shape, "clip"))
