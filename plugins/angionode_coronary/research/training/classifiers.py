"""The ensemble paper's two classifiers. Both validate on whole patients that they were not fitted on."""

import itertools
import logging
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from angionode.plugin import usable_cores
from angionode_coronary.images import Image
from angionode_coronary.research.training.tree_compiler import Forest, from_lightgbm, from_sklearn

log = logging.getLogger(__name__)

Layers = list[list[Forest]]
FOLDS = 4
LEARNING_RATES, DEPTHS, MOST_STAGES = (0.05, 0.1), (3, 5), 150
FOREST_TREES, FOREST_DEPTH, FOREST_SAMPLES, MOST_LAYERS = 16, 9, 20_000, 3


def patient_folds(patients: Image) -> list[tuple[Image, Image]]:
    """The rows to fit on and the rows to score, for each fold. No patient is on both sides."""
    return list(GroupKFold(min(FOLDS, len(set(patients)))).split(patients, groups=patients))


def boosted_trees(features: Image, labels: Image, patients: Image) -> Layers:
    """The learning rate, depth and number of stages with the best cross-validated AUROC."""
    fixed = {"objective": "binary", "metric": "auc", "min_data_in_leaf": 200, "verbose": -1}
    fixed |= {"feature_fraction": 0.6, "num_threads": usable_cores(), "seed": 0}
    data = lightgbm.Dataset(features, labels, params={"max_bin": 63, "verbose": -1}, free_raw_data=False)
    trials = []
    for rate, depth in itertools.product(LEARNING_RATES, DEPTHS):
        settings = {**fixed, "learning_rate": rate, "max_depth": depth}
        curve: Any = lightgbm.cv(settings, data, MOST_STAGES, folds=patient_folds(patients))["valid auc-mean"]
        trials.append((max(curve), int(np.argmax(curve)) + 1, settings))
    score, stages, best = max(trials, key=lambda trial: trial[0])
    log.info("%d stages of depth %s at rate %s: AUROC %.4f", stages, best["max_depth"], best["learning_rate"], score)
    return [[from_lightgbm(lightgbm.train(best, data, stages))]]


def cascade(features: Image, labels: Image, patients: Image, most_layers: int = MOST_LAYERS) -> list[list[Any]]:
    """Deep Forest: each layer's out-of-fold probabilities are further features of the next, while that helps."""

    def fitted(kind: Any, inputs: Image, rows: Image) -> Any:
        share = min(FOREST_SAMPLES / len(rows), 1.0)
        forest = kind(FOREST_TREES, max_depth=FOREST_DEPTH, min_samples_leaf=10, bootstrap=True, max_samples=share)
        return forest.set_params(random_state=0, n_jobs=usable_cores()).fit(inputs[rows], labels[rows])

    kinds = (RandomForestClassifier, ExtraTreesClassifier)
    layers: list[list[Any]] = []
    inputs, best = features, 0.0
    while len(layers) < most_layers:
        outputs = np.zeros((len(labels), len(kinds)), np.float32)
        for (seen, unseen), (column, kind) in itertools.product(patient_folds(patients), enumerate(kinds)):
            outputs[unseen, column] = fitted(kind, inputs, seen).predict_proba(inputs[unseen])[:, 1]
        score = roc_auc_score(labels, outputs.mean(1))
        if score <= best:
            break
        log.info("layer %d: AUROC %.4f", len(layers) + 1, score)
        layers.append([fitted(kind, inputs, np.arange(len(labels))) for kind in kinds])
        inputs, best = np.hstack([features, outputs]), score
    return layers


def deep_forest(features: Image, labels: Image, patients: Image) -> Layers:
    return [[from_sklearn(forest) for forest in layer] for layer in cascade(features, labels, patients)]


CLASSIFIERS: dict[str, Callable[[Image, Image, Image], Layers]] = {"boosted": boosted_trees, "deep-forest": deep_forest}
