"""The ensemble paper's four under-samplings of one picture's pixels. Each builds on the one before."""

from dataclasses import dataclass

import numpy as np
from imblearn.under_sampling import ClusterCentroids, TomekLinks
from sklearn.cluster import MiniBatchKMeans

from angionode_coronary.images import WORKING_SIZE, Image

STAGES = ("none", "uniform", "intensity", "tomek", "centroids")
CENTROIDS = 300


@dataclass(frozen=True)
class Pixels:
    """Flat indices in one picture, with their features, their labels, and whether each is too bright for a vessel."""

    points: Image
    features: Image
    labels: Image
    bright: Image


def undersample(pixels: Pixels, stage: str) -> tuple[Image, Image]:
    """Features and labels after this stage and all before it."""
    done = STAGES[: STAGES.index(stage) + 1]
    keep = np.ones(len(pixels.points), bool)
    if "uniform" in done:  # no two background pixels that touch
        rows, columns = divmod(pixels.points, WORKING_SIZE)
        keep &= pixels.labels | ((rows % 2 == 0) & (columns % 2 == 0))
    if "intensity" in done:
        keep &= ~pixels.bright
    features, labels = pixels.features[keep], pixels.labels[keep].astype(int)
    if "tomek" in done and 0 < labels.sum() < len(labels):
        features, labels = TomekLinks(sampling_strategy="all").fit_resample(features, labels)
    count = min(CENTROIDS, labels.sum(), len(labels) - labels.sum())
    if "centroids" in done and count:
        means = MiniBatchKMeans(n_init=1, init="random", max_iter=10, random_state=0)
        sampler = ClusterCentroids(sampling_strategy={0: count, 1: count}, estimator=means, voting="soft")
        features, labels = sampler.fit_resample(features, labels)
    return features.astype(np.float32), labels
