"""A lesion magnified on its own frame, alone or on a card with its figures."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from angionode.plugin import draw_text, text_width
from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.render import canvas, words
from angionode_coronary.render.style import CARD, TEXT, Colour, severity_colour
from angionode_coronary.result import Lesion
from angionode_coronary.working import field_extent

PAD, TITLE = 12, 46
"""The space round a card's text, and the height of its first row."""


def stretched(grey: Image, most_gain: float) -> Image:
    """An 8-bit picture with its contrast raised by up to `most_gain`. Black, which is outside the field, stays."""
    counts = np.cumsum(np.bincount(grey[::3, ::3].ravel(), minlength=256)[1:])
    low, high = np.searchsorted(counts, np.multiply((0.003, 0.995), counts[-1])) + 1
    gain = min(215 / max(high - low, 1), most_gain)
    shades = np.clip((np.arange(256) - (low + high) / 2) * gain + 128, 1, 255) * (np.arange(256) > 0)
    return cv2.LUT(grey, shades.astype(np.uint8))


def magnify(frame: Image, centre: Image, zoom: float, size: tuple[int, int]) -> tuple[Image, Callable[[Image], Image]]:
    """A grey frame round `centre`, enlarged by `zoom` or more, in RGB at this (width, height).

    Also returns the function that takes the frame's points into it.
    """
    zoom = max(zoom, *np.divide(size, frame.shape[::-1]))
    span = np.divide(size, zoom)
    corner = np.clip(centre - span / 2, 0, frame.shape[::-1] - span)
    matrix = np.array([[zoom, 0, -zoom * corner[0]], [0, zoom, -zoom * corner[1]]])
    crop = cv2.warpAffine(frame, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return cv2.cvtColor(stretched(crop, 3.5), cv2.COLOR_GRAY2RGB), lambda points: (points - corner) * zoom


def mark(picture: Image, lesion: Lesion, place: Callable[[Image], Image], size: float = 13) -> None:
    """Arrowheads on both sides of the narrowest point, or a ring where the vessel's direction is not known."""
    centre, colour = place(np.array(lesion.point)), severity_colour(lesion)
    zoom = float((place(np.ones(2)) - place(np.zeros(2)))[0])
    if profile := lesion.profile:
        gap = zoom * profile.reference[profile.narrowest] / 2 + 5
        canvas.arrowheads(picture, centre, curves.normals(profile.points)[profile.narrowest], gap, colour, size)
    else:
        canvas.circle(picture, centre, len(picture) / 5, colour, 2)


def closeup(frame: Image, lesion: Lesion, width: int, height: int) -> Image:
    """RGB, with nothing drawn on the lumen, so that a reader can judge it."""
    extent = field_extent(frame > 0)
    span = np.clip(1.6 * (lesion.length_px or 0), 0.2 * extent, 0.32 * extent)
    picture, place = magnify(frame, np.array(lesion.point), np.sqrt(width * height) / span, (width, height))
    mark(picture, lesion, place, 11 + min(width, height) / 50)
    return picture


def title(number: int, lesion: Lesion, site: str, width: int) -> Image:
    """A card's first row: the lesion's number, figure and site. The site goes beneath if there is no room."""
    colour, figure = severity_colour(lesion), words.figure(lesion)
    font = 30 if text_width(figure, 30) < 0.55 * width and lesion.percent is not None else 22
    left = PAD + 34 + text_width(figure, font) + 12
    beside = left + text_width(site, 19) < width
    row = canvas.blank(TITLE + 22 * (not beside), width, CARD)
    canvas.badge(row, str(number), (PAD + 12, 24), colour)
    draw_text(row, figure, (PAD + 34, 24 - 0.63 * font), font, colour, bold=True)
    draw_text(row, site, (left, 14) if beside else (PAD, TITLE - 3), 19 if beside else 17, TEXT)
    return row


def card(
    number: int, lesion: Lesion, site: str, details: Sequence[tuple[str, Colour]], picture: Image, width: int
) -> Image:
    """The lesion's title and lines of `details`: beside `picture` if that leaves room, or else above and below it."""
    left = picture.shape[1] if picture.shape[1] < width / 2 else 0
    head = title(number, lesion, site, width - left)
    body = canvas.paragraph([(text, 13, shade) for text, shade in details], width - left - 2 * PAD, CARD, gap=1)
    top = len(head) + (0 if left else len(picture) + 8 * bool(details))
    whole = canvas.blank(max(len(picture), top + (len(body) + 6) * bool(details) + 1), width, CARD)
    canvas.paste(whole, picture, 0, 0 if left else len(head))
    canvas.paste(whole, head, left, 0)
    canvas.paste(whole, body, left + PAD, top)
    return whole
