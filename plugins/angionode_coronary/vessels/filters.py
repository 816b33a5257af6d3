"""The ensemble paper's filters, each at one scale. Vessels are dark; `width` is theirs, in the image's pixels."""

from functools import lru_cache, reduce

import cv2
import numpy as np

from angionode_coronary.images import Image

ORIENTATIONS = 6
SIGMA_PER_WIDTH = 8**-0.5
"""The scale at which a bar of that width gives the largest normalised second derivative is w/2; a tube's is less."""

_SAME, _FIRST, _SECOND = (np.array(taps, np.float32) for taps in ([1], [-0.5, 0, 0.5], [1, -2, 1]))


def _smooth(image: Image, width: float) -> Image:
    return cv2.GaussianBlur(image, (0, 0), SIGMA_PER_WIDTH * width)


def hessian(image: Image, width: float) -> tuple[Image, Image, Image]:
    """Scale-normalised second derivatives: xx, xy, yy."""
    smooth = _smooth(image, width) * np.float32((SIGMA_PER_WIDTH * width) ** 2)
    xx, xy, yy = (cv2.sepFilter2D(smooth, -1, x, y) for x, y in ((_SECOND, _SAME), (_FIRST, _FIRST), (_SAME, _SECOND)))
    return xx, xy, yy


def vesselness(xx: Image, xy: Image, yy: Image, beta: float = 0.5, gamma: float = 0.5) -> Image:
    mean, radius = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
    across, along = (mean + radius) ** 2, (mean - radius) ** 2
    line = cv2.exp(np.maximum(along / (across + 1e-12) * (-0.5 / beta**2), -30))
    return (mean > 0) * line * (1 - cv2.exp((across + along) * (-0.5 / gamma**2)))


def frangi(image: Image, width: float) -> Image:
    return vesselness(*hessian(image, width))


def gradient_magnitude(image: Image, width: float) -> Image:
    smooth = _smooth(image, width)
    slope = cv2.magnitude(cv2.sepFilter2D(smooth, -1, _FIRST, _SAME), cv2.sepFilter2D(smooth, -1, _SAME, _FIRST))
    return slope * np.float32(SIGMA_PER_WIDTH * width)


@lru_cache(256)
def _kernels(width: float, gabor: bool) -> tuple[Image, ...]:
    """One for each orientation, with no mean and unit gain on their own pattern."""
    reach = int(np.ceil(width))
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] / width
    kernels = []
    for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
        across = x * np.cos(angle) + y * np.sin(angle)
        window = np.exp(-2 * (x * x + y * y)) if gabor else 1.0 * (np.hypot(x, y) <= 1 + 0.5 / width)
        pattern = np.cos(np.pi * across) if gabor else np.exp(-0.5 * (across / SIGMA_PER_WIDTH) ** 2)
        kernel = window * (pattern - np.average(pattern, weights=window))
        kernels.append((-kernel / np.sum(kernel * pattern)).astype(np.float32))
    return tuple(kernels)


def matched(image: Image, width: float) -> Image:
    """The depth of the Gaussian line that fits best (Chaudhuri's matched filter)."""
    return reduce(cv2.max, (cv2.filter2D(image, -1, kernel) for kernel in _kernels(width, False)))


def gabor(image: Image, width: float) -> Image:
    """The best even Gabor response on the picture's complement, at a wavelength of twice the width."""
    return reduce(cv2.max, (cv2.filter2D(image, -1, kernel) for kernel in _kernels(width, True)))


def confidence(image: Image, width: float, depth: Image) -> Image:
    """How like the matched filter's line the neighbourhood is, whatever its contrast: near 1 on a clean vessel."""
    kernel = _kernels(width, False)[0]
    variance = np.maximum(cv2.blur(image * image, kernel.shape) - cv2.blur(image, kernel.shape) ** 2, 0)
    return depth / (np.float32(np.linalg.norm(kernel)) * np.sqrt(variance * kernel.size + 1e-3))


def _disc(width: float) -> Image:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (max(int(width) | 1, 3),) * 2)


def closing(image: Image, width: float) -> Image:
    return cv2.morphologyEx(image, cv2.MORPH_CLOSE, _disc(width))


def opening(image: Image, width: float) -> Image:
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, _disc(width))
