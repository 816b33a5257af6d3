"""The detail network: a U-Net that finds the whole tree at 512 pixels, trained on crops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode.plugin import track
from angionode_coronary.images import Image, local_contrast
from angionode_coronary.research import datasets
from angionode_coronary.research.degrade import degrade, random_field
from angionode_coronary.research.scores import dice
from angionode_coronary.research.training.loop import Budget, as_batch, fit
from angionode_coronary.research.training.warp import view, warp
from angionode_coronary.vessels.network import DetailNetwork

CROP = 256
"""Smaller crops are cheaper, but lack the context that tells a catheter or a rib from an artery."""


@dataclass(frozen=True)
class Example:
    """A picture, its vessel probability (0-255), and where that is known (0 or 1)."""

    image: Image
    target: Image
    known: Image


def tree_examples(root: Path) -> list[Example]:
    examples = []
    for sample in datasets.ica_nj(root, "train"):
        if not sample.held_out:
            target = sample.truth().astype(np.uint8) * 255
            examples.append(Example(datasets.read_working(sample.image), target, np.ones_like(target)))
    return examples


def crop(example: Example, rng: np.random.Generator) -> Image:
    """A degraded crop as (input, target, known)."""
    image, target = degrade(example.image, rng), example.target.astype(np.float32) / 255
    if rng.random() < 0.05:
        field = random_field(image.shape, rng)
        image, target = np.where(field, image, np.float32(rng.uniform(0, 40))), target * field
    planes = np.dstack([local_contrast(image) * np.float32(rng.uniform(0.75, 1.3)), target, example.known])
    x, y = np.clip(rng.uniform(0.3 * CROP, len(image) - 0.3 * CROP, 2), CROP / 2, len(image) - CROP / 2)
    return warp(planes, view((x, y), CROP, rng.normal(0, 12), np.exp(rng.normal(0.02, 0.13))), CROP).transpose(2, 0, 1)


def vessel_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy plus Dice, over the pixels whose label is known."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, known)
    found, target = logits.sigmoid() * known, target * known
    return 2 * entropy + 1 - (2 * (found * target).sum() + 1) / (found.sum() + target.sum() + 1)


def generalised_dice_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """The paper's loss: vessel and background each weigh by the inverse square of their area."""
    found, truth = (torch.stack([side * known, (1 - side) * known]).flatten(1) for side in (logits.sigmoid(), target))
    weights = 1 / (truth.sum(1) ** 2 + 1)
    return 1 - 2 * (weights * (found * truth).sum(1)).sum() / (weights * (found + truth).sum(1)).sum()


def arcade_examples(root: Path, teacher: DetailNetwork) -> list[Example]:
    """Another hospital's pictures. Labelled arteries are vessel; elsewhere only what the teacher is sure of counts."""
    examples = []
    for sample in track(datasets.arcade(root, "syntax", "train")[::3], "Labelling ARCADE"):
        image, labelled = datasets.read_working(sample.image), (sample.truth() > 0).astype(np.uint8)
        probability = teacher(image).probability
        _, pieces = cv2.connectedComponents(((probability > 0.5) | labelled).astype(np.uint8))
        attached = np.isin(pieces, np.unique(pieces[labelled > 0]))
        core = cv2.erode(labelled, np.ones((3, 3), np.uint8)) > 0
        near = cv2.dilate(attached.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
        target = np.where(core, 255, 255 * probability * near).astype(np.uint8)
        known = core | (probability > 0.9) & near | (probability < 0.1) & (labelled == 0)
        examples.append(Example(image, target, known.astype(np.uint8)))
    return examples


def train_detail(
    model: nn.Module,
    root: Path,
    budget: Budget,
    extra: Sequence[Example] = (),
    loss: Callable[[Tensor, Tensor, Tensor], Tensor] = vessel_loss,
) -> nn.Module:
    """Fit on ICA-NJ. A fifth of the crops come from `extra`, where there is any."""
    rng = np.random.default_rng()
    examples = tree_examples(root)
    checks = [(local_contrast(datasets.read_working(s.image)), s.truth()) for s in datasets.ica_nj(root, "val")]

    def batch_loss(model: nn.Module, spent: float) -> Tensor:
        pools = [examples] * 4 + [extra or examples]
        batch = np.stack([crop(pool[int(rng.integers(len(pool)))], rng) for pool in pools])
        image, target, known = (as_batch(batch[:, i : i + 1].copy()) for i in range(3))
        return loss(model(image).float(), target, known)

    def validate(model: nn.Module) -> float:
        scores = []
        for image, truth in checks[::2]:
            scores.append(dice(torch.squeeze(model(as_batch(image[None, None])) > 0).cpu().numpy(), truth))
        return float(np.mean(scores))

    return fit(model, batch_loss, validate, budget)
