"""The key image: the frame with its segments named and its lesions marked, and the report beneath."""

import textwrap
from typing import Any

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.analysis import Reading
from angionode_coronary.drawing import Colour, text_size, write
from angionode_coronary.images import WORKING_SIZE, Image, resize
from angionode_coronary.qca.narrowing import Narrowing
from angionode_coronary.render.report import LESION_COLOUR, statements
from angionode_coronary.segments.syntax import BY_ID
from angionode_coronary.working import to_bytes

SIZE = 768
ZOOM = SIZE / WORKING_SIZE
LINE, PLOT_WIDTH, PLOT_HEIGHT = 19, 210, 70
TEXT, DIM = (235, 235, 235), (150, 150, 150)
SHIFT = 4


def _polylines(picture: Image, lines: list[Image], colour: Colour, thickness: int = 1, closed: bool = False) -> None:
    fixed = [np.rint(line * 2**SHIFT).astype(np.int32) for line in lines]
    cv2.polylines(picture, fixed, closed, colour, thickness, cv2.LINE_AA, SHIFT)


def _outline(picture: Image, mask: Image, colour: Colour) -> None:
    """Just outside the mask, so that the lumen itself stays as it was recorded."""
    grown = cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8))
    outlines = cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    lines = [(curves.smooth(each[:, 0], 1.2) + 0.5) * ZOOM - 0.5 for each in outlines if len(each) > 8]
    _polylines(picture, lines, colour, closed=True)


class _Labeller:
    """Puts each label as near to its vessel as it can without covering a vessel or another label."""

    def __init__(self, picture: Image, vessels: Image) -> None:
        self._picture = picture
        taken = cv2.dilate(resize(vessels.view(np.uint8), (SIZE // 4,) * 2), np.ones((3, 3), np.uint8))
        self._taken = taken.astype(np.float32)

    def put(self, text: str, anchor: Image, colour: Colour) -> None:
        width, height = np.add(text_size(text), (8, 8))
        covered = cv2.boxFilter(self._taken, -1, (width // 4 + 2, height // 4 + 2), normalize=False)
        y, x = np.ogrid[: self._picture.shape[0] : 4, : self._picture.shape[1] : 4]
        away = np.hypot(np.maximum(abs(x - anchor[0]) - width / 2, 0), np.maximum(abs(y - anchor[1]) - height / 2, 0))
        outside = (x < width / 2) | (x > x.max() - width / 2) | (y < height / 2) | (y > y.max() - height / 2)
        cost = 4 * covered[: y.size, : x.size] + np.abs(away - 22) + 0.1 * np.abs(x - anchor[0]) + 1e6 * outside
        row, column = np.unravel_index(cost.argmin(), cost.shape)
        left, top = max(int(4 * column - width // 2), 0), max(int(4 * row - height // 2), 0)
        _polylines(
            self._picture, [np.array([anchor, np.clip(anchor, (left, top), (left + width, top + height))])], colour
        )
        self._picture[top : top + height, left : left + width] //= 4
        write(self._picture, text, (left + 4, top + height - 5), colour)
        self._taken[top // 4 : (top + height) // 4 + 1, left // 4 : (left + width) // 4 + 1] = 20


def _middle(mask: Image) -> Image:
    points = np.argwhere(mask)[:, ::-1]
    return ZOOM * points[np.hypot(*(points - np.median(points, axis=0)).T).argmin()]


def _mark(picture: Image, centre: Image, narrowing: Narrowing | None, zoom: float) -> Image:
    """Two arrowheads that point at the lumen from either side, or a ring. Returns where a label may attach."""
    if narrowing is None:
        cv2.circle(picture, tuple(np.rint(centre * zoom).astype(int)), 22, LESION_COLOUR, 2, cv2.LINE_AA)
        return centre * zoom + (22, 0)
    normal = curves.normals(narrowing.profile.points)[narrowing.narrowest]
    for out in (normal, -normal):
        tip = centre * zoom + out * (narrowing.reference[narrowing.narrowest] * zoom / 2 + 4)
        head = np.array([tip, *(tip + 13 * out + side * out[::-1] * (5, -5) for side in (1, -1))])
        cv2.fillConvexPoly(picture, np.rint(head * 2**SHIFT).astype(np.int32), LESION_COLOUR, cv2.LINE_AA, SHIFT)
        _polylines(picture, [head], (0, 0, 0), closed=True)
    return tip + 13 * out


def _plot(canvas: Image, narrowing: Narrowing) -> None:
    """The diameter along the vessel, from zero, under its reference."""
    stretch = slice(max(narrowing.start - 35, 0), narrowing.end + 36)
    diameters, reference = narrowing.profile.diameters[stretch], narrowing.reference[stretch]
    x, floor = np.linspace(4, PLOT_WIDTH - 8, len(diameters)), PLOT_HEIGHT - 8
    gain = (floor - 4) / max(diameters.max(), reference.max())
    cv2.line(canvas, (4, floor), (PLOT_WIDTH - 8, floor), (70, 70, 70))
    _polylines(canvas, [np.column_stack([x, floor - gain * reference])], DIM)
    _polylines(canvas, [np.column_stack([x, floor - gain * diameters])], (255, 210, 0))
    write(canvas, "diameter", (6, floor - 4), DIM)


def _paragraph(text: str, width: int, least_height: int = 0) -> Image:
    lines = textwrap.wrap(text, int((width - 24) / text_size(text)[0] * len(text) * 0.95))
    panel = np.zeros((max(LINE * len(lines) + 6, least_height), width, 3), np.uint8)
    for row, line in enumerate(lines, 1):
        write(panel, line, (8, row * LINE - 2), TEXT)
    return panel


def _report(reading: Reading, summary: dict[str, Any]) -> list[Image]:
    heading, *sentences = statements(summary)
    panels = [_paragraph(heading, SIZE)]
    for lesion, sentence in zip(reading.lesions, sentences, strict=False):
        words = _paragraph(sentence, SIZE - PLOT_WIDTH, PLOT_HEIGHT)
        plot = np.zeros((len(words), PLOT_WIDTH, 3), np.uint8)
        if lesion.narrowing:
            _plot(plot, lesion.narrowing)
        panels.append(np.hstack([words, plot]))
    return panels if reading.lesions else [*panels, _paragraph(sentences[0], SIZE)]


def draw_overlay(reading: Reading, summary: dict[str, Any], field: Image) -> Image:
    look, labels = reading.look, reading.naming.labels
    zoom = ZOOM / look.frame.scale
    grey = resize(to_bytes(look.source, field), tuple(round(n * zoom) for n in look.source.shape))
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    segments = [BY_ID[each["id"]] for each in summary["segments"]]
    unnamed = np.zeros_like(picture)
    _outline(unnamed, reading.vessels & (cv2.dilate(labels, np.ones((5, 5), np.uint8)) == 0), (75, 75, 75))
    # Unnamed branches are outlined in light on dark ground, and in dark on bright lung.
    picture = cv2.add(picture, unnamed)
    cv2.subtract(
        cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), unnamed, picture, (cv2.blur(grey, (31, 31)) > 165).view(np.uint8)
    )
    for segment in segments:
        _outline(picture, labels == segment.label, segment.rgb)
    # Labels keep clear of the lesions' markers as well as of the vessels.
    taken = reading.vessels.astype(np.uint8)
    for lesion in reading.lesions:
        cv2.circle(taken, tuple(np.rint(lesion.centre / look.frame.scale).astype(int)), 24, 1, -1)
    labeller = _Labeller(picture, taken > 0)
    for number, lesion in enumerate(reading.lesions, 1):
        figure = (
            f"{lesion.narrowing.percent:.0f}%"
            if lesion.narrowing
            else "occlusion?"
            if lesion.occlusion
            else "not measured"
        )
        labeller.put(f"Lesion {number}: {figure}", _mark(picture, lesion.centre, lesion.narrowing, zoom), LESION_COLOUR)
    for segment in segments:
        labeller.put(f"{segment.name} ({segment.id})", _middle(labels == segment.label), segment.rgb)
    return np.vstack([np.pad(picture, ((0, 0), (0, SIZE - picture.shape[1]), (0, 0))), *_report(reading, summary)])
