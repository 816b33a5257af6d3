"""Scores of one picture's masks against the truth."""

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
