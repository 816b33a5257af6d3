"""A diagram of the coronary tree, coloured by each segment's worst lesion, with unread segments grey."""

from functools import cache

import numpy as np

from angionode.plugin import draw_text, text_width
from angionode_coronary import curves
from angionode_coronary.arteries import ARTERY_OF, SEGMENTS_OF, TRUNKS, Artery
from angionode_coronary.images import Image
from angionode_coronary.render import canvas, words
from angionode_coronary.render.labels import Labeller
from angionode_coronary.render.style import CARD, DIM, GRADES, GROUND, READ, RULE, SUSPECTED, UNREAD, severity_colour
from angionode_coronary.study.lesions import StudyLesion
from angionode_coronary.study.summary import MAIN_SEGMENTS, Summary

WIDTH, HEIGHT = 600, 570
ASIDE, SIDES = 512.0, {"right": 160, "left": 460}
"""The row for lesions on unnamed branches, and where it starts under each artery."""
# fmt: off
COURSES = {
    "1": ((232, 72), (165, 78), (112, 125)),     "2": ((112, 125), (76, 200), (78, 285)),
    "3": ((78, 285), (105, 348), (170, 374)),    "4": ((170, 374), (188, 428), (232, 478)),
    "16": ((170, 374), (205, 348), (262, 342)),  "16a": ((203, 349), (216, 395), (246, 432)),
    "16b": ((232, 341), (244, 372), (266, 398)), "16c": ((262, 342), (274, 352), (282, 368)),
    "5": ((284, 72), (318, 80), (348, 96)),      "6": ((348, 96), (412, 108), (460, 150)),
    "7": ((460, 150), (497, 222), (512, 305)),   "8": ((512, 305), (510, 395), (478, 480)),
    "9": ((436, 125), (500, 116), (566, 148)),   "9a": ((476, 175), (530, 178), (576, 215)),
    "10": ((503, 245), (545, 262), (574, 310)),  "10a": ((514, 345), (545, 372), (556, 420)),
    "11": ((348, 96), (333, 150), (328, 215)),   "13": ((328, 215), (323, 305), (311, 392)),
    "12": ((348, 96), (394, 160), (436, 240)),   "12a": ((328, 215), (384, 258), (422, 330)),
    "12b": ((325, 278), (368, 322), (396, 390)), "14": ((319, 335), (352, 380), (370, 440)),
    "14a": ((315, 366), (337, 412), (345, 462)), "14b": ((311, 392), (321, 432), (323, 470)),
    "15": ((311, 392), (298, 438), (296, 486)),
}
# fmt: on
"""Each segment's start, middle and end."""
ALWAYS = (*MAIN_SEGMENTS, "9", "12a")
TITLES = (("RCA", (40, 110)), ("LM", (312, 44)), ("LAD", (524, 452)), ("Cx", (284, 236)))
LEGEND = (
    *((colour, text) for _, colour, text in GRADES),
    (SUSPECTED, "suspected"),
    (READ, "none detected"),
    (UNREAD, "not read"),
)


@cache
def _course(segment: str) -> Image:
    return np.polynomial.polynomial.polyval(
        np.linspace(0, 1, 25), np.polynomial.polynomial.polyfit((0, 0.5, 1), COURSES[segment], 2)
    ).T


def _thickness(segment: str) -> int:
    return 15 if segment == "5" else 12 if ARTERY_OF[segment] in TRUNKS else 7


def _stand_ins(lesion: StudyLesion) -> tuple[str, ...]:
    """Where a lesion is drawn: on its segment; with no number, along its trunk or on its kind's first branch."""
    if lesion.segment:
        return (lesion.segment,)
    branch = {Artery.DIAGONAL: ("9",), Artery.MARGINAL: ("12a",), Artery.RIGHT_BRANCH: ("4",)}
    return branch.get(lesion.artery, SEGMENTS_OF[lesion.artery])


def _spot(lesion: StudyLesion, taken: list[Image]) -> Image:
    """The free point of its course nearest to where it was found. One on an unnamed branch goes under the tree."""
    segments = _stand_ins(lesion)
    if not segments:
        start = SIDES[lesion.worst.result.side]
        return np.array((start + 30 * sum(y == ASIDE and start <= x < start + 300 for x, y in taken), ASIDE))
    course = curves.resample(np.vstack([_course(each) for each in segments]), 3)
    share = 0.5 if lesion.place is None else lesion.place / len(segments)
    if lesion.segment and lesion.place is not None:
        share = lesion.place - SEGMENTS_OF[lesion.artery].index(lesion.segment)
    cost = np.abs(np.linspace(0, 1, len(course)) - np.clip(share, 0.2, 0.8))
    for other in taken:
        cost += np.maximum(27 - np.hypot(*(course - other).T), 0)
    return course[cost.argmin()]


def _legend(picture: Image) -> None:
    x = 8
    for colour, text in LEGEND:
        canvas.lines(picture, [((x + 3, HEIGHT - 18), (x + 12, HEIGHT - 18))], colour, 7)
        draw_text(picture, text, (x + 21, HEIGHT - 26), 12, DIM)
        x += text_width(text, 12) + 35


def draw_schematic(summary: Summary) -> Image:
    """8-bit RGB. Each lesion has its number, and its figure if it has one."""
    picture, lesions = canvas.blank(HEIGHT, WIDTH), summary.lesions
    shown = {*ALWAYS, *(name for name, runs in summary.read_by.items() if runs)}
    shown |= {name for lesion in lesions for name in _stand_ins(lesion)} | (
        {"4", "16"} if summary.dominance != "left" else set()
    )
    shown |= {"16"} if shown & {"16a", "16b", "16c"} else set()
    colours = {name: READ if summary.read_by[name] else UNREAD for name in COURSES if name in shown}
    for lesion in reversed(lesions):
        colour = severity_colour(lesion.worst.lesion)
        if lesion.segment:
            colours[lesion.segment] = colour
        for name in () if lesion.segment else _stand_ins(lesion):
            canvas.lines(picture, [_course(name)], colour, _thickness(name) + 10)
    for name in sorted(colours, key=_thickness):
        canvas.lines(picture, [_course(name)], GROUND, _thickness(name) + 4)
        canvas.lines(picture, [_course(name)], colours[name], _thickness(name))
    canvas.circle(picture, (258, 62), 32, CARD)
    canvas.circle(picture, (258, 62), 32, RULE, 2)
    draw_text(picture, "aorta", (242, 54), 13, DIM)
    for title, corner in TITLES:
        draw_text(picture, title, corner, 18, DIM)
    _legend(picture)
    for side in {lesion.worst.result.side for lesion in lesions if lesion.artery is Artery.OTHER}:
        draw_text(picture, f"unnamed {side} branch", (SIDES[side] - 138, ASIDE - 8), 12, DIM)
    labeller, spots = Labeller(picture, (picture != GROUND).any(axis=2)), list[Image]()
    for lesion in lesions:
        spots.append(_spot(lesion, spots))
        labeller.reserve(spots[-1], 12)
    for lesion, spot in zip(lesions, spots, strict=True):
        tight = (worst := lesion.worst.lesion).rank >= 50
        if tight or worst.percent is not None:
            labeller.place(words.figure(worst), spot, severity_colour(worst), 20 if tight else 15, tight, 13)
    for number, (lesion, spot) in reversed(list(enumerate(zip(lesions, spots, strict=True), 1))):
        canvas.badge(picture, str(number), spot, severity_colour(lesion.worst.lesion), 13)
    labeller.draw()
    return picture
