"""Fitting the lesion trees, on candidates from patients that no network has seen."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import lightgbm
import numpy as np
import onnx

from angionode.plugin import track, usable_cores
from angionode_coronary import curves
from angionode_coronary.analysis import Analyser
from angionode_coronary.lesions.decision import Assessment
from angionode_coronary.lesions.features import FEATURES
from angionode_coronary.research import datasets
from angionode_coronary.research.degrade import degraded_picture
from angionode_coronary.research.drawn_cases import traced_canvases
from angionode_coronary.research.evaluation.context import assessed
from angionode_coronary.research.narrowings import SHAM_PERCENT, Site
from angionode_coronary.research.scores import in_box
from angionode_coronary.research.training.classifiers import patient_folds
from angionode_coronary.research.training.tree_compiler import FORMS, compile_forests, from_lightgbm

log = logging.getLogger(__name__)

BOXED_WEIGHT, UNBOXED_WEIGHT = 3.0, 0.4
"""Danilov's are the only real runs. One lesion of each is boxed, so a candidate outside is only probably no lesion."""
DRAWN_WEIGHT, DRAWN_ROUNDS = 2.0, 3
"""Annotators seldom mark a side branch. Drawn narrowings keep the trees from doubting a tight one there."""
MOST_STAGES = 600


@dataclass(frozen=True)
class Row:
    """A candidate's `FEATURES`, whether it is a lesion, how far that is known, and whose it is."""

    features: Sequence[float]
    is_lesion: bool
    weight: float
    patient: str


def _row(assessment: Assessment, is_lesion: bool, weight: float, patient: str) -> Row:
    return Row([assessment.features[name] for name in FEATURES], is_lesion, weight, patient)


def marked_rows(root: Path, analyser: Analyser) -> Iterator[Row]:
    """ARCADE's held-out stenosis pictures, as they are and degraded. All their lesions are marked."""
    rng, samples = np.random.default_rng(0), datasets.arcade(root, "stenosis", "train")
    groups = datasets.look_alike_groups(samples)
    for index in track(np.flatnonzero(datasets.held_out_of_arcade(samples)).tolist(), "Marked lesions"):
        image, truth = datasets.read_grey(samples[index].image), samples[index].truth()
        near = cv2.dilate(truth, np.ones((13, 13), np.uint8)) > 0
        for picture in (image, degraded_picture(image, rng)):
            for each in assessed(analyser, [picture])[1]:
                marked = bool(curves.values_at(near, each.measurement.narrowing.centre))
                yield _row(each, marked, 1, f"a{groups[index]}")


def boxed_rows(root: Path, analyser: Analyser) -> Iterator[Row]:
    """Danilov's held-out runs: whole, by their even and odd frames, and by one frame."""
    for run in track([run for run in datasets.danilov(root, "train") if run.held_out], "Boxed lesions"):
        frames, middle = [datasets.read_grey(path) for path in run.frames], len(run.frames) // 2
        for part in (np.s_[:], np.s_[::2], np.s_[1::2], np.s_[middle : middle + 1]):
            index, assessments = assessed(analyser, frames[part] or frames)
            box = (run.boxes[part] or run.boxes)[index]
            boxed = [each for each in assessments if in_box(each.measurement.narrowing.centre, box)]
            for each in assessments:
                if each not in boxed[1:]:  # the strongest in the box stands for its lesion
                    yield _row(
                        each, each in boxed, BOXED_WEIGHT if each in boxed else UNBOXED_WEIGHT, f"d{run.patient}"
                    )


def drawn_rows(root: Path, analyser: Analyser) -> Iterator[Row]:
    """Narrowings of 50% and more, and shams, drawn at every kind of site into ICA-NJ's held-out pictures."""
    rng, samples = np.random.default_rng(0), [sample for sample in datasets.ica_nj(root, "train") if sample.held_out]
    for sample, canvas in zip(track(samples, "Drawn lesions"), traced_canvases(root, "train", samples), strict=True):
        for site in (*Site, Site.PLAIN) * DRAWN_ROUNDS:
            percent = rng.uniform(0, SHAM_PERCENT) if rng.random() < 0.2 else rng.uniform(50, 97)
            if case := canvas.narrowed(site, percent, rng):
                assessments = assessed(analyser, [case.image])[1]
                for each in [each for each in assessments if case.holds(each.measurement.narrowing.centre)][:1]:
                    yield _row(each, percent >= 50, DRAWN_WEIGHT, f"n{sample.patient}")


def fit_certainty(rows: Sequence[Row]) -> lightgbm.Booster:
    """Shallow monotone trees, with as many stages as give the best log-loss on patients that they were not fitted on.

    That loss is least for true probabilities, so the score needs no further calibration.
    """
    settings = {"objective": "binary", "learning_rate": 0.04, "max_depth": 3, "num_leaves": 6, "min_data_in_leaf": 15}
    settings |= {"monotone_constraints": list(FEATURES.values()), "feature_fraction": 0.25, "lambda_l2": 5}
    settings |= {"extra_trees": True, "num_threads": usable_cores(), "seed": 0, "verbose": -1}
    features, labels = np.array([row.features for row in rows], np.float32), [float(row.is_lesion) for row in rows]
    data = lightgbm.Dataset(features, np.array(labels), weight=[row.weight for row in rows], free_raw_data=False)
    folds = patient_folds(np.array([row.patient for row in rows]))
    losses: Any = lightgbm.cv(settings, data, MOST_STAGES, folds=folds)["valid binary_logloss-mean"]
    log.info("%d candidates, %d stages: log-loss %.4f", len(rows), np.argmin(losses) + 1, min(losses))
    return lightgbm.train(settings, data, int(np.argmin(losses)) + 1)


def save_certainty(booster: lightgbm.Booster, folder: Path) -> None:
    """Write certainty.onnx for the CPU, and certainty-tensor.onnx for a GPU."""
    for suffix, form in FORMS.items():
        onnx.save(compile_forests([[from_lightgbm(booster)]], len(FEATURES), form), folder / f"certainty{suffix}.onnx")
