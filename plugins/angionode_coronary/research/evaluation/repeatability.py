"""Whether the same run gives the same lesions from other frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from angionode.plugin import track
from angionode_coronary import curves
from angionode_coronary.frames.choose import choose
from angionode_coronary.frames.following import SIZE, follow
from angionode_coronary.images import WORKING_SIZE, Image, Points
from angionode_coronary.research import datasets
from angionode_coronary.research.degrade import as_jpeg
from angionode_coronary.research.evaluation.context import Context, as_run
from angionode_coronary.research.evaluation.runs import FRAME_RATE
from angionode_coronary.research.evaluation.tables import percent_of, print_table
from angionode_coronary.result import CoronaryResult, Lesion

SAME_PLACE = 25
"""Two lesions are one if they lie this many pixels apart, or overlap, once the heart's motion is taken out."""


def _carried(context: Context, points: Points, frames: Sequence[Image], start: int, end: int) -> Points:
    """Where (x, y) points of one frame lie on another."""
    way = {i: context.predict(frames[i]).vessels.probability for i in range(min(start, end), max(start, end) + 1)}
    cells = (points[None] * SIZE / WORKING_SIZE).astype(np.float32)
    return cv2.remap(follow(start, way)[end].places, cells, None, cv2.INTER_LINEAR)[0] * WORKING_SIZE / SIZE  # type: ignore[call-overload]


def paired(
    context: Context, frames: Sequence[Image], results: Sequence[CoronaryResult], indices: Sequence[int]
) -> Iterator[tuple[Lesion, Lesion]]:
    """The lesions that two results share. `indices` are their key frames among `frames`."""
    first, second = (result.lesions for result in results)
    if first and second:
        carried = _carried(context, np.array([each.point for each in first]), frames, *indices)
        apart = cdist(carried, [each.point for each in second])
        for column, lesion in enumerate(second):  # a long lesion's tightest point may lie at either end
            assert lesion.mask is not None
            within = curves.values_at(cv2.dilate(lesion.mask.view(np.uint8), np.ones((11, 11), np.uint8)), carried) > 0
            apart[within, column] = np.minimum(apart[within, column], SAME_PLACE)
        for a, b in zip(*linear_sum_assignment(np.minimum(apart, 2 * SAME_PLACE)), strict=True):
            if apart[a, b] <= SAME_PLACE:
                yield first[a], second[b]


def _halves(context: Context, paths: Sequence[Sequence[Path]], title: str) -> list[tuple[str, str]]:
    both, close = [], []
    for run in track(context.some(paths), title):
        frames = [datasets.read_grey(path) for path in run]
        halves = frames[::2], [as_jpeg(frame, 70) for frame in frames[1::2]]
        outcomes = [context.outcome(as_run(half, FRAME_RATE / 2)) for half in halves]
        results = [each for each in outcomes if not isinstance(each, str)]
        indices = [2 * result.key_frames[0] + odd for odd, result in enumerate(results)]
        pairs = list(paired(context, frames, results, indices)) if len(results) == 2 else []
        both += [True] * len(pairs) + [False] * (sum(len(result.lesions) for result in results) - 2 * len(pairs))
        close += [abs(a.percent - b.percent) <= 12 for a, b in pairs if a.percent is not None and b.percent is not None]
    return [
        (f"{title}: found in both halves, of those in either", percent_of(both)),
        (f"{title}: their percents within 12 points", percent_of(close)),
    ]


def repeatability(context: Context) -> None:
    """A run's even frames against its odd ones at JPEG quality 70, and one heartbeat against the next."""
    cines, kept = datasets.cines(context.root), []
    rows = _halves(context, [run.frames for run in datasets.danilov(context.root, "val")], "Danilov's runs")
    rows += _halves(context, [cine.frames for cine in cines], "Cines")
    for cine in track(context.some(cines), "Heartbeats"):
        frames = [datasets.read_grey(path) for path in cine.frames]
        indices = sorted(choose(run := as_run(frames)).frames[:2])
        beats = [beat for index in indices if not isinstance(beat := context.outcome(run, frame=index + 1), str)]
        kept += [a.artery == b.artery for a, b in paired(context, frames, beats, indices)] if len(beats) == 2 else []
    rows.append(("Cines: a lesion keeps its artery from one heartbeat's key frame to the next", percent_of(kept)))
    print_table("Repeatability", ("Score", "Value"), rows)
