"""Scores of one picture's masks against the truth."""

from collections.abc import Sequence

import cv2
import numpy as np
from skimage.morphology import skeletonize

from angionode_coronary.arteries import Artery
from angionode_coronary.images import Image
from angionode_coronary.tree.skeleton import radius_map


def dice(found: Image, truth: Image) -> float:
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return 2 * np.count_nonzero(np.logical_and(found, truth)) / total if total else 1.0


def class_dice(found: Image, truth: Image) -> dict[int, float]:
    """Dice of every class that is in the truth or in the prediction."""
    size = int(max(found.max(), truth.max())) + 1
    total = np.bincount(found.ravel(), minlength=size) + np.bincount(truth.ravel(), minlength=size)
    shared = np.bincount(truth[found == truth], minlength=size)
    return {label: float(2 * shared[label] / total[label]) for label in range(1, size) if total[label]}


def segment_f1(found: Image, truth: Image) -> float:
    scores = class_dice(found, truth)
    return float(np.mean(list(scores.values()))) if scores else 1.0


def strict_segment_f1(found: Image, truth: Image) -> float:
    """As `segment_f1`, but 0 if any predicted class is absent from the truth."""
    return segment_f1(found, truth) if set(np.unique(found[found > 0])) <= set(np.unique(truth)) else 0.0


def lesion_f1(found: Image, truth: Sequence[Image]) -> float:
    """Each predicted lesion's best Dice against a true one, summed, over the larger of the two counts."""
    masks = [found == number for number in np.unique(found[found > 0])]
    if not masks or not truth:
        return float(not masks and not truth)
    return sum(max(dice(mask, each) for each in truth) for mask in masks) / max(len(masks), len(truth))


def auroc(probability: Image, truth: Image) -> float:
    """The chance that a vessel pixel outranks a background pixel, to one part in 4096."""
    levels = (probability * 4095).astype(int)
    vessel, background = (np.bincount(levels[side], minlength=4096) for side in (truth, ~truth))
    return float(vessel @ (np.cumsum(background) - background / 2) / (vessel.sum() * background.sum()))


def pixel_metrics(found: Image, truth: Image, probability: Image) -> dict[str, float]:
    """The ensemble paper's six."""
    found = found > 0
    hits = np.sum(found & truth)
    return {
        "Dice (F1)": dice(found, truth),
        "IoU": hits / np.sum(found | truth),
        "Precision": hits / max(found.sum(), 1),
        "Sensitivity": hits / truth.sum(),
        "Specificity": np.sum(~found & ~truth) / np.sum(~truth),
        "AUROC": auroc(probability, truth),
    }


def in_box(point: Sequence[float] | Image, box: Sequence[int], margin: float = 15) -> bool:
    """Whether an (x, y) point lies in a box of left, top, width and height, widened by `margin` pixels."""
    left, top, width, height = box
    return bool(
        left - margin <= point[0] <= left + width + margin and top - margin <= point[1] <= top + height + margin
    )


def arteries_named(found: Image, truth: Image) -> tuple[float, bool, float]:
    """Of the LAD and the circumflex: the mean share that is named so, whether each share is half or more, and the
    mean share that is given to the other trunk or its branches. Both pictures hold `Artery` values."""

    def share(trunk: Artery, *names: Artery) -> float:
        widened = cv2.dilate(np.isin(found, names).view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
        return float(widened[truth == trunk].mean())

    others = {Artery.LAD: (Artery.CIRCUMFLEX, Artery.MARGINAL), Artery.CIRCUMFLEX: (Artery.LAD, Artery.DIAGONAL)}
    trunks = [trunk for trunk in others if np.any(truth == trunk)]
    named = [share(trunk, trunk) for trunk in trunks]
    return float(np.mean(named)), min(named) >= 0.5, float(np.mean([share(trunk, *others[trunk]) for trunk in trunks]))


def unbroken(found: Image, truth: Image) -> bool:
    """Whether no 17 pixels in a row of a true trunk's centreline, where it is 6.5 pixels wide, lie outside the mask."""
    missed = skeletonize(truth) & (radius_map(truth) >= 3.25) & (found == 0)
    return bool(cv2.connectedComponentsWithStats(missed.view(np.uint8))[2][1:, cv2.CC_STAT_AREA].max(initial=0) < 17)
