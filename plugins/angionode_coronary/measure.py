"""`angionode measure`: classic two-point QCA, with no gate and no network."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from angionode.plugin import InputError, Run, open_run
from angionode_coronary.arteries import Artery
from angionode_coronary.calibration.scale import given_calibration
from angionode_coronary.frames.choose import choose
from angionode_coronary.qca.figures import two_point_figures
from angionode_coronary.qca.two_point import checked_points, measure_between, working_scale
from angionode_coronary.render import words
from angionode_coronary.render.record import lesion_record
from angionode_coronary.render.sheet import qca_sheet
from angionode_coronary.result import Lesion, Point, pictures_of

UNMEASURED = "not measurable: no clear lumen lies between the two points"


def measure_run(
    run: Run, start: Point, end: Point, frame: int | None = None, sheet: Path | None = None
) -> dict[str, Any]:
    """The tightest narrowing between two (x, y) points of the file's own pixels, as a lesion object of result.json.

    `frame` counts from 1; by default the best is chosen. If there is a lumen to measure, its QCA sheet is written to
    `sheet` as a PNG, with a CSV beside it.
    """
    if frame is not None and not 1 <= frame <= len(run.frames):
        raise InputError(f"there is no frame {frame}: the run has {len(run.frames)}")
    try:
        ends = checked_points([start, end], run, stored=True)
    except ValueError as error:
        raise InputError(str(error)) from None
    index = choose(run).frames[0] if frame is None else frame - 1
    narrowing = measure_between(run, index, *ends).narrowing
    centre = narrowing.centre if narrowing else ends.mean(axis=0)
    found = two_point_figures(narrowing, working_scale(run)) if narrowing else {"note": UNMEASURED}
    lesion = Lesion(id="L1", frame=index, point=tuple(centre), artery=Artery.OTHER, certainty=None, **found)
    scale = run.calibration.mm_per_pixel[0] if run.calibration else None
    if sheet:
        picture, said = pictures_of(run, [index])[index], words.calibration_sentence(run.calibration)
        if drawn := qca_sheet(picture, lesion, 1, "between two points", run.grid, scale, said):
            drawn.save(sheet)
    stored = run.grid.calibration_to_stored(run.calibration)
    return lesion_record(lesion, run.grid, scale) | {"calibration": stored and asdict(stored)}


def measure(
    path: Path, start: Point, end: Point, frame: int | None, sheet: Path | None, mm_per_pixel: float | None
) -> dict[str, Any]:
    """`measure_run` on a file. `mm_per_pixel` serves where its header has no calibration."""
    run = open_run(path)
    if mm_per_pixel and not run.calibration:
        run = replace(run, calibration=given_calibration(run, mm_per_pixel))
    return measure_run(run, start, end, frame, sheet)
