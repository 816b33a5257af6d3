"""Scores of the vessel mask."""

from collections.abc import Sequence

import cv2
import numpy as np

from angionode.plugin import SetupError, track
from angionode_coronary.drawing import write
from angionode_coronary.images import Image
from angionode_coronary.research import datasets, degrade
from angionode_coronary.research.evaluation.context import Context, mask_of
from angionode_coronary.research.evaluation.tables import mean_and_sd, percent_of, print_table, share
from angionode_coronary.research.scores import dice, pixel_metrics, unbroken
from angionode_coronary.vessels.ensemble import load_trees, unsure_pixels
from angionode_coronary.vessels.features import NAMES, Features
from angionode_coronary.vessels.mask import vessel_mask

STRENGTHS = {
    degrade.small: ("300 pixels", 0.753),
    degrade.blurred: ("blurred, sigma 1.2", 0.6),
    degrade.noisy: ("noisy, SD 7", 0.6),
    degrade.faint: ("faint, 64% of the contrast", 0.6),
    degrade.edge_enhanced: ("edge-enhanced, gain 1.2", 0.6),
}


def vessels(context: Context) -> None:
    """The ensemble paper's six scores on ICA-NJ, and Dice and gaps at two hospitals."""
    default, alone, rows = [], [], []
    hospitals: dict[str, Sequence[datasets.TreeSample | datasets.MaskedSample]] = {
        "ICA-NJ validation": datasets.ica_nj(context.root, "val"),
        "XCAD, the third kept from training": datasets.xcad(context.root, "val"),
    }
    for name, samples in hospitals.items():
        dices, whole, skipped = [], [], []
        for sample in track(context.some(samples), name):
            image, truth = datasets.read_grey(sample.image), sample.truth() > 0
            found = mask_of(result := context.result(image), "vessels", truth.shape)
            dices.append(dice(found, truth))
            whole.append(unbroken(found, truth))
            skipped.append(result is None)
            if isinstance(sample, datasets.TreeSample):
                prediction = context.predict(image)
                probability = prediction.vessels.probability
                default.append(pixel_metrics(found, truth, context.analyser.probability(prediction)))
                alone.append(pixel_metrics(vessel_mask(probability, prediction.frame.field), truth, probability))
        rows.append((name, np.mean(dices), percent_of(whole), share(skipped)))
    print_table("Vessels", ("Pictures", "Dice", "Unbroken", "Skipped"), rows)
    metrics = [
        (name, *(mean_and_sd([each[name] for each in column]) for column in (default, alone))) for name in alone[0]
    ]
    print_table("Vessels on ICA-NJ validation", ("Metric", "Default pipeline", "Vessel network alone"), metrics)


def robustness(context: Context) -> None:
    """Vessel Dice on degraded pictures."""
    rng, samples = np.random.default_rng(0), context.some(datasets.ica_nj(context.root, "val"))
    scores: dict[str, list[float]] = {}
    for sample in track(samples, "Degraded vessels"):
        image = datasets.read_grey(sample.image)
        changed = {name: f(image.astype(np.float32), strength, rng) for f, (name, strength) in STRENGTHS.items()}
        for name, picture in {"as it is": image, **changed}.items():
            result = context.result(np.clip(np.rint(picture), 0, 255).astype(np.uint8), gate=False)
            scores.setdefault(name, []).append(dice(mask_of(result, "vessels", image.shape), sample.truth()))
    rows = [(name, np.mean(values), np.mean(scores["as it is"]) - np.mean(values)) for name, values in scores.items()]
    print_table("Vessels on degraded ICA-NJ validation pictures, without the gate", ("Picture", "Dice", "Loss"), rows)


def importance(context: Context) -> None:
    """The rise in squared error when one feature is shuffled among the pixels that the trees decide."""
    trees, rng = load_trees(context.models, "CPU"), np.random.default_rng(0)
    if trees is None:
        raise SetupError("the trees do not belong to this vessel network")
    parts = []
    for sample in track(context.some(datasets.ica_nj(context.root, "val")), "Features"):
        seen = context.predict(datasets.read_grey(sample.image))
        features = Features(seen.frame.image, seen.frame.field, seen.vessels, seen.catheter)
        points = rng.permutation(np.flatnonzero(unsure_pixels(seen.vessels, seen.frame.field) & ~features.bright()))[
            :200
        ]
        parts.append((features.at(points), sample.truth().flat[points]))
    values, truth = (np.concatenate(part) for part in zip(*parts, strict=True))

    def error(column: int | None) -> float:
        shuffled = values.copy()
        if column is not None:
            rng.shuffle(shuffled[:, column])
        return float(np.mean((trees(shuffled) - truth) ** 2))

    rises = {name: np.mean([error(column) for _ in range(10)]) - error(None) for column, name in enumerate(NAMES)}
    ranked = sorted(rises.items(), key=lambda item: -item[1])
    context.plot.write_bytes(cv2.imencode(".png", _bars(ranked))[1].tobytes())
    rows = [(name, f"{rise:.5f}") for name, rise in ranked[:8]]
    print_table(f"Permutation importance (all are in {context.plot})", ("Feature", "Rise in squared error"), rows)


def _bars(ranked: list[tuple[str, np.floating]]) -> Image:
    chart = np.full((18 * len(ranked) + 40, 680, 3), 255, np.uint8)
    write(chart, "Rise in squared error when a feature is shuffled (square-root scale)", (8, 18), (0, 0, 0))
    for row, (name, rise) in enumerate(ranked):
        y, end = 44 + 18 * row, 160 + round(430 * float(np.sqrt(max(float(rise / ranked[0][1]), 0))))
        write(chart, name, (8, y), (0, 0, 0))
        cv2.rectangle(chart, (160, y - 11), (end, y), (200, 120, 40), -1)
        write(chart, f"{rise:.5f}", (end + 6, y), (90, 90, 90))
    return chart
