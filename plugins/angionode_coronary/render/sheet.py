"""The QCA sheet: a lesion magnified with its measured edges and its reference, beside its diameter curve."""

from collections.abc import Callable, Iterator

import numpy as np

from angionode.plugin import Grid, Sheet, draw_text, text_width
from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.render import canvas, closeup, words
from angionode_coronary.render.record import edges
from angionode_coronary.render.style import CARD, DIM, EDGE, REFERENCE, RULE, TEXT, UNREAD, severity_colour
from angionode_coronary.result import CoronaryResult, Lesion, LumenProfile
from angionode_coronary.working import field_extent

SIDE, PANEL, MARGIN = 600, 640, 18
"""The magnified square's side, and the width of the panel beside it."""
CHART = (PANEL - 2 * MARGIN, 350)
LEFT, TOP, RIGHT, BOTTOM = 48, 34, 16, 46
"""The room round the chart's axes."""


def _dashes(line: Image) -> list[Image]:
    line = curves.resample(line, 3)
    return [line[start : start + 3] for start in range(0, len(line) - 1, 4)]


def _measured_parts(profile: LumenProfile, line: Image) -> list[Image]:
    return [line[part] for part in curves.stretches(profile.measured > 0)]


def _draw_vessel(frame: Image, lesion: Lesion, profile: LumenProfile) -> Image:
    low, high = profile.points.min(axis=0), profile.points.max(axis=0)
    span = max((high - low).max() + 4 * profile.reference.max(), 0.15 * field_extent(frame > 0))
    picture, place = closeup.magnify(frame, (low + high) / 2, SIDE / span, (SIDE, SIDE))
    walls, healthy = (list(map(place, edges(profile.points, d))) for d in (profile.diameters, profile.reference))
    canvas.lines(picture, [dash for line in healthy for dash in _dashes(line)], REFERENCE)
    canvas.lines(picture, [part for wall in walls for part in _measured_parts(profile, wall)], EDGE)
    for index in (profile.start, profile.end):
        canvas.lines(picture, [(healthy[0][index], healthy[1][index])], TEXT)
    for index in profile.marks or ():
        canvas.circle(picture, place(profile.points[index]), 4, REFERENCE)
    closeup.mark(picture, lesion, place, 18)
    return picture


def _ticks(most: float, count: int) -> Image:
    """Round values from 0, of which the last is `most` or more."""
    power = 10 ** np.floor(np.log10(most / count))
    step = next(power * factor for factor in (1, 2, 5, 10) if most / (power * factor) <= count)
    return np.arange(np.ceil(most / step) + 1) * step


def _axes(picture: Image, length: float, widest: float, unit: str) -> Callable[[Image, Image], Image]:
    """Draws them, and returns the function that takes distances and diameters to points of the picture."""
    (width, height), rows = CHART, _ticks(1.05 * widest, 6)

    def place(along: Image, diameter: Image) -> Image:
        x = LEFT + np.divide(along, length) * (width - LEFT - RIGHT)
        return np.column_stack([x, height - BOTTOM - np.divide(diameter, rows[-1]) * (height - TOP - BOTTOM)])

    for value in rows:
        line = np.rint(place(np.array([0, length]), np.full(2, value)))
        canvas.lines(picture, [line], DIM if value == 0 else RULE)
        draw_text(picture, f"{value:g}", (LEFT - 8 - text_width(f"{value:g}", 13), line[0, 1] - 8), 13, DIM)
    for value in (each for each in _ticks(length, 9) if each <= length):
        x, y = np.rint(place(np.array([value]), np.zeros(1))[0])
        canvas.lines(picture, [((x, y), (x, y + 4))], DIM)
        draw_text(picture, f"{value:g}", (x - text_width(f"{value:g}", 13) / 2, y + 6), 13, DIM)
    draw_text(picture, f"Diameter, {unit}", (12, 7), 13, TEXT)
    label = f"Distance along the vessel, {unit}"
    draw_text(picture, label, ((width + LEFT - text_width(label, 13)) / 2, height - 22), 13, TEXT)
    return place


def _draw_chart(lesion: Lesion, profile: LumenProfile, scale: float, unit: str) -> Image:
    picture, along = canvas.blank(*CHART[::-1], CARD), curves.arc_length(profile.points) * scale
    place = _axes(picture, along[-1], max(profile.diameters.max(), profile.reference.max()) * scale, unit)
    lumen, healthy = place(along, profile.diameters * scale), place(along, profile.reference * scale)
    inside, colour = slice(profile.start, profile.end + 1), severity_colour(lesion)
    lost = np.column_stack([lumen[:, 0], np.maximum(lumen[:, 1], healthy[:, 1])])
    canvas.fill(picture, np.vstack([healthy[inside], lost[inside][::-1]]), canvas.mixed(CARD, colour, 0.3))
    canvas.lines(picture, _dashes(healthy), REFERENCE, 2)
    canvas.lines(picture, [lumen], UNREAD)
    canvas.lines(picture, _measured_parts(profile, lumen), EDGE, 2)
    for index in profile.marks or ():
        canvas.circle(picture, healthy[index], 5, REFERENCE)
    if lesion.mld_px is not None:
        point = place(along[[profile.narrowest]], np.array([lesion.mld_px * scale]))[0]
        canvas.circle(picture, point, 5, colour)
        draw_text(picture, "MLD", point + np.array([-13, 7]), 13, colour)
    x = CHART[0] - RIGHT
    for text, shade in (("not measured", UNREAD), ("reference", REFERENCE), ("lumen", EDGE)):
        x -= text_width(text, 12) + 34
        canvas.lines(picture, [((x + 12, 16), (x + 26, 16))], shade, 2)
        draw_text(picture, text, (x + 33, 8), 12, DIM)
    return picture


def _figures(lesion: Lesion, mm_per_pixel: float | None) -> Image:
    picture = canvas.blank(54, CHART[0])
    mld = "Minimal lumen, under" if lesion.at_least else "Minimal lumen"
    columns = ((mld, lesion.mld_px, 2), ("Reference", lesion.reference_px, 2), ("Length", lesion.length_px, 1))
    for column, (name, pixels, decimals) in enumerate(columns):
        x = column * CHART[0] / 3 + closeup.PAD
        draw_text(picture, name, (x, 2), 13, DIM)
        value = "-" if pixels is None else words.length(pixels, mm_per_pixel, decimals if mm_per_pixel else 1)
        draw_text(picture, value, (x, 20), 24, TEXT)
    return picture


def _notes(lesion: Lesion, profile: LumenProfile) -> Iterator[str]:
    yield "; ".join([f"Frame {lesion.frame + 1}", *words.remarks(lesion)]) + "."
    if lesion.reference_method:
        yield f"Reference: {words.REFERENCES[lesion.reference_method]}."
    own = round(100 * (1 - profile.diameters[profile.narrowest] / profile.reference[profile.narrowest]))
    if lesion.percent is not None and abs(own - lesion.percent) > 2 and not lesion.at_least:
        yield f"This curve alone gives {max(own, 0)}%: the reported figure does not rest on it alone."


def _table(lesion: Lesion, profile: LumenProfile, stored: Image, scale: float, unit: str) -> tuple[tuple, ...]:
    places = np.arange(len(stored))
    part = np.select(
        [places < profile.start, places == profile.narrowest, places <= profile.end],
        ["before", "narrowest", "lesion"],
        "after",
    )
    lengths = np.column_stack([curves.arc_length(profile.points), profile.diameters, profile.reference]) * scale
    rows = zip(
        lengths.round(3).tolist(), stored.round(2).tolist(), (profile.measured > 0).tolist(), part.tolist(), strict=True
    )
    header = (f"distance_{unit}", f"diameter_{unit}", f"reference_{unit}", "x", "y", "frame", "measured", "part")
    return header, *((*values, *point, lesion.frame + 1, measured, name) for values, point, measured, name in rows)


def qca_sheet(
    frame: Image, lesion: Lesion, number: int, site: str, grid: Grid, mm_per_pixel: float | None, scale_words: str
) -> Sheet | None:
    """The sheet of a lesion on its 8-bit `frame`; None if it has no profile. `scale_words` name the calibration."""
    if (profile := lesion.profile) is None:
        return None
    scale, unit = (mm_per_pixel, "mm") if mm_per_pixel else (1, "px")
    notes = canvas.paragraph([(text, 13, DIM) for text in (*_notes(lesion, profile), scale_words)], CHART[0])
    parts = [closeup.title(number, lesion, site, CHART[0]), _figures(lesion, mm_per_pixel)]
    panel = canvas.stack([*parts, _draw_chart(lesion, profile, scale, unit), notes], PANEL, 10, MARGIN, SIDE)
    picture = canvas.blank(len(panel), SIDE + PANEL)
    canvas.paste(picture, _draw_vessel(frame, lesion, profile), 0, 0)
    canvas.paste(picture, panel, SIDE, 0)
    return Sheet(picture, _table(lesion, profile, grid.points_to_stored(profile.points), scale, unit))


def lesion_sheet(result: CoronaryResult, lesion_id: str) -> Sheet | None:
    """The sheet of a result's lesion; None if there is no such lesion, or it has no profile."""
    for number, lesion in enumerate(result.worst_first, 1):
        if lesion.id == lesion_id:
            frame, said = result.pictures[lesion.frame], words.scale_sentence(result)
            return qca_sheet(frame, lesion, number, words.site(lesion), result.grid, result.mm_per_pixel, said)
    return None
