"""`angionode measure`: classic two-point QCA, with no gate and no network."""

from pathlib import Path
from typing import Any

import numpy as np

from angionode.plugin import InputError, Run, open_run
from angionode_coronary.frames.choose import choose
from angionode_coronary.images import WORKING_SIZE
from angionode_coronary.lesions.lesions import UNMEASURED
from angionode_coronary.qca.figures import figures
from angionode_coronary.qca.narrowing import tightest
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.qca.two_point import profile_between

Point = tuple[float, float]
CLOSEST = 12


def measure_run(run: Run, start: Point, end: Point, frame: int | None = None) -> dict[str, Any]:
    """`frame` counts from 1."""
    rows, columns = run.shape
    scale = max(max(run.shape) / WORKING_SIZE, 1)
    if frame is not None and not 1 <= frame <= len(run.frames):
        raise InputError(f"there is no frame {frame}: the run has {len(run.frames)}")
    for x, y in (start, end):
        if not (0 <= x < columns and 0 <= y < rows):
            raise InputError(f"the point {x:g},{y:g} is outside the picture of {columns} columns and {rows} rows")
    if np.hypot(*np.subtract(start, end)) < CLOSEST * scale:
        raise InputError(f"the two points must be at least {CLOSEST * scale:.0f} pixels apart")
    index = choose(run).frames[0] if frame is None else frame - 1
    profile = profile_between(attenuation(run.frames[index], run.logarithmic), np.array(start), np.array(end), scale)
    narrowing = tightest(profile) if profile.valid.mean() > 0.4 else None
    centre = narrowing.centre if narrowing else profile.points[len(profile.points) // 2]
    record = figures(narrowing, centre, index, run.calibration)
    return {
        **record,
        "calibration": run.calibration and vars(run.calibration),
        "note": None if narrowing else UNMEASURED,
    }


def measure(path: Path, start: Point, end: Point, frame: int | None) -> dict[str, Any]:
    return measure_run(open_run(path), start, end, frame)
