"""Placing labels beside what they name."""

from typing import NamedTuple

import cv2
import numpy as np

from angionode.plugin import draw_text, text_width
from angionode_coronary.images import Image
from angionode_coronary.render import canvas
from angionode_coronary.render.style import BLACK, Colour

CELL = 4
"""Labels are placed on a grid of this many pixels."""


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


class Labeller:
    """Labels never cover each other or a reserved circle, and cover as little vessel as they can."""

    def __init__(self, picture: Image, vessels: Image) -> None:
        """`vessels` is a boolean mask of any size, over the whole of `picture`."""
        self._picture = picture
        cells = (picture.shape[1] // CELL, picture.shape[0] // CELL)
        small = cv2.resize(vessels * np.uint8(255), cells, interpolation=cv2.INTER_AREA)
        self._vessels = cv2.dilate((small > 0).astype(np.uint8), np.ones((3, 3), np.uint8))
        self._reserved = np.zeros_like(self._vessels)
        self._placed: list[tuple[Box, str, int, Colour, bool]] = []

    def reserve(self, centre: Image, radius: float) -> None:
        cv2.circle(self._reserved, np.rint(centre / CELL).astype(int).tolist(), int(radius / CELL) + 2, 1, -1)

    def place(
        self, text: str, anchor: Image, colour: Colour, size: int, filled: bool = False, clear: float = 0
    ) -> None:
        """Find a place for a label, and draw its leader up to `clear` pixels from `anchor`. With no room, skip it."""
        width, height = text_width(text, size) + 11, canvas.line_height(size) + 4
        window = (width // CELL + 3, height // CELL + 3)
        if window[0] > self._vessels.shape[1] or window[1] > self._vessels.shape[0]:
            return

        def covered(cells: Image) -> Image:
            sums, (w, h) = cv2.integral(cells), window
            return sums[h:, w:] - sums[:-h, w:] - sums[h:, :-w] + sums[:-h, :-w]

        blocked = covered(self._reserved) > 0
        tops, lefts = ((np.arange(count, dtype=np.float32) + 1) * CELL for count in blocked.shape)
        dx = np.maximum(np.abs(lefts + width / 2 - anchor[0]) - width / 2, 0)
        dy = np.maximum(np.abs(tops + height / 2 - anchor[1]) - height / 2, 0)[:, None]
        cost = 3 * covered(self._vessels) + np.abs(np.sqrt(dx**2 + dy**2) - clear - 16) + 0.2 * dy + 1e6 * blocked
        row, column = np.unravel_index(cost.argmin(), cost.shape)
        if blocked[row, column]:
            return
        box = Box(int(lefts[column]), int(tops[row]), int(lefts[column]) + width, int(tops[row]) + height)
        self._reserved[row + 1 : row + window[1] - 1, column + 1 : column + window[0] - 1] = 1
        end = np.clip(anchor, box[:2], box[2:])
        start = anchor + (end - anchor) * min(clear / max(np.hypot(*(end - anchor)), 1), 1)
        canvas.lines(self._picture, [(start, end)], colour, 1 + filled)
        self._placed.append((box, text, size, colour, filled))

    def draw(self) -> list[Box]:
        """Draw the labels, over every leader, and return where they lie."""
        for box, text, size, colour, filled in self._placed:
            area = self._picture[box.top : box.bottom, box.left : box.right]
            area[:] = colour if filled else area // 5
            draw_text(area, text, (5, 2), size, BLACK if filled else colour, bold=filled)
        return [box for box, *_ in self._placed]
