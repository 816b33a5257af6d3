"""Scores of the frame choice and of the gate."""

from collections import defaultdict

import numpy as np

from angionode.plugin import track
from angionode_coronary.frames.choose import choose
from angionode_coronary.images import Image
from angionode_coronary.research import datasets
from angionode_coronary.research.degrade import degrade
from angionode_coronary.research.evaluation.context import Context, as_run
from angionode_coronary.research.evaluation.runs import VARIATIONS
from angionode_coronary.research.evaluation.tables import print_table, share


def frames(context: Context) -> None:
    rng, right = np.random.default_rng(0), defaultdict(list)
    for cine in track(context.some(datasets.cines(context.root)), "Cines"):
        pictures = [datasets.read_grey(path) for path in cine.frames]
        for variation in VARIATIONS:
            varied, wanted = variation(cine, pictures, rng)
            right[f"Right frame, {variation.__name__.replace('_', ' ')}"].append(
                choose(as_run(varied)).frames[0] in wanted
            )
        result = context.result(*pictures)
        right["Analysed, with the correct side"].append(result is not None and result.side == cine.artery)
    print_table("Frame choice on the cines", ("Trial", "Runs"), [(name, share(each)) for name, each in right.items()])


def gate(context: Context) -> None:
    rng, skipped = np.random.default_rng(0), defaultdict(list)

    def degraded(image: Image) -> Image:
        return np.clip(degrade(image, rng), 0, 255).astype(np.uint8)

    for cine in track(context.some([cine for cine in datasets.cines(context.root) if cine.last_empty]), "Empty runs"):
        group = "left out of training" if cine.patient in datasets.HELD_OUT_CINE_PATIENTS else "in training"
        empty = [datasets.read_grey(path) for path in cine.frames[: cine.last_empty]]
        skipped[f"Runs of empty frames, patients {group}"].append(context.result(*empty) is None)
    for cine in context.some(datasets.cines(context.root)):
        if cine.patient in datasets.HELD_OUT_CINE_PATIENTS:
            puff = [datasets.read_grey(path) for path in cine.frames[: min(cine.last_empty + 2, cine.first_filled - 7)]]
            skipped["Runs cut after the first puff, patients left out of training"].append(
                context.result(*puff) is None
            )
    for picture in track(context.some(datasets.not_coronary(context.root)), "Other pictures"):
        image = datasets.read_grey(picture.image)
        held_out = picture.source in datasets.HELD_OUT_SOURCES
        group = f"Not coronary, sources {'left out of' if held_out else 'in'} training"
        skipped[group].append(context.result(image) is None)
        if held_out:
            skipped[f"{group}, three degraded copies"] += [context.result(degraded(image)) is None for _ in range(3)]
    print_table("The gate", ("Input", "Skipped"), [(name, share(each)) for name, each in sorted(skipped.items())])
