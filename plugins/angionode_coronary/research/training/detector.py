"""Fitting the lesion detector on crops."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from angionode_coronary.images import local_contrast
from angionode_coronary.lesions.detector import STRIDE, Head
from angionode_coronary.research import datasets
from angionode_coronary.research.scores import in_box
from angionode_coronary.research.training.crops import Pool, random_batch
from angionode_coronary.research.training.loop import Budget, as_batch, fit
from angionode_coronary.research.training.vessels import vessel_loss

HEAD_WEIGHTS = {Head.TIGHT: 0.03, Head.STRETCH: 0.008, Head.OCCLUSION: 0.035, Head.OSTIUM: 0.008}
"""Of a cell's cross-entropy, summed over a crop."""
LEAST_MARKED = 0.45


def _loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    entropy = (
        functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none").sum((2, 3)).mean(0)
    )
    error = functional.smooth_l1_loss(
        logits[:, Head.PERCENT].sigmoid(), targets[:, Head.PERCENT], reduction="none", beta=0.03
    )
    percent = (error * weights[:, Head.PERCENT]).sum() / (weights[:, Head.PERCENT].sum() + 10)
    stretch, vessel = (vessel_loss(logits[:, h], targets[:, h], weights[:, h]) for h in (Head.STRETCH, Head.VESSEL))
    return sum(share * entropy[head] for head, share in HEAD_WEIGHTS.items()) + 0.3 * stretch + vessel + 2.5 * percent


def _marked_loss(logits: Tensor, marked: Tensor) -> Tensor:
    """ARCADE marks only stretches that look narrowed by half. The tightest point is where the network sees it."""
    tight, cell = logits[:, Head.TIGHT].masked_fill(marked == 0, -1e4).flatten(1).max(1)
    percent = logits[:, Head.PERCENT].flatten(1).gather(1, cell[:, None])[:, 0].sigmoid()
    return ((0.15 * functional.softplus(-tight) + 1.5 * (LEAST_MARKED - percent).relu()) * marked.amax((1, 2))).mean()


def train_detector(model: nn.Module, pools: Sequence[Pool], root: Path, budget: Budget) -> nn.Module:
    """Fit the detector and return it.

    It is checked on one frame of each of Danilov's validation runs: how often one of its two highest peaks is boxed.
    """
    rng = np.random.default_rng()
    middles = [
        (run.frames[len(run.frames) // 2], run.boxes[len(run.frames) // 2]) for run in datasets.danilov(root, "val")
    ]
    checks = [(local_contrast(datasets.read_working(path)), box) for path, box in middles]

    def batch_loss(model: nn.Module, spent: float) -> Tensor:
        # Small crops are cheap, and large ones hold the context that tells a catheter or a twig from an artery.
        batch = random_batch(pools, *((240, 9) if rng.random() < 0.1 + 0.6 * spent else (160, 18)), rng, 0.1)
        logits = model(batch["image"]).float()
        return _loss(logits, batch["maps"], batch["weights"]) + _marked_loss(logits, batch["marked"])

    def validate(model: nn.Module) -> float:
        found = []
        for image, box in checks:
            maps = model(as_batch(image[None, None]))[0].sigmoid().cpu().numpy()
            heat = maps[Head.TIGHT] + 0.3 * maps[Head.STRETCH]
            peaks = np.argsort(-heat * (heat == cv2.dilate(heat, np.ones((11, 11)))), axis=None)[:2]
            found.append(any(in_box(STRIDE * np.array(divmod(peak, len(heat))[::-1]), box) for peak in peaks))
        return float(np.mean(found))

    return fit(model, batch_loss, validate, budget)
