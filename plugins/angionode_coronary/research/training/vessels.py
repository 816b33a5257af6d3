"""Fitting the vessel network, or one of the ensemble paper's five, on crops."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode_coronary.images import local_contrast
from angionode_coronary.research import datasets
from angionode_coronary.research.scores import dice
from angionode_coronary.research.training.crops import Pool, random_batch
from angionode_coronary.research.training.loop import Budget, as_batch, fit

CROP, BATCH = 288, 5
"""Smaller crops are cheaper, but lack the context that tells a catheter or a rib from an artery."""


def vessel_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy plus Dice, each pixel by its weight in `known`."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, known)
    found = logits.sigmoid()
    return 2 * entropy + 1 - (2 * (found * target * known).sum() + 1) / (((found + target) * known).sum() + 1)


def generalised_dice_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """The paper's loss: vessel and background each weigh by the inverse square of their area."""
    found, truth = (torch.stack([side * known, (1 - side) * known]).flatten(1) for side in (logits.sigmoid(), target))
    weights = 1 / (truth.sum(1) ** 2 + 1)
    return 1 - 2 * (weights * (found * truth).sum(1)).sum() / (weights * (found + truth).sum(1)).sum()


def train_vessels(
    model: nn.Module,
    pools: Sequence[Pool],
    root: Path,
    budget: Budget,
    loss: Callable[[Tensor, Tensor, Tensor], Tensor] = vessel_loss,
) -> nn.Module:
    """Fit a network and return it. It is checked by its Dice on ICA-NJ's validation pictures under `root`."""
    rng = np.random.default_rng()
    checks = [(local_contrast(datasets.read_working(s.image)), s.truth()) for s in datasets.ica_nj(root, "val")]

    def batch_loss(model: nn.Module, spent: float) -> Tensor:
        batch = random_batch(pools, CROP, BATCH, rng)
        return loss(model(batch["image"]).float(), batch["vessels"], batch["known"])

    def validate(model: nn.Module) -> float:
        masks = (torch.squeeze(model(as_batch(image[None, None])) > 0).cpu().numpy() for image, _ in checks)
        return float(np.mean([dice(mask, truth) for mask, (_, truth) in zip(masks, checks, strict=True)]))

    return fit(model, batch_loss, validate, budget)
