"""The study's picture: the answer in one line, the schematic tree, each lesion in its views, and the runs in order."""

import numpy as np

from angionode.plugin import draw_text, text_width
from angionode_coronary.images import Image
from angionode_coronary.render import canvas, closeup, words
from angionode_coronary.render.style import CARD, DIM, SEVERE, TEXT, WARNING, Colour, severity_colour
from angionode_coronary.study import schematic
from angionode_coronary.study.lesions import StudyLesion, View
from angionode_coronary.study.summary import Summary

MARGIN, COLUMN, CLOSEUP, GAP, VIEWS = 16, 660, 162, 4, 4
"""A card has room for the close-ups of so many views."""
CARDS, LISTED_LESIONS, LISTED_RUNS = 5, 20, 30
"""So many lesions get a card, and so many more a line. study.json and the SR have them all, and every run."""


def _tile(summary: Summary, view: View, side: int) -> Image:
    """A view's close-up, with its own figure and its run."""
    picture = closeup.closeup(view.result.pictures[view.lesion.frame], view.lesion, side, side)
    run, figure = summary.runs[view.run], words.figure(view.lesion)
    picture[:22, : text_width(figure, 15) + 12] //= 6
    draw_text(picture, figure, (5, 2), 15, severity_colour(view.lesion), bold=True)
    picture[-34:] //= 4
    draw_text(picture, run.source.view or run.name, (5, side - 33), 13, TEXT)
    where = [run.name] * bool(run.source.view) + [run.source.acquired[11:16]]
    draw_text(picture, ", ".join(filter(None, where)), (5, side - 17), 12, DIM)
    return picture


def _card(summary: Summary, number: int, lesion: StudyLesion, side: int) -> Image:
    """The worst views are shown, in the order of acquisition, and any others are listed."""
    worst_first = sorted(lesion.views, key=lambda view: -view.lesion.rank)
    shown = [view for view in lesion.views if view in worst_first[:VIEWS]]
    side = min(side, (COLUMN + GAP) // len(shown) - GAP)
    strip = canvas.blank(side, len(shown) * (side + GAP) - GAP, CARD)
    for place, view in enumerate(shown):
        canvas.paste(strip, _tile(summary, view, side), place * (side + GAP), 0)
    sizes = ", ".join(words.sizes(lesion.worst.lesion, lesion.worst.result.mm_per_pixel))
    others = "; ".join(summary.view_phrase(view) for view in lesion.views if view not in shown)
    details = [(sizes, DIM), (others and f"Also: {others}", DIM), *((doubt, TEXT) for doubt in summary.doubts(lesion))]
    return closeup.card(number, lesion.worst.lesion, lesion.site, [each for each in details if each[0]], strip, COLUMN)


def _run_line(summary: Summary, position: int) -> tuple[str, int, Colour]:
    run, result, label = summary.runs[position], summary.results[position], summary.run_label(position)
    if result is None:
        return f"{label}: {run.status}, {run.reason}", 13, WARNING
    count = f"{len(result.lesions) or 'no'} lesion{'s' * (len(result.lesions) > 1)}"
    return f"{label}: {result.side} artery, {count}{', verified by a reader' * run.verified}", 13, DIM


def _capped(lines: list[tuple[str, int, Colour]], most: int, what: str) -> list[tuple[str, int, Colour]]:
    return lines[:most] + [(f"And {len(lines) - most} more {what}.", 13, WARNING)] * (len(lines) > most)


def _heading(summary: Summary) -> Image:
    worst = summary.lesions[0].worst.lesion if summary.lesions else None
    colour = severity_colour(worst) if worst and worst.rank >= 50 else SEVERE if summary.missing else TEXT
    texts = [(summary.headline, 26, colour), (summary.coverage, 15, DIM), *((c, 15, WARNING) for c in summary.cautions)]
    return canvas.paragraph(texts, schematic.WIDTH + COLUMN + MARGIN, gap=3)


def draw_study(summary: Summary) -> Image:
    """8-bit RGB, as tall as its content needs."""
    width, lesions = schematic.WIDTH, list(enumerate(summary.lesions, 1))
    runs = _capped([_run_line(summary, position) for position in range(len(summary.runs))], LISTED_RUNS, "runs")
    others = [(f"Lesion {number}: {summary.lesion_sentence(each)}", 13, DIM) for number, each in lesions[CARDS:]]
    side = CLOSEUP * (2 if len(lesions) < 3 else 1)
    right = [_card(summary, number, each, side if number == 1 else CLOSEUP) for number, each in lesions[:CARDS]]
    right.append(canvas.paragraph(_capped(others, LISTED_LESIONS, "lesions"), COLUMN, gap=4))
    left, listed = [schematic.draw_schematic(summary)], canvas.paragraph(runs, width)
    (right if sum(map(len, right)) + len(listed) < schematic.HEIGHT else left).append(listed)
    columns = canvas.stack(left, width + MARGIN, 8, 0), canvas.stack(right, COLUMN, 8, 0)
    height = max(map(len, columns))
    body = np.hstack([canvas.stack([column], column.shape[1], 0, 0, height) for column in columns])
    return canvas.stack([_heading(summary), body], body.shape[1] + 2 * MARGIN, 10, MARGIN)
