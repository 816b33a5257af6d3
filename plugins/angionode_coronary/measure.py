"""`angionode measure`: classic two-point QCA, with no gate and no network."""

from pathlib import Path
from typing import Any

import numpy as np

from angionode.plugin import InputError, Run, open_run
from angionode_coronary.arteries import Artery
from angionode_coronary.frames.choose import choose
from angionode_coronary.images import WORKING_SIZE
from angionode_coronary.lesions.lesions import UNMEASURED
from angionode_coronary.qca.figures import figures
from angionode_coronary.qca.narrowing import tightest
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.qca.two_point import profile_between
from angionode_coronary.render.record import lesion_record
from angionode_coronary.result import Lesion

Point = tuple[float, float]
CLOSEST = 12


def measure_run(run: Run, start: Point, end: Point, frame: int | None = None) -> dict[str, Any]:
    """`frame` counts from 1."""
    rows, columns = run.grid.stored_shape
    scale = max(max(run.shape) / WORKING_SIZE, 1)
    if frame is not None and not 1 <= frame <= len(run.frames):
        raise InputError(f"there is no frame {frame}: the run has {len(run.frames)}")
    for x, y in (start, end):
        if not (0 <= x < columns and 0 <= y < rows):
            raise InputError(f"the point {x:g},{y:g} is outside the picture of {columns} columns and {rows} rows")
    start, end = run.grid.points_from_stored([start, end])
    if np.hypot(*np.subtract(start, end)) < CLOSEST * scale:
        raise InputError(f"the two points must be at least {CLOSEST * scale:.0f} pixels apart")
    index = choose(run).frames[0] if frame is None else frame - 1
    profile = profile_between(attenuation(run.frames[index], run.logarithmic), np.array(start), np.array(end), scale)
    narrowing = tightest(profile) if profile.valid.mean() > 0.4 else None
    centre = narrowing.centre if narrowing else profile.points[len(profile.points) // 2]
    found = figures(narrowing) if narrowing else {"note": UNMEASURED}
    lesion = Lesion(id="L1", frame=index, point=tuple(centre), artery=Artery.OTHER, certainty=None, **found)
    record = lesion_record(lesion, run.grid, run.calibration.mm_per_pixel[0] if run.calibration else None)
    return record | {"calibration": run.calibration and vars(run.grid.calibration_to_stored(run.calibration))}


def measure(path: Path, start: Point, end: Point, frame: int | None) -> dict[str, Any]:
    return measure_run(open_run(path), start, end, frame)
