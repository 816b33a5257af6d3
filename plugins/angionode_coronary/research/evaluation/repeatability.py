"""Whether the same run gives the same lesions from other frames."""

from collections.abc import Iterator, Sequence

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
from angionode_coronary.research.evaluation.lesions import boxed_lesions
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


def _halves(context: Context, runs: Sequence[datasets.BoxedRun | datasets.Cine], title: str) -> list[tuple[str, str]]:
    boxed, both, close = [], [], []
    for run in track(context.some(runs), title):
        frames = [datasets.read_grey(path) for path in run.frames]
        halves = frames[::2], [as_jpeg(frame, 70) for frame in frames[1::2]]
        outcomes = [context.outcome(as_run(half, FRAME_RATE / 2)) for half in halves]
        results = [None if isinstance(each, str) else each for each in outcomes]
        if isinstance(run, datasets.BoxedRun):
            found = [bool(boxed_lesions(result, run.boxes[odd::2])) for odd, result in enumerate(results)]
            boxed += [all(found)] if any(found) else []
        read = [result for result in results if result]
        indices = [2 * result.key_frames[0] + odd for odd, result in enumerate(read)]
        pairs = list(paired(context, frames, read, indices)) if len(read) == 2 else []
        both += [True] * len(pairs) + [False] * (sum(len(result.lesions) for result in read) - 2 * len(pairs))
        close += [abs(a.percent - b.percent) <= 12 for a, b in pairs if a.percent is not None and b.percent is not None]
    rows = [
        ("the boxed lesion is found in both halves, of those found in either", boxed),
        ("any lesion is reported in both halves, of those reported in either", both),
        ("their percents within 12 points", close),
    ]
    return [(f"{title}: {name}", percent_of(values)) for name, values in rows if values]


def repeatability(context: Context) -> None:
    """A run's even frames against its odd ones at JPEG quality 70, and one heartbeat against the next."""
    cines, kept = datasets.cines(context.root), []
    rows = _halves(context, datasets.danilov(context.root, "val"), "Danilov's runs") + _halves(context, cines, "Cines")
    for cine in track(context.some(cines), "Heartbeats"):
        frames = [datasets.read_grey(path) for path in cine.frames]
        indices = sorted(choose(run := as_run(frames)).frames[:2])
        beats = [beat for index in indices if not isinstance(beat := context.outcome(run, frame=index + 1), str)]
        kept += [a.artery == b.artery for a, b in paired(context, frames, beats, indices)] if len(beats) == 2 else []
    rows.append(("Cines: a lesion keeps its artery from one heartbeat's key frame to the next", percent_of(kept)))
    print_table("Repeatability", ("Score", "Value"), rows)
