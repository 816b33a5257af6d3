"""What other hospitals' equipment does to a picture, for training and for robustness scores.

Each function takes and returns float32 grey values of about 0-255. Strength runs from 0 to 1.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from angionode_coronary.images import Image, resize, wide_blur


def small(image: Image, strength: float, rng: Generator) -> Image:
    rows, columns = (round(n * (1 - 0.55 * strength)) for n in image.shape)
    return resize(resize(image, (rows, columns)), image.shape)


def blurred(image: Image, strength: float, rng: Generator) -> Image:
    return cv2.GaussianBlur(image, (0, 0), 0.3 + 1.5 * strength)


def noisy(image: Image, strength: float, rng: Generator) -> Image:
    grain = rng.uniform(1, 2.2)
    rows, columns = (round(n / grain) for n in image.shape)
    return image + 12 * strength * resize(rng.standard_normal((rows, columns), np.float32), image.shape)


def faint(image: Image, strength: float, rng: Generator) -> Image:
    """Less contrast agent: dark detail fades towards what surrounds it, and the noise stays."""
    smooth = cv2.GaussianBlur(image, (0, 0), 1)
    closed = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((27, 27), np.uint8))
    return image + 0.6 * strength * (cv2.blur(closed, (9, 9)) - smooth)


def edge_enhanced(image: Image, strength: float, rng: Generator) -> Image:
    return image + 2 * strength * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(1.5, 4)))


def subtracted(image: Image, strength: float, rng: Generator) -> Image:
    closed = cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((31, 31), np.uint8))
    return image + (0.5 + 0.5 * strength) * (190 - wide_blur(closed, 10))


def as_jpeg(image: Image, quality: int) -> Image:
    """An 8-bit picture after JPEG compression at this quality."""
    _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE))


def compressed(image: Image, strength: float, rng: Generator) -> Image:
    return as_jpeg(np.clip(image, 0, 255).astype(np.uint8), round(90 - 60 * strength)).astype(np.float32)


def regraded(image: Image, strength: float, rng: Generator) -> Image:
    gamma = float(np.exp(rng.choice([-0.7, 0.7]) * strength))
    return 255 * cv2.pow(np.clip(image, 0, 255) / 255, gamma)


def shaded(image: Image, strength: float, rng: Generator) -> Image:
    """An image intensifier's range: burnt-out lung beside a nearly black spine."""
    light = cv2.resize(rng.standard_normal((3, 4), np.float32), image.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return np.minimum(image * np.exp(np.float32(0.3 + 0.6 * strength) * light), 255)


Degradation = Callable[[Image, float, Generator], Image]

CHANCES: dict[Degradation, float] = {
    faint: 0.25,
    subtracted: 0.06,
    regraded: 0.5,
    shaded: 0.2,
    blurred: 0.2,
    small: 0.25,
    noisy: 0.4,
    edge_enhanced: 0.2,
    compressed: 0.15,
}


def degrade(image: Image, rng: Generator) -> Image:
    """A random mix of the degradations; nearly half of the pictures stay clean."""
    grey = image.astype(np.float32)
    if rng.random() < 0.4:
        return grey
    for degradation, chance in CHANCES.items():
        if rng.random() < chance:
            grey = degradation(grey, rng.random(), rng)
    return grey


def degraded_picture(image: Image, rng: Generator) -> Image:
    """An 8-bit picture, after a random mix of the degradations that is never empty."""
    while np.array_equal(grey := degrade(image, rng), image):
        pass
    return np.clip(grey, 0, 255).astype(np.uint8)


def random_field(shape: tuple[int, ...], rng: Generator) -> Image:
    """A round or collimated field of view, as a boolean mask."""
    rows, columns = shape
    field = np.zeros(shape, np.uint8)
    if rng.random() < 0.5:
        cv2.circle(field, (columns // 2, rows // 2), round(rng.uniform(0.48, 0.62) * rows), 1, -1)
    else:
        top, bottom, left, right = (rng.uniform(0, 0.09, 4) * rows).astype(int)
        field[top : rows - bottom, left : columns - right] = 1
    return field > 0
