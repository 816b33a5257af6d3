"""The ensemble paper's preprocessing, at half the working size."""

import cv2
import numpy as np

from angionode.plugin import Calibration
from angionode_coronary.images import WORKING_SIZE, Image, local_contrast, resize
from angionode_coronary.vessels import filters
from angionode_coronary.vessels.pyramid import BASE, Pyramid

CATHETER_MM, CATHETER_PIXELS = 2.0, 8.0


def catheter_width(calibration: Calibration | None, scale: float) -> float:
    """Six French, in working pixels of `scale` source pixels each."""
    if calibration is None:
        return CATHETER_PIXELS
    return float(np.clip(round(CATHETER_MM / (np.mean(calibration.mm_per_pixel) * scale), 1), 4, 16))


def scales(catheter: float) -> list[float]:
    """Ten vessel widths."""
    return [float(width) for width in np.geomspace(0.66 * catheter, 6.33 * catheter, 10)]


def denoised(image: Image) -> Image:
    """Non-local means on the local contrast, so that one strength suits every exposure."""
    levels = np.rint(resize(local_contrast(image), (BASE, BASE)) * 25 + 128).astype(np.uint8)
    return (cv2.fastNlMeansDenoising(levels, None, 4, 3, 7).astype(np.float32) - 128) / 25


def top_bottom_hat(clean: Pyramid, widths: list[float]) -> Image:
    """Add bright detail and subtract dark. A disc's hats contain a smaller disc's, so the largest is their maximum."""
    image, (level, width) = clean.levels[0], clean.at(max(widths), 10)
    top = np.maximum(image - resize(filters.opening(level, width), image.shape), 0)
    bottom = np.maximum(resize(filters.closing(level, width), image.shape) - image, 0)
    return image + top - bottom


def diffused(image: Image, catheter: float, steps: int = 4) -> Image:
    """Vessel-enhancing diffusion: along vessels where there are any, and in all directions elsewhere."""
    xx, xy, yy = filters.hessian(image, catheter * BASE / WORKING_SIZE)
    strength = np.minimum(4 * filters.vesselness(xx, xy, yy), 1)
    # The tensor is the identity, less `strength` times the projection across the vessel.
    radius = cv2.magnitude(xx - yy, 2 * xy) + 1e-9
    cosine, sine = strength * (xx - yy) / radius, strength * 2 * xy / radius
    d_xx, d_xy, d_yy = 1 - (strength + cosine) / 2, -sine / 2, 1 - (strength - cosine) / 2

    def derivative(values: Image, x: int) -> Image:
        return cv2.Scharr(values, -1, x, 1 - x, scale=1 / 32)  # Scharr's kernels are the most rotation-invariant

    for _ in range(steps):
        x, y = derivative(image, 1), derivative(image, 0)
        image = image + 0.4 * (derivative(d_xx * x + d_xy * y, 1) + derivative(d_xy * x + d_yy * y, 0))
    return image
