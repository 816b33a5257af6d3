"""YOLO-Angio's seven enhancements, with the parameters of its section 3.1."""

from functools import cache

import cv2
import numpy as np
from skimage.filters import butterworth

from angionode_coronary.images import Image, resize

ENHANCEMENTS = ("homomorphic", "normalised", "top-hat", "equalised", "smoothed", "guided", "directional")
ORIGINAL = "original"


def _frequencies(shape: tuple[int, ...]) -> tuple[Image, Image]:
    """Cycles per pixel down and across, laid out as `rfft2` does."""
    return np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])[None, :]


def homomorphic(image: Image, cutoff: float = 12, order: int = 2) -> Image:
    """Remove uneven illumination: a Butterworth high-pass on the logarithm, cut off in cycles per picture."""
    return np.exp(butterworth(np.log1p(image), cutoff / len(image), high_pass=True, order=order))


def normalised(image: Image, mean: float = 128, variance: float = 100) -> Image:
    return mean + (image - image.mean()) * np.float32(np.sqrt(variance / (image.var() + 1e-12)))


def top_hat(image: Image, sizes: range = range(3, 20, 2)) -> Image:
    """Add bright and subtract dark detail: the strongest over the discs, plus the largest step between two."""

    def detail(operation: int) -> Image:
        discs = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size)) for size in sizes)
        hats = np.stack([cv2.morphologyEx(image, operation, disc) for disc in discs]).astype(np.int16)
        return hats.max(0) + np.diff(hats, axis=0).max(0)

    return image + detail(cv2.MORPH_TOPHAT) - detail(cv2.MORPH_BLACKHAT)


def guided(image: Image, radius: int = 8, epsilon: float = 0.2, subsample: int = 2) -> Image:
    """The fast guided filter, self-guided. Epsilon is in units of the picture's variance."""
    small = resize(image, (image.shape[0] // subsample, image.shape[1] // subsample))
    window = (2 * radius // subsample + 1,) * 2
    mean = cv2.blur(small, window)
    variance = np.maximum(cv2.blur(small * small, window) - mean * mean, 0)
    gain = variance / (variance + epsilon * image.var() + 1e-6)
    offset = mean - gain * mean
    return resize(cv2.blur(gain, window), image.shape) * image + resize(cv2.blur(offset, window), image.shape)


@cache
def _filter_bank(shape: tuple[int, ...], directions: int = 8) -> Image:
    """Wedges that sum to a separable high-pass, cut off at pi/16 with a 40 dB Kaiser window."""
    down, across = _frequencies(shape)
    taps = np.arange(-72, 73)
    kernel = np.sinc(taps / 16) * np.kaiser(len(taps), 3.395)
    low_down, low_across = (np.cos(2 * np.pi * f[..., None] * taps) @ kernel / kernel.sum() for f in (down, across))
    sector = np.arctan2(down, across) / np.pi * directions
    away = [np.abs((sector - k + directions / 2) % directions - directions / 2) for k in range(directions)]
    return np.stack([np.maximum(1 - a, 0) * (1 - low_down * low_across) for a in away]).astype(np.float32)


def directional(image: Image) -> Image:
    """Add, at each pixel, the direction of a decimation-free filter bank that has the most energy."""
    bands = np.fft.irfft2(np.fft.rfft2(image) * _filter_bank(image.shape), image.shape)
    energy = np.stack([cv2.blur(band * band, (5, 5)) for band in bands])
    return image + np.take_along_axis(bands, energy.argmax(0)[None], 0)[0]


def _bytes(image: Image) -> Image:
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def enhance(image: Image) -> dict[str, Image]:
    """The 8-bit picture and its seven enhancements by name. The first five build on each other."""
    grey = image.astype(np.float32)
    flat = homomorphic(grey)
    normal = _bytes(normalised(flat))
    hat = _bytes(top_hat(normal))
    equalised = cv2.createCLAHE(2.0, (8, 8)).apply(hat)
    smoothed = cv2.GaussianBlur(equalised, (0, 0), 2)
    pictures = (_bytes(128 * flat), normal, hat, equalised, smoothed, _bytes(guided(grey)), _bytes(directional(grey)))
    return {ORIGINAL: _bytes(grey), **dict(zip(ENHANCEMENTS, pictures, strict=True))}
