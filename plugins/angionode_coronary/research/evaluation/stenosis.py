"""Scores of lesion detection and of measurement."""

from dataclasses import replace

import numpy as np

from angionode.plugin import Calibration, Run, track
from angionode_coronary.analysis import Analyser
from angionode_coronary.frames.choose import choose
from angionode_coronary.images import Image
from angionode_coronary.measure import measure_run
from angionode_coronary.research import datasets
from angionode_coronary.research.evaluation import tubes
from angionode_coronary.research.evaluation.bench import Bench, mask_of
from angionode_coronary.research.evaluation.tables import mean_and_sd, print_table, share
from angionode_coronary.research.scores import lesion_f1

TUBES, TREES = 150, 40


def lesions(bench: Bench) -> None:
    scores, counts = [], []
    for sample in track(datasets.arcade(bench.root, "stenosis", "val"), "Lesions"):
        found = mask_of(bench.read(datasets.read_grey(sample.image)), "lesions", sample.shape)
        scores.append(lesion_f1(found, [replace(sample, polygons=(each,)).truth() for each in sample.polygons]))
        counts.append(int(found.max()))
    changes, flagged, lone = [], [], []
    for cine in track(datasets.cines(bench.root), "Cines"):
        reading = bench.read(*map(datasets.read_grey, cine.frames))
        for lesion in reading.lesions if reading else []:
            flagged += [cine.name] * lesion.occlusion
            if lesion.narrowing and lesion.checked:
                changes += [abs(other - lesion.narrowing.percent) for other in lesion.others]
                lone.append(not lesion.others)
    rows = [
        ("Lesion F1 on ARCADE stenosis validation", np.mean(scores)),
        ("Lesions per picture there", np.mean(counts)),
        (f"Cines: median change between heartbeats, in points ({len(changes)} pairs)", f"{np.median(changes):.1f}"),
        ("Cines: lesions not found again on another key frame", share(lone)),
        ("Cines: occlusion flags", ", ".join(flagged) or "none"),
    ]
    print_table("Lesions", ("Score", "Value"), rows)


def _calibrated(image: Image) -> Run:
    return Run([image], (len(image), len(image)), calibration=Calibration((tubes.MM_PER_PIXEL,) * 2, "isocenter"))


def diameters(bench: Bench) -> None:
    rng, backgrounds = np.random.default_rng(0), bench.empty_frames()
    errors, alarms = [], []
    for _ in track(range(TUBES), "Tubes"):
        tube, mld, percent = tubes.narrowed_tube(rng)
        run = _calibrated(tubes.radiograph(backgrounds[rng.integers(len(backgrounds))], [tube], [], rng))
        start, end = tube.points[[30, -30]].round()
        found = measure_run(run, tuple(start), tuple(end))
        if found["mld_mm"] is not None:
            errors.append((found["mld_mm"] - mld, abs(found["percent_stenosis"] - percent)))
    ungated = Analyser(bench.options.model_copy(update={"gate": False}))
    for _ in track(range(TREES), "Healthy trees"):
        *joined, crossing = tubes.healthy_tree(rng)
        run = _calibrated(tubes.radiograph(backgrounds[rng.integers(len(backgrounds))], joined, [crossing], rng))
        if not isinstance(reading := ungated.read(run, choose(run)), str):
            alarms.append(any(each.narrowing and each.narrowing.percent >= 50 for each in reading.lesions))
    rows = [
        ("Tubes measured", f"{len(errors)} of {TUBES}"),
        ("MLD error, mm", mean_and_sd([mld for mld, _ in errors])),
        ("Mean absolute error of percent stenosis, points", f"{np.mean([percent for _, percent in errors]):.1f}"),
        ("Healthy trees with a lesion of 50% or more", share(alarms)),
    ]
    print_table("Simulated vessels on real empty frames", ("Score", "Value"), rows)
