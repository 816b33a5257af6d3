"""Scores of one picture's masks against the truth."""

from collections.abc import Sequence

import numpy as np

from angionode_coronary.images import Image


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
