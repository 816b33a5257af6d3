"""Text on 8-bit RGB pictures, in the font that comes with Pillow."""

from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
_font = cache(ImageFont.load_default)


@lru_cache(1024)
def text_width(text: str, size: int) -> int:
    """The width in pixels of one line at this font size."""
    return int(_font(size).getlength(text)) + 1


@lru_cache(256)
def _coverage(text: str, size: int, bold: bool) -> NDArray[Any]:
    line = Image.new("L", (text_width(text, size) + 2, round(1.3 * size)))
    ImageDraw.Draw(line).text((0, 0), text, 255, _font(size))
    coverage = np.asarray(line, np.float32) / 255
    return np.minimum(coverage + 0.8 * np.roll(coverage, 1, axis=1), 1) if bold else coverage


def draw_text(
    picture: NDArray[Any], text: str, corner: tuple[float, float], size: int, colour: Colour, bold: bool = False
) -> None:
    """Write one line, 1.3 times `size` pixels high, with its top left at the (x, y) `corner`. The edge cuts it off."""
    x, y = (max(round(value), 0) for value in corner)
    coverage = _coverage(" ".join(text.split())[:300], size, bold)
    area = picture[y : y + coverage.shape[0], x : x + coverage.shape[1]]
    if area.size:
        coverage = coverage[: area.shape[0], : area.shape[1]]
        area[:] = cv2.blendLinear(np.full_like(area, colour), area, coverage, 1 - coverage)


def wrap_text(text: str, size: int, width: int) -> list[str]:
    """Break text at spaces into lines of at most `width` pixels."""
    lines: list[str] = []
    used = 0
    for word in text.split():
        needed = text_width(f" {word}", size)
        if lines and used + needed <= width:
            lines[-1], used = f"{lines[-1]} {word}", used + needed
        else:
            lines.append(word)
            used = needed
    return lines
