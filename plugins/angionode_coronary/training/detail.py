"""The detail network: a U-Net that finds the whole tree at 512 pixels, trained on crops."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode_coronary import datasets
from angionode_coronary.degrade import degrade, random_field
from angionode_coronary.images import Image, local_contrast
from angionode_coronary.scores import dice
from angionode_coronary.training.export import export
from angionode_coronary.training.loop import Budget, as_batch, fit
from angionode_coronary.training.warp import view, warp

CROP = 256
"""Smaller crops are cheaper, but lack the context that tells a catheter or a rib from an artery."""


def detail_network(pretrained: bool) -> nn.Module:
    return smp.Unet(
        "tu-mobilenetv3_large_100.ra_in1k",
        encoder_depth=4,
        encoder_weights=pretrained or None,
        decoder_channels=(64, 32, 24, 16),
        in_channels=1,
    )


def export_detail(model: nn.Module, path: Path) -> None:
    """Export the logits and, beside them, the maps that the last layer makes them from."""

    class WithFeatures(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder, self.decoder, self.segmentation_head = (
                model.get_submodule(name) for name in ("encoder", "decoder", "segmentation_head")
            )

        def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
            features = self.decoder(self.encoder(image))
            return self.segmentation_head(features), features

    export(WithFeatures(), torch.zeros(1, 1, 256, 256), ["logits", "features"], path, any_size=True)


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


def train_detail(model: nn.Module, root: Path, budget: Budget, extra: Sequence[Example] = ()) -> nn.Module:
    """Fit on ICA-NJ. A fifth of the crops come from `extra`, where there is any."""
    rng = np.random.default_rng()
    examples = tree_examples(root)
    checks = [(local_contrast(datasets.read_working(s.image)), s.truth()) for s in datasets.ica_nj(root, "val")]

    def batch_loss(model: nn.Module, spent: float) -> Tensor:
        pools = [examples] * 4 + [extra or examples]
        batch = np.stack([crop(pool[rng.integers(len(pool))], rng) for pool in pools])
        image, target, known = (as_batch(batch[:, i : i + 1].copy()) for i in range(3))
        return vessel_loss(model(image).float(), target, known)

    def validate(model: nn.Module) -> float:
        scores = []
        for image, truth in checks[::2]:
            scores.append(dice(torch.squeeze(model(as_batch(image[None, None])) > 0).cpu().numpy(), truth))
        return float(np.mean(scores))

    return fit(model, batch_loss, validate, budget)
