"""Fitting the anatomy network. Its dense heads learn only at points on vessels."""

import logging
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode_coronary import curves
from angionode_coronary.arteries import Artery
from angionode_coronary.images import WORKING_SIZE, Image, local_contrast, resize
from angionode_coronary.research.degrade import degrade, random_field
from angionode_coronary.research.scores import segment_f1
from angionode_coronary.research.training.anatomy_data import Example
from angionode_coronary.research.training.drawn_negatives import hardware
from angionode_coronary.research.training.loop import Budget, as_batch, fit
from angionode_coronary.research.training.warp import bent_view
from angionode_coronary.segments.anatomy import SIZE, anatomy_planes
from angionode_coronary.segments.syntax import CLASSES

log = logging.getLogger(__name__)

POINTS = 1024
UNKNOWN = -1


def _spread(labels: Image) -> Image:
    """Labels reach three pixels further, so that a disagreement about an edge is not taught as 'no name'."""
    return np.where(labels > 0, labels, cv2.dilate(labels, np.ones((7, 7), np.uint8)))


def _with_hardware(image: Image, vessels: Image, rng: np.random.Generator) -> tuple[Image, Image, Image]:
    """The picture with a lead or a clip, the vessel probability that may have mistaken it, and where it lies."""
    depth = hardware(rng.uniform(40, WORKING_SIZE - 40, 2), rng)
    shape = depth > 0.4 * depth.max()
    return image * np.exp(-depth), np.maximum(vessels, shape * np.uint8(rng.choice([0, 200]))), shape & (vessels < 90)


def _sample(example: Example, size: int, rng: np.random.Generator) -> dict[str, Image]:
    image, found, foreign = example.image, example.vessels, None
    if rng.random() < 0.15:
        image, found, foreign = _with_hardware(image, found, rng)
    half = (WORKING_SIZE // 2,) * 2
    vessels = cv2.LUT(resize(found, half), np.linspace(0, 1, 256, dtype=np.float32) ** np.float32(rng.uniform(0.6, 2)))
    image = degrade(image, rng)
    contrast, image = resize(local_contrast(image), half), resize(image, half)
    if rng.random() < 0.05:
        field = random_field(image.shape, rng)
        image, vessels, contrast = (
            np.where(field, image, np.float32(rng.uniform(0, 40))),
            vessels * field,
            contrast * field,
        )
    planes = resize(anatomy_planes(image, vessels, contrast), (size, size))
    planes *= rng.uniform(0.7, 1.3, 3).astype(np.float32) * (rng.random(3) > (0.05, 0, 0.2))
    zoom = rng.uniform(1.2, 1.6) if example.names is None and rng.random() < 0.2 else 1  # tightly framed
    source = (bent_view(size, rng, mirror=not example.filled and rng.random() < 0.5) - 0.5) / zoom + 0.5
    planes = cv2.remap(planes, source * size - 0.5, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    places = (source * WORKING_SIZE - 0.5).reshape(-1, 2)
    inside = ((places >= 0) & (places < WORKING_SIZE)).all(1)
    on_vessel = inside & (
        curves.values_at(np.maximum(found, 255 * np.minimum(_or_blank(example.arteries), 1)), places) > 90
    )
    points = rng.choice(np.flatnonzero(on_vessel) if on_vessel.any() else size * size, POINTS)

    def seen(labels: Image | None) -> Image:
        return (
            np.full(POINTS, UNKNOWN)
            if labels is None
            else curves.values_at(_spread(labels), places[points]).astype(int)
        )

    arteries = seen(example.arteries)
    # A named point is on the tree; an unnamed one may be a branch that was left out.
    tree = np.where(arteries > 0, 1, UNKNOWN) if example.tree is None else seen(example.tree)
    if foreign is not None:
        tree[curves.values_at(foreign, places[points])] = 0
    allowed = np.where(
        arteries > 0, np.array(Artery)[:, None] == arteries, np.isin(list(Artery), example.unlabelled)[:, None]
    )
    return {
        "planes": planes.transpose(2, 0, 1),
        "points": (np.column_stack([points % size, points // size]).astype(np.float32) + 0.5) * (2 / size) - 1,
        "names": seen(example.names),
        "arteries": allowed | (tree == 0),
        "tree": tree,
        "left": np.array(UNKNOWN if example.artery is None else example.artery == "left", np.float32),
        "filled": np.array(example.filled, np.float32),
        "contrast": np.array(example.contrast, np.float32),
    }


def _or_blank(labels: Image | None) -> Image:
    return np.zeros((WORKING_SIZE, WORKING_SIZE), np.uint8) if labels is None else labels


def _at(maps: Tensor, points: Tensor) -> Tensor:
    """Bilinear values as (batch, channel, point)."""
    return functional.grid_sample(maps.float(), points[:, None], padding_mode="border", align_corners=False)[:, :, 0]


def _names_loss(logits: Tensor, presence: Tensor, labels: Tensor) -> Tensor:
    truth = functional.one_hot(labels, CLASSES).transpose(1, 2)[:, 1:].float()
    found = logits.softmax(1)[:, 1:]
    present = truth.amax(2)
    dice = 2 * (found * truth).sum(2) / (found.sum(2) + truth.sum(2) + 1)
    # Like the score, Dice is taken per picture, and a class that is wrongly there counts against it.
    counted = present + (1 - present) * torch.tanh(found.sum(2) / 30)
    return (
        functional.cross_entropy(logits, labels, label_smoothing=0.01)
        + 1.5 * (1 - (dice.sum(1) / (counted.sum(1) + 1e-3)).mean())
        + 3 * functional.binary_cross_entropy_with_logits(presence, present)
    )


def _arteries_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Minus the logarithm of the probability that each point is one of the arteries that it may be."""
    return (logits.logsumexp(1) - logits.masked_fill(~allowed, -1e4).logsumexp(1)).mean(1)


def _loss(model: nn.Module, batch: dict[str, Tensor]) -> Tensor:
    names, arteries, tree, presence, left, filled, contrast = (output.float() for output in model(batch["planes"]))
    entropy = functional.binary_cross_entropy_with_logits
    named, sided, points = batch["names"][:, 0] != UNKNOWN, batch["left"] != UNKNOWN, batch["points"]
    tree_weight = torch.where(batch["tree"] == 0, 0.3, 0.04) * (batch["tree"] != UNKNOWN) / POINTS
    return (
        _names_loss(_at(names[named], points[named]), presence[named], batch["names"][named])
        + (_arteries_loss(_at(arteries, points), batch["arteries"]) * torch.where(named, 0.08, 0.25)).sum()
        + entropy(_at(tree, points)[:, 0], (batch["tree"] > 0).float(), tree_weight, reduction="sum")
        + 0.3 * entropy(left[sided], batch["left"][sided])
        + entropy(filled, batch["filled"] * 0.99 + 0.005)
        + 0.5 * entropy(contrast, batch["contrast"])
    )


def train_anatomy(
    model: nn.Module,
    pools: Sequence[tuple[Sequence[Example], int]],
    checks: Sequence[Example],
    budget: Budget,
) -> nn.Module:
    """Each batch takes the given number of examples from each pool. The first half runs on smaller pictures."""
    rng = np.random.default_rng()

    def batch_loss(model: nn.Module, spent: float) -> Tensor:
        size = 192 if spent < 0.5 else SIZE
        samples = [_sample(pool[i], size, rng) for pool, count in pools for i in rng.integers(len(pool), size=count)]
        return _loss(model, {key: as_batch(np.stack([s[key] for s in samples])) for key in samples[0]})

    def validate(model: nn.Module) -> float:
        """The mean of segment F1 and of the trunks' pixels that get their artery, both without the tree."""
        segments, trunks = [], []
        for example in checks:
            planes = resize(anatomy_planes(example.image, example.vessels / np.float32(255)), (SIZE, SIZE))
            names, arteries, _, presence, *_ = model(as_batch(planes.transpose(2, 0, 1)[None]))
            names[:, 1:][presence < 0] = -1e4
            maps = functional.interpolate(arteries if example.names is None else names, (SIZE, SIZE), mode="bilinear")
            labels = maps.argmax(1)[0].byte().cpu().numpy().repeat(2, 0).repeat(2, 1)
            if example.names is not None:
                segments.append(segment_f1(labels * (example.vessels > 100), example.names))
            else:
                trunks += [
                    np.mean(labels[example.arteries == a] + 1 == a) for a in (2, 3) if np.any(example.arteries == a)
                ]
        log.info("segment F1 %.3f, arteries named %.3f", np.mean(segments), np.mean(trunks))
        return float(np.mean(segments) + np.mean(trunks)) / 2

    return fit(model, batch_loss, validate, budget)
