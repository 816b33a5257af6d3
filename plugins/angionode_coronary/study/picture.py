"""The study's picture: the schematic tree, a card for each of the worst lesions, and the runs in order."""

from angionode_coronary.images import Image
from angionode_coronary.render import canvas, closeup
from angionode_coronary.render.style import DIM, MILD, TEXT, Colour
from angionode_coronary.study import schematic
from angionode_coronary.study.lesions import StudyLesion
from angionode_coronary.study.summary import Summary

MARGIN, COLUMN, CLOSEUP = 14, 660, 156
CARDS, LISTED_LESIONS, LISTED_RUNS = 5, 20, 30
"""So many lesions get a card, and so many more a line. study.json and the SR have them all, and every run."""


def _card(summary: Summary, number: int, lesion: StudyLesion) -> Image:
    worst = lesion.worst
    details = [(summary.view_phrase(view), TEXT if view is worst else DIM) for view in lesion.views]
    details += [(doubt, MILD) for doubt in summary.doubts(lesion)]
    frame = worst.result.pictures[worst.lesion.frame]
    return closeup.card(number, worst.lesion, frame, lesion.site, details, COLUMN, CLOSEUP)


def _run_line(summary: Summary, position: int) -> tuple[str, int, Colour]:
    run, result, label = summary.runs[position], summary.results[position], summary.run_label(position)
    if result is None:
        return f"{label}: {run.status}, {run.reason}", 13, MILD
    count = f"{len(result.lesions) or 'no'} lesion{'s' * (len(result.lesions) > 1)}"
    return f"{label}: {result.side} artery, {count}{', verified by a reader' * run.verified}", 13, DIM


def _capped(lines: list[tuple[str, int, Colour]], most: int, what: str) -> list[tuple[str, int, Colour]]:
    return lines[:most] + [(f"And {len(lines) - most} more {what}.", 13, MILD)] * (len(lines) > most)


def draw_study(summary: Summary) -> Image:
    """8-bit RGB, as tall as its content needs."""
    width, lesions = schematic.WIDTH, list(enumerate(summary.lesions, 1))
    heading = [("Coronary study", 24, TEXT), (summary.coverage, 15, TEXT), *((c, 15, MILD) for c in summary.cautions)]
    runs = _capped([_run_line(summary, position) for position in range(len(summary.runs))], LISTED_RUNS, "runs")
    left = [canvas.paragraph(heading, width, gap=3), schematic.draw_schematic(summary), canvas.paragraph(runs, width)]
    others = [(f"Lesion {number}: {summary.lesion_sentence(each)}", 13, DIM) for number, each in lesions[CARDS:]]
    texts = [*((text, 20, TEXT) for text in summary.nothing_found), *_capped(others, LISTED_LESIONS, "lesions")]
    right = [*(_card(summary, *each) for each in lesions[:CARDS]), canvas.paragraph(texts, COLUMN, gap=4)]
    columns = canvas.stack(left, width + MARGIN, 6, MARGIN), canvas.stack(right, COLUMN + 2 * MARGIN, 10, MARGIN)
    picture = canvas.blank(max(map(len, columns)), sum(column.shape[1] for column in columns))
    canvas.paste(picture, columns[0], 0, 0)
    canvas.paste(picture, columns[1], columns[0].shape[1], 0)
    return picture
