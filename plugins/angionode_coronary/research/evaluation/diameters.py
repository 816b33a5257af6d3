"""Scores of measurement, on simulated vessels of known size."""

import numpy as np

from angionode.plugin import Calibration, Run, track
from angionode_coronary.images import Image
from angionode_coronary.measure import measure_run
from angionode_coronary.research.evaluation import tubes
from angionode_coronary.research.evaluation.context import Context
from angionode_coronary.research.evaluation.tables import mean_and_sd, print_table, share

TUBES, TREES = 150, 40


def _calibrated(image: Image) -> Run:
    return Run([image], (len(image), len(image)), calibration=Calibration((tubes.MM_PER_PIXEL,) * 2, "isocenter"))


def diameters(context: Context) -> None:
    """`measure` on narrowed tubes, and the whole analysis on healthy trees, all laid over real empty frames."""
    rng, backgrounds = np.random.default_rng(0), context.empty_frames()
    measured, errors, alarms = [], [], []
    for _ in track(context.some(range(TUBES)), "Tubes"):
        tube, mld, percent = tubes.narrowed_tube(rng)
        run = _calibrated(tubes.radiograph(backgrounds[rng.integers(len(backgrounds))], [tube], [], rng))
        start, end = tube.points[[30, -30]].round()
        found = measure_run(run, tuple(start), tuple(end))
        measured.append(found["mld_mm"] is not None)
        if measured[-1]:
            errors.append((found["mld_mm"] - mld, abs(found["percent_stenosis"] - percent)))
    for _ in track(context.some(range(TREES)), "Healthy trees"):
        *joined, crossing = tubes.healthy_tree(rng)
        run = _calibrated(tubes.radiograph(backgrounds[rng.integers(len(backgrounds))], joined, [crossing], rng))
        if not isinstance(result := context.outcome(run, gate=False), str):
            alarms.append(any((lesion.percent_stenosis or 0) >= 50 for lesion in result.lesions))
    rows = [
        ("Tubes measured", share(measured)),
        ("MLD error, mm", mean_and_sd([mld for mld, _ in errors])),
        ("Mean absolute error of percent stenosis, points", f"{np.mean([percent for _, percent in errors]):.1f}"),
        ("Healthy trees with a lesion of 50% or more", share(alarms)),
    ]
    print_table("Simulated vessels on real empty frames", ("Score", "Value"), rows)
