"""Fitting the anatomy network. Its dense heads learn only at points on vessels."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode_coronary.images import WORKING_SIZE, Image, resize
from angionode_coronary.research.degrade import degrade, random_field
from angionode_coronary.research.scores import segment_f1
from angionode_coronary.research.training.anatomy_data import Example
from angionode_coronary.research.training.loop import Budget, as_batch, fit
from angionode_coronary.research.training.warp import bent_view
from angionode_coronary.segments.anatomy import SIZE, anatomy_planes
from angionode_coronary.segments.syntax import CLASSES

POINTS = 1024
UNKNOWN = -1


def _spread(labels: Image) -> Image:
    """Labels reach three pixels further, so that a disagreement about an edge is not taught as 'no name'."""
    return np.where(labels > 0, labels, cv2.dilate(labels, np.ones((7, 7), np.uint8)))


def _sample(example: Example, size: int, rng: np.random.Generator) -> dict[str, Image]:
    image = degrade(example.image, rng)
    vessels = cv2.LUT(example.vessels, np.linspace(0, 1, 256, dtype=np.float32) ** np.float32(rng.uniform(0.6, 2)))
    if rng.random() < 0.05:
        field = random_field(image.shape, rng)
        image, vessels = np.where(field, image, np.float32(rng.uniform(0, 40))), vessels * field
    planes = resize(anatomy_planes(image, vessels), (size, size))
    planes *= rng.uniform(0.7, 1.3, 3).astype(np.float32) * (rng.random(3) > (0.05, 0, 0.2))
    source = bent_view(size, rng, mirror=not example.filled and rng.random() < 0.5)
    planes = cv2.remap(planes, source * size - 0.5, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]

    def seen(labels: Image) -> Image:
        return np.ravel(cv2.remap(labels, source * WORKING_SIZE - 0.5, None, cv2.INTER_NEAREST))  # type: ignore[call-overload]

    on_vessel = seen(example.vessels) > 90
    if example.names is not None:
        on_vessel |= seen(example.names) > 0
    points = rng.choice(np.flatnonzero(on_vessel) if on_vessel.any() else size * size, POINTS)
    unknown = np.full(POINTS, UNKNOWN)
    names = unknown if example.names is None else seen(_spread(example.names))[points].astype(int)
    # A named point is on the tree; an unnamed one may be a branch that ARCADE left out.
    tree = np.where(names > 0, 1, UNKNOWN) if example.tree is None else seen(_spread(example.tree))[points].astype(int)
    return {
        "planes": planes.transpose(2, 0, 1),
        "points": (np.column_stack([points % size, points // size]).astype(np.float32) + 0.5) * (2 / size) - 1,
        "names": names,
        "tree": tree,
        "lesions": unknown if example.lesions is None else (seen(_spread(example.lesions))[points] > 0).astype(int),
        "left": np.array(UNKNOWN if example.artery is None else example.artery == "left", np.float32),
        "filled": np.array(example.filled, np.float32),
    }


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


def _loss(model: nn.Module, batch: dict[str, Tensor]) -> Tensor:
    names, lesions, tree, presence, left, filled = (output.float() for output in model(batch["planes"]))
    entropy = functional.binary_cross_entropy_with_logits
    named, marked, sided = batch["names"][:, 0] != UNKNOWN, batch["lesions"][:, 0] != UNKNOWN, batch["left"] != UNKNOWN
    points = batch["points"]
    lesion, truth = _at(lesions[marked], points[marked])[:, 0], batch["lesions"][marked].float()
    lesion_dice = (2 * (lesion.sigmoid() * truth).sum(1) + 1) / (lesion.sigmoid().sum(1) + truth.sum(1) + 1)
    tree_weight = (batch["tree"] != UNKNOWN) * torch.where(named, 0.01, 0.5)[:, None] / POINTS
    return (
        _names_loss(_at(names[named], points[named]), presence[named], batch["names"][named])
        + 0.6 * (entropy(lesion, truth) + 1 - lesion_dice.mean())
        + entropy(_at(tree, points)[:, 0], (batch["tree"] > 0).float(), tree_weight, reduction="sum")
        + 0.3 * entropy(left[sided], batch["left"][sided])
        + entropy(filled, batch["filled"] * 0.99 + 0.005)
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
        """Segment F1 of the bare network, without the logic tree."""
        scores = []
        for example in checks:
            assert example.names is not None
            planes = resize(anatomy_planes(example.image, example.vessels / np.float32(255)), (SIZE, SIZE))
            names, _, _, presence, *_ = model(as_batch(planes.transpose(2, 0, 1)[None]))
            names[:, 1:][presence < 0] = -1e4
            labels = functional.interpolate(names, (SIZE, SIZE), mode="bilinear").argmax(1)[0].byte().cpu().numpy()
            scores.append(segment_f1(labels.repeat(2, 0).repeat(2, 1) * (example.vessels > 100), example.names))
        return float(np.mean(scores))

    return fit(model, batch_loss, validate, budget)
