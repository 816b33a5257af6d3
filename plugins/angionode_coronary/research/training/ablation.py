"""What each part of the vessel ensemble adds on ICA-NJ's validation pictures."""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from angionode.plugin import track
from angionode_coronary.images import Image
from angionode_coronary.research import datasets
from angionode_coronary.research.evaluation.tables import mean_and_sd, print_table
from angionode_coronary.research.scores import dice
from angionode_coronary.research.training.classifiers import CLASSIFIERS
from angionode_coronary.research.training.trees import fit_trees, held_out_pictures
from angionode_coronary.research.training.undersampling import STAGES
from angionode_coronary.vessels.ensemble import decide, unsure_pixels
from angionode_coronary.vessels.features import FILTER_NAMES, NAMES, Features
from angionode_coronary.vessels.mask import otsu_threshold, vessel_mask
from angionode_coronary.vessels.network import VesselNetwork
from angionode_coronary.vessels.preprocess import CATHETER_PIXELS
from angionode_coronary.working import working_frame


def print_ablation(root: Path, network: VesselNetwork) -> None:
    """Without the anatomy network's veto, which would hide the differences."""
    pictures = held_out_pictures(root, network)
    fitted = {
        f"{classifier}, {stage}": fit_trees(pictures, classifier, stage, len(NAMES)).loaded()
        for classifier in CLASSIFIERS
        for stage in STAGES
    }
    alone = fit_trees(
        held_out_pictures(root, network, everywhere=True), "boosted", "intensity", len(FILTER_NAMES)
    ).loaded()
    rows: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def score(name: str, probability: Image, started: float, earlier: float = 0) -> float:
        seconds = earlier + time.perf_counter() - started
        rows[name].append((dice(vessel_mask(probability, frame.field), truth), seconds))
        return seconds

    for sample in track(datasets.ica_nj(root, "val"), "Scoring"):
        frame, truth = working_frame(datasets.read_grey(sample.image)), sample.truth()
        started = time.perf_counter()
        detail = network(frame.image)
        for_network = score("network alone", detail.probability, started)
        started = time.perf_counter()
        features = Features(frame.image, frame.field, detail, CATHETER_PIXELS)
        for_filters = time.perf_counter() - started
        started = time.perf_counter()
        everywhere = decide(
            np.zeros_like(detail.logits), frame.field, features, lambda x: alone(x.numpy()[:, : len(FILTER_NAMES)])
        )
        score("filters alone (boosted, intensity)", everywhere, started, for_filters)
        for name, trees in fitted.items():
            started = time.perf_counter()
            probability = decide(detail.probability, unsure_pixels(detail, frame.field), features, trees)
            score(name, probability, started, for_network + for_filters)
            if name == "boosted, intensity":
                score(f"{name}, Otsu", probability > otsu_threshold(probability), started, for_network + for_filters)
    table = [
        (name, mean_and_sd([d for d, _ in row], 4), f"{1000 * np.median([s for _, s in row]):.0f}")
        for name, row in rows.items()
    ]
    print_table("Vessel ensemble on ICA-NJ validation", ("Model, under-sampling", "Dice", "ms"), table)
