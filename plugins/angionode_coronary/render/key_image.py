"""The key image: the key frame with its arteries outlined and its lesions ringed, beside a card for each lesion."""

from collections.abc import Iterator

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.arteries import ARTERY_OF, TRUNKS, Artery
from angionode_coronary.images import Image
from angionode_coronary.render import canvas, closeup, record, words
from angionode_coronary.render.labels import Box, Labeller
from angionode_coronary.render.style import ARTERY_COLOURS, BLACK, DIM, MILD, RULER, TEXT, severity_colour
from angionode_coronary.result import CoronaryResult, Ruler
from angionode_coronary.segments.syntax import BY_ID

SIZE, PANEL, MARGIN = 768, 416, 14
"""The frame's longer side, and the width of the panel beside it."""
CARDS, CLOSEUP, RING = 3, 164, 34
"""So many lesions get a card, and the others a sentence; a close-up's side; and the radius of a lesion's ring."""


def _outlines(mask: Image, zoom: float) -> list[Image]:
    """Just outside the mask, so that the lumen itself stays as it was recorded."""
    grown = cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8))
    found = cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    return [(curves.smooth(each[:, 0], 2.2 / zoom) + 0.5) * zoom - 0.5 for each in found if len(each) * zoom > 24]


def _pixels(mask: Image) -> Image:
    found = cv2.findNonZero(mask.view(np.uint8))
    return np.zeros((0, 2)) if found is None else found.reshape(-1, 2)


def _boundaries(result: CoronaryResult) -> Iterator[tuple[Artery, Image]]:
    """A line across the vessel wherever one segment of a trunk meets the next."""
    for segment in (BY_ID[each.id] for each in result.named):
        artery = ARTERY_OF[segment.id]
        if artery in TRUNKS and segment.parents and ARTERY_OF[segment.parents[0]] is artery:
            before = (result.segments == BY_ID[segment.parents[0]].label).view(np.uint8)
            meeting = cv2.dilate(before, np.ones((5, 5), np.uint8)).view(bool) & (result.segments == segment.label)
            if len(points := _pixels(meeting)) > 2:
                one = points[np.hypot(*(points - points[0]).T).argmax()]
                other = points[np.hypot(*(points - one).T).argmax()]
                if np.hypot(*(one - other)) < 0.06 * max(meeting.shape):
                    yield artery, np.array([one, other])


def _names(result: CoronaryResult) -> Iterator[tuple[str, Artery, Image]]:
    """Each sure segment, then each artery that has none, with its pixels."""
    for segment in (BY_ID[each.id] for each in result.named):
        yield f"{segment.name} ({segment.id})", ARTERY_OF[segment.id], _pixels(result.segments == segment.label)
    numbered = {Artery.OTHER, *(ARTERY_OF[each.id] for each in result.named)}
    for artery in (each for each in Artery if each not in numbered):
        if len(pixels := _pixels(result.arteries == artery)) > 0.0006 * result.arteries.size:
            yield artery.label, artery, pixels


def _anchor(pixels: Image, rings: list[Image]) -> Image:
    """The pixel nearest to the middle that no lesion's ring holds."""
    cost = np.hypot(*(pixels - np.median(pixels, axis=0)).T)
    for ring in rings:
        cost += SIZE * (np.hypot(*(pixels - ring).T) < RING + 14)
    return pixels[cost.argmin()]


def _ruler_lines(ruler: Ruler) -> list[Image]:
    if ruler.french is None:
        return [ruler.points]
    return list(record.edges(ruler.points, np.full(len(ruler.points), ruler.pixels + 2)))


def draw_frame(result: CoronaryResult) -> tuple[Image, list[Box], list[Image]]:
    """The key frame in RGB with all that is drawn on it; and where its labels and the centres of its rings lie."""
    grey = result.pictures[result.key_frames[0]]
    zoom = SIZE / max(grey.shape)
    size = [max(round(n * zoom), 1) for n in grey.shape[::-1]]
    plain = cv2.resize(grey, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    picture = cv2.cvtColor(plain, cv2.COLOR_GRAY2RGB)
    for artery in reversed(Artery):
        canvas.lines(picture, _outlines(result.arteries == artery, zoom), ARTERY_COLOURS[artery], closed=True)
    for artery, ends in _boundaries(result):
        canvas.lines(picture, [(ends + 0.5) * zoom - 0.5], ARTERY_COLOURS[artery])
    places = [(number, lesion, result.on_key_frame(lesion)) for number, lesion in enumerate(result.worst_first, 1)]
    ringed = [(number, lesion, np.add(point, 0.5) * zoom - 0.5) for number, lesion, point in places if point]
    rings, labeller = [centre for *_, centre in ringed], Labeller(picture, result.vessels)
    # Inside a ring the outlines go, so that the narrowing shows as it was recorded.
    inside = np.zeros_like(plain)
    for centre in rings:
        cv2.circle(inside, np.rint(centre).astype(int).tolist(), RING, 1, -1)
        labeller.reserve(centre, RING + 3)
    cv2.copyTo(cv2.cvtColor(plain, cv2.COLOR_GRAY2RGB), inside, picture)
    for number, lesion, centre in ringed:
        text = f"Lesion {number}: {words.figure(lesion)}"
        labeller.place(text, centre, severity_colour(lesion), 18 if lesion.rank >= 50 else 15, True, RING)
    for text, artery, pixels in _names(result):
        if len(pixels):
            labeller.place(text, _anchor(pixels[:: 1 + len(pixels) // 400] * zoom, rings), ARTERY_COLOURS[artery], 14)
    if (ruler := result.ruler) and ruler.frame == result.key_frames[0]:
        canvas.lines(picture, [(line + 0.5) * zoom - 0.5 for line in _ruler_lines(ruler)], RULER)
        name = f"{ruler.french:g}F catheter" if ruler.french else f"{ruler.mm:g} mm"
        labeller.place(name, ruler.points[len(ruler.points) // 2] * zoom, RULER, 14, clear=8)
    for _, lesion, centre in reversed(ringed):
        thickness = 3 if lesion.rank >= 50 else 1
        canvas.circle(picture, centre, RING, BLACK, thickness + 2)
        canvas.circle(picture, centre, RING, severity_colour(lesion), thickness)
    return picture, labeller.draw(), rings


def _panel(result: CoronaryResult, height: int) -> Image:
    width, scale, lesions = PANEL - 2 * MARGIN, result.mm_per_pixel, result.worst_first
    parts = [canvas.paragraph([(f"{result.side.capitalize()} coronary artery", 22, TEXT)], width)]
    for number, lesion in enumerate(lesions[:CARDS], 1):
        certainty = "" if lesion.certainty is None else f", certainty {round(100 * round(lesion.certainty, 2))}%"
        said = [", ".join(words.sizes(lesion, scale)), "; ".join(words.remarks(lesion))]
        details = [(text, DIM) for text in (*said, f"frame {lesion.frame + 1}{certainty}") if text]
        frame = result.pictures[lesion.frame]
        parts.append(closeup.card(number, lesion, frame, words.site(lesion), details, width, CLOSEUP))
    texts = [] if lesions else [(words.NONE_DETECTED, 17, TEXT)]
    texts += [(sentence, 14, TEXT) for sentence in words.statements(result)[1 + CARDS :]]
    texts += [(text, 15, MILD if n < len(result.missing) else TEXT) for n, text in enumerate(words.cautions(result))]
    parts.append(canvas.paragraph([*texts, (words.scale_sentence(result), 13, DIM)], width, gap=6))
    return canvas.stack(parts, PANEL, 10, MARGIN, height)


def draw_key_image(result: CoronaryResult) -> Image:
    """8-bit RGB. The panel makes it taller if its text needs the room."""
    frame = draw_frame(result)[0]
    panel = _panel(result, len(frame))
    picture = np.zeros((len(panel), frame.shape[1] + PANEL, 3), np.uint8)
    canvas.paste(picture, frame, 0, 0)
    canvas.paste(picture, panel, frame.shape[1], 0)
    return picture
