"""Scores on real lesions: ARCADE's stretches and Danilov's boxes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from angionode.plugin import track
from angionode_coronary import curves
from angionode_coronary.research import datasets
from angionode_coronary.research.evaluation.context import Context, mask_of
from angionode_coronary.research.evaluation.tables import percent_of, print_table, share
from angionode_coronary.research.scores import in_box, lesion_f1
from angionode_coronary.result import CoronaryResult, Lesion


def boxed_lesions(result: CoronaryResult | None, boxes: Sequence[Sequence[int]]) -> list[Lesion]:
    """The lesions that lie in their frame's box, widened by 15 pixels."""
    return [lesion for lesion in (result.lesions if result else ()) if in_box(lesion.point, boxes[lesion.frame])]


def lesions(context: Context) -> None:
    """Lesion F1 on ARCADE."""
    scores, counts, marked = [], [], defaultdict(list)
    for sample in track(context.some(datasets.arcade(context.root, "stenosis", "val")), "Lesions"):
        found = mask_of(result := context.result(datasets.read_grey(sample.image)), "lesions", sample.shape)
        near = cv2.dilate(sample.truth(), np.ones((13, 13), np.uint8))
        for lesion in result.lesions if result else ():
            band = min(int(5 * (lesion.certainty or 0)), 4)
            marked[band].append(bool(curves.values_at(near, np.array(lesion.point))))
        scores.append(lesion_f1(found, [replace(sample, polygons=(each,)).truth() for each in sample.polygons]))
        counts.append(int(found.max()))
    rows = [("Lesion F1", np.mean(scores)), ("Lesions per picture", np.mean(counts))]
    print_table("Lesions on ARCADE stenosis validation", ("Score", "Value"), rows)
    bands = [(f"{20 * band}-{20 * band + 20}%", percent_of(each)) for band, each in sorted(marked.items())]
    print_table("Calibration", ("Certainty", "Reported lesions that lie on a marked one"), bands)


def boxes(context: Context) -> None:
    """Each of Danilov's validation runs as one cine."""
    found, others, tight, silent = [], [], [], []
    for run in track(context.some(datasets.danilov(context.root, "val")), "Boxed runs"):
        result = context.result(*map(datasets.read_grey, run.frames))
        boxed, count = boxed_lesions(result, run.boxes), len(result.lesions) if result else 0
        found.append(bool(boxed))
        others.append(count - len(boxed))
        silent.append(not count)
        if run.plainly_tight:
            tight.append(any((lesion.percent_stenosis or 0) >= 50 for lesion in boxed))
    rows = [
        ("Boxed lesion found", percent_of(found)),
        ("Other lesions a run", f"{np.mean(others):.2f}"),
        ("Plainly tight lesions read as 50% or more", share(tight)),
        ("Runs with no lesion at all", percent_of(silent)),
    ]
    print_table("Danilov's validation runs", ("Score", "Value"), rows)
