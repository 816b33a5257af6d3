"""Drawing on 8-bit RGB pictures, at sub-pixel places. Points are (x, y)."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from angionode.plugin import draw_text, text_width, wrap_text
from angionode_coronary.images import Image
from angionode_coronary.render.style import BLACK, GROUND, Colour

SHIFT = 4


def _fixed(points: Any) -> Image:
    return np.rint(np.asarray(points) * 2**SHIFT).astype(np.int32)


def blank(height: int, width: int, colour: Colour = GROUND) -> Image:
    return cv2.rectangle(np.empty((height, width, 3), np.uint8), (0, 0), (width, height), colour, -1)


def paste(picture: Image, part: Image, x: int, y: int) -> None:
    picture[y : y + part.shape[0], x : x + part.shape[1]] = part


def lines(picture: Image, each: Sequence[Any], colour: Colour, thickness: int = 1, closed: bool = False) -> None:
    cv2.polylines(picture, [_fixed(line) for line in each], closed, colour, thickness, cv2.LINE_AA, SHIFT)


def fill(picture: Image, outline: Any, colour: Colour) -> None:
    cv2.fillPoly(picture, [_fixed(outline)], colour, cv2.LINE_AA, SHIFT)


def mixed(ground: Colour, colour: Colour, share: float) -> Colour:
    red, green, blue = (round(under + share * (over - under)) for under, over in zip(ground, colour, strict=True))
    return red, green, blue


def circle(picture: Image, centre: Any, radius: float, colour: Colour, thickness: int = -1) -> None:
    cv2.circle(picture, _fixed(centre).tolist(), round(radius * 2**SHIFT), colour, thickness, cv2.LINE_AA, SHIFT)


def arrowheads(picture: Image, centre: Image, normal: Image, gap: float, colour: Colour, size: float = 13) -> None:
    """Two heads that point at `centre` along the unit vector `normal`, from `gap` pixels away."""
    for out in (normal, -normal):
        tip, aside = centre + out * gap, 0.42 * size * out[::-1] * (1, -1)
        head = np.array([tip, tip + size * out + aside, tip + size * out - aside])
        lines(picture, [head], BLACK, 2, closed=True)
        fill(picture, head, colour)


def badge(picture: Image, text: str, centre: Any, colour: Colour, radius: int = 12) -> None:
    """A number on a disc."""
    circle(picture, centre, radius + 1.5, BLACK)
    circle(picture, centre, radius, colour)
    size = radius + 3
    draw_text(picture, text, (centre[0] - text_width(text, size) / 2 + 0.5, centre[1] - 0.62 * size), size, BLACK, True)


def line_height(size: int) -> int:
    return round(1.36 * size)


def paragraph(texts: Sequence[tuple[str, int, Colour]], width: int, ground: Colour = GROUND, gap: int = 0) -> Image:
    """Each (text, font size, colour) wrapped to `width`, one under the other with `gap` pixels after each."""
    rows, y = [], 0
    for text, size, colour in texts:
        for line in wrap_text(text, size, width):
            rows.append((line, (0, y), size, colour))
            y += line_height(size)
        y += gap
    panel = blank(max(y, 1), width, ground)
    for row in rows:
        draw_text(panel, *row)
    return panel


def stack(parts: Sequence[Image], width: int, gap: int, margin: int, least_height: int = 0) -> Image:
    """Pictures one under the other, on the page's ground."""
    page = blank(max(sum(len(part) + gap for part in parts) - gap + 2 * margin, least_height), width)
    y = margin
    for part in parts:
        paste(page, part, margin, y)
        y += len(part) + gap
    return page
