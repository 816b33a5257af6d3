"""The key image: the key frame with its arteries outlined and its lesions ringed, beside a card for each lesion."""

import cv2
import numpy as np

from angionode.plugin import draw_text, text_width
from angionode_coronary.arteries import Artery
from angionode_coronary.images import Image
from angionode_coronary.render import canvas, closeup, outlines, words
from angionode_coronary.render.labels import Box, Labeller
from angionode_coronary.render.style import ARTERY_COLOURS, BLACK, DIM, RULER, SEVERE, TEXT, severity_colour
from angionode_coronary.result import CoronaryResult
from angionode_coronary.working import field_window

SIZE, PANEL, MARGIN = 768, 416, 14
"""The frame's longer side, and the width of the panel beside it."""
CARDS, RING = 3, 34
"""So many lesions get a card, and the others a sentence; and the radius of a lesion's ring."""
FIRST_CLOSEUP, OTHER_CLOSEUP = {1: 388, 2: 280, 3: 190}, 124
"""The height of the worst lesion's close-up, by the number of cards; and the side of the others'."""


def draw_frame(result: CoronaryResult) -> tuple[Image, list[Box], list[Image]]:
    """The key frame in RGB with all that is drawn on it; and where its labels and the centres of its rings lie."""
    whole = result.pictures[result.key_frames[0]]
    window = field_window(whole > 0)
    grey = closeup.stretched(whole[window], most_gain=1.5)
    zoom, corner = SIZE / max(grey.shape), np.array([window[1].start, window[0].start])

    def place(points: Image) -> Image:
        return (points - corner + 0.5) * zoom - 0.5

    size = [max(round(n * zoom), 1) for n in grey.shape[::-1]]
    plain = cv2.resize(grey, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    picture = cv2.cvtColor(plain, cv2.COLOR_GRAY2RGB)
    for artery, line in (*outlines.artery_walls(result), *outlines.segment_boundaries(result)):
        canvas.lines(picture, [place(np.vstack([line[:-1:2], line[-1:]]))], ARTERY_COLOURS[artery])
    points = [(number, lesion, result.on_key_frame(lesion)) for number, lesion in enumerate(result.worst_first, 1)]
    ringed = [(number, lesion, place(np.array(point))) for number, lesion, point in points if point]
    rings, labeller = [centre for *_, centre in ringed], Labeller(picture, result.vessels[window])
    # Inside a ring the outlines go, so that the narrowing shows as it was recorded.
    inside = np.zeros_like(plain)
    for centre in rings:
        cv2.circle(inside, np.rint(centre).astype(int).tolist(), RING, 1, -1)
        labeller.reserve(centre, RING + 3)
    cv2.copyTo(cv2.cvtColor(plain, cv2.COLOR_GRAY2RGB), inside, picture)
    for number, lesion, centre in ringed:
        text = f"Lesion {number}: {words.figure(lesion)}"
        labeller.place(text, centre, severity_colour(lesion), 18 if lesion.rank >= 50 else 15, True, RING)
    for text, artery, point in outlines.names(result, (RING + 14) / zoom):
        labeller.place(text, place(point), ARTERY_COLOURS[artery], 14)
    if (ruler := result.ruler) and ruler.frame == result.key_frames[0]:
        canvas.lines(picture, list(map(place, outlines.ruler_lines(ruler))), RULER)
        labeller.place(words.ruler_name(ruler), place(ruler.points.mean(axis=0)), RULER, 14, clear=8)
    for _, lesion, centre in reversed(ringed):
        thickness = 3 if lesion.rank >= 50 else 1
        canvas.circle(picture, centre, RING + thickness / 2, BLACK, thickness)
        canvas.circle(picture, centre, RING, severity_colour(lesion), thickness)
    return picture, labeller.draw(), rings


def _legend(result: CoronaryResult, width: int) -> Image:
    """The colour of each artery that is outlined."""
    present = np.flatnonzero(cv2.calcHist([result.arteries], [0], None, [9], [0, 9]).ravel()[1:]) + 1
    picture, x, y = canvas.blank(72, width), 0, 0
    for artery in map(Artery, present.tolist()):
        if x + (needed := text_width(artery.label, 12) + 34) > width + 12:
            x, y = 0, y + 18
        canvas.lines(picture, [((x + 2, y + 9), (x + 13, y + 9))], ARTERY_COLOURS[artery], 2)
        draw_text(picture, artery.label, (x + 20, y + 1), 12, DIM)
        x += needed
    return picture[: y + 18]


def _panel(result: CoronaryResult, height: int) -> Image:
    width, scale, lesions = PANEL - 2 * MARGIN, result.mm_per_pixel, result.worst_first
    parts = [canvas.paragraph([(words.heading(result), 22, TEXT)], width)]
    for number, lesion in enumerate(lesions[:CARDS], 1):
        details, frame = [(text, DIM) for text in words.details(lesion, scale)], result.pictures[lesion.frame]
        if number == 1:
            picture = closeup.closeup(frame, lesion, width, FIRST_CLOSEUP[len(lesions[:CARDS])])
        else:
            picture = closeup.closeup(frame, lesion, OTHER_CLOSEUP, OTHER_CLOSEUP)
        parts.append(closeup.card(number, lesion, words.site(lesion), details, picture, width))
    texts = [] if lesions else [(words.NONE_DETECTED, 17, TEXT)]
    texts += [(sentence, 14, TEXT) for sentence in words.statements(result)[1 + CARDS :]]
    texts += [(text, 14, SEVERE if n < len(result.missing) else TEXT) for n, text in enumerate(words.cautions(result))]
    parts += [canvas.paragraph([*texts, (words.scale_sentence(result), 13, DIM)], width, gap=5), _legend(result, width)]
    return canvas.stack(parts, PANEL, 8, MARGIN, height)


def draw_key_image(result: CoronaryResult) -> Image:
    """8-bit RGB. The panel makes it taller if its text needs the room."""
    frame = draw_frame(result)[0]
    panel = _panel(result, len(frame))
    picture = np.zeros((len(panel), frame.shape[1] + PANEL, 3), np.uint8)
    canvas.paste(picture, frame, 0, 0)
    canvas.paste(picture, panel, frame.shape[1], 0)
    return picture
