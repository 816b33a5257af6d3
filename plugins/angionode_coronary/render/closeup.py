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


def magnify(frame: Image, centre: Image, span: float, size: int) -> tuple[Image, Callable[[Image], Image]]:
    """`span` pixels of a grey frame round `centre`, as an RGB square of `size` with its contrast stretched.

    Also returns the function that takes the frame's points into it.
    """
    span = min(span, *frame.shape)
    zoom, corner = size / span, np.clip(centre - span / 2, 0, np.subtract(frame.shape[::-1], span))
    matrix = np.array([[zoom, 0, -zoom * corner[0]], [0, zoom, -zoom * corner[1]]])
    crop = cv2.warpAffine(frame, matrix, (size, size), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    inside = crop[::4, ::4][crop[::4, ::4] > 0]
    low, high = np.percentile(inside, (0.5, 99.5)) if inside.size else (0, 255)
    shades = np.clip((np.arange(256) - low) * min(215 / max(high - low, 1), 3.5) + 15, 0, 255).astype(np.uint8)
    return cv2.cvtColor(cv2.LUT(crop, shades), cv2.COLOR_GRAY2RGB), lambda points: (points - corner) * zoom


def mark(picture: Image, lesion: Lesion, place: Callable[[Image], Image], size: float = 13) -> None:
    """Arrowheads on both sides of the narrowest point, or a ring where the vessel's direction is not known."""
    centre, colour = place(np.array(lesion.point)), severity_colour(lesion)
    zoom = float((place(np.ones(2)) - place(np.zeros(2)))[0])
    if profile := lesion.profile:
        gap = zoom * profile.reference[profile.narrowest] / 2 + 5
        canvas.arrowheads(picture, centre, curves.normals(profile.points)[profile.narrowest], gap, colour, size)
    else:
        canvas.circle(picture, centre, len(picture) / 5, colour, 2)


def closeup(frame: Image, lesion: Lesion, size: int) -> Image:
    """An RGB square with nothing drawn on the lumen, so that a reader can judge it."""
    span = np.clip(1.6 * (lesion.length_px or 0), 0.22 * max(frame.shape), 0.34 * max(frame.shape))
    picture, place = magnify(frame, np.array(lesion.point), span, size)
    mark(picture, lesion, place)
    return picture


def card(
    number: int, lesion: Lesion, frame: Image, site: str, details: Sequence[tuple[str, Colour]], width: int, size: int
) -> Image:
    """A close-up of `size` pixels, beside the lesion's number, figure, site and lines of `details`."""
    left, colour, figure = size + 14, severity_colour(lesion), words.figure(lesion)
    texts = [(site, 18, TEXT), *((text, 13, shade) for text, shade in details)]
    body = canvas.paragraph(texts, width - left - 8, CARD, gap=2)
    picture = canvas.blank(max(size, len(body) + 50), width, CARD)
    canvas.paste(picture, closeup(frame, lesion, size), 0, 0)
    canvas.paste(picture, body, left, 46)
    canvas.badge(picture, str(number), (left + 12, 24), colour)
    font = 30 if text_width(figure, 30) < width - left - 44 and lesion.percent is not None else 22
    draw_text(picture, figure, (left + 34, 24 - 0.63 * font), font, colour, bold=True)
    return picture
