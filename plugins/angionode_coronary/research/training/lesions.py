"""Fitting the lesion network on straightened vessels."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode.plugin import track
from angionode_coronary import curves
from angionode_coronary.analysis import Analyser
from angionode_coronary.images import Image, Mask
from angionode_coronary.lesions.strips import CUT, DIP, PLACE, SEEN, WIDTH, Strip, cells, cut_strips, packed
from angionode_coronary.research import datasets
from angionode_coronary.research.degrade import degraded_picture
from angionode_coronary.research.evaluation.context import as_run
from angionode_coronary.research.scores import dice
from angionode_coronary.research.training.loop import Budget, as_batch, fit
from angionode_coronary.tree.rooted import Tree

BATCH = 8
DRAWN_LESION, HEALTHY, UNNAMED = 0.3, 0.1, 0.25
"""Chances: of a vessel getting a drawn lesion; of a picture losing its lesions; of it losing its names and place."""
Vessel = tuple[Strip, Image]
"""With 1 at each point that is in a lesion."""


def _marked_vessels(image: Image, analyser: Analyser, marked: Callable[[Tree, int], Mask]) -> list[Vessel]:
    """A picture's vessels, as inference finds them. `marked` gives the points of a vessel that lie in a lesion."""
    look = analyser.networks.look_at_still(as_run([image]))
    if not (tracing := analyser.trace(look)):
        return []
    seen = look.prediction
    strips = cut_strips(tracing.tree, seen.frame.contrast, seen.vessels.probability, seen.anatomy)
    return [(strip, marked(tracing.tree, index).astype(np.float32)) for index, strip in strips.items()]


def _in_mask(mask: Mask, tree: Tree, index: int) -> Mask:
    return curves.values_at(mask, tree.vessels[index].points)


def _in_box(box: Sequence[int], tree: Tree, index: int) -> Mask:
    """Of the vessels that cross a box, only the one through its middle has the lesion."""
    half = np.divide(box[2:], 2)
    middle = box[:2] + half
    return np.asarray((np.abs(tree.vessels[index].points - middle) < half).all(1) & (tree.nearest(middle)[0] == index))


def read_vessels(
    samples: Sequence[datasets.PolygonSample], analyser: Analyser, spoil: bool = False
) -> list[list[Vessel]]:
    """The vessels of each of ARCADE's pictures. With `spoil`, the pictures are degraded first."""
    rng, pictures = np.random.default_rng(0), []
    for sample in track(samples, "Tracing vessels"):
        image, truth = datasets.read_grey(sample.image), cv2.dilate(sample.truth(), np.ones((3, 3), np.uint8)) > 0
        image = degraded_picture(image, rng) if spoil else image
        pictures.append(_marked_vessels(image, analyser, partial(_in_mask, truth)))
    return [vessels for vessels in pictures if vessels]


def read_boxed_vessels(runs: Sequence[datasets.BoxedRun], analyser: Analyser) -> list[list[Vessel]]:
    """The same for every third frame of Danilov's runs, where the boxed vessel was traced."""
    frames = [each for run in runs for each in list(zip(run.frames, run.boxes, strict=True))[::3]]
    pictures = [
        _marked_vessels(datasets.read_grey(path), analyser, partial(_in_box, box))
        for path, box in track(frames, "Tracing boxed vessels")
    ]
    return [vessels for vessels in pictures if any(marks.any() for _, marks in vessels)]


def _without_lesions(vessels: Sequence[Vessel]) -> list[Vessel]:
    """Every picture of the data set was chosen for a lesion. This is one with none: the stretches between them."""
    return [
        (Strip(strip.pixels[part], strip.facts[part]), marks[part])
        for strip, marks in vessels
        for part in curves.stretches(marks == 0)
        if part.stop - part.start > 25
    ]


def _drawn_lesion(facts: Image, marks: Image, rng: np.random.Generator) -> Image:
    """The share of its width that the lumen keeps at each point. Changes `facts` and `marks` to suit."""
    kept, length = np.ones(len(marks), np.float32), int(rng.integers(16, 52))
    if len(marks) > 100:
        start = int(rng.integers(16, len(marks) - length - 16))
        if facts[start : start + length, WIDTH].min() > -0.1 and not marks[start - 16 : start + length + 16].any():
            along = (np.arange(len(marks)) - start) / length - rng.uniform(0.35, 0.65)
            kept -= rng.uniform(0.4, 0.75) * np.exp(-((along / rng.uniform(0.12, 0.3)) ** 2))
            # A vessel mask overstates a narrow lumen.
            facts[:, WIDTH] += 0.8 * np.log(kept)
            facts[:, DIP] -= 2.4 * np.log(kept)
            marks[start : start + length] = 1
    return kept


def _varied(vessel: Vessel, zoom: float, gain: float, drawn: bool, rng: np.random.Generator) -> Vessel:
    """Zoomed, stretched, run either way, mirrored, off centre, noisy, and perhaps narrowed."""
    strip, marks = vessel
    along = np.linspace(0, len(marks) - 1, int(len(marks) * zoom * np.exp(rng.normal(0, 0.1))))[:: rng.choice([-1, 1])]
    facts, marks = (each[np.rint(along).astype(int)] for each in (strip.facts, marks))
    facts[:, WIDTH] += np.log(zoom)
    kept = (_drawn_lesion(facts, marks, rng) if drawn else np.ones(len(marks), np.float32))[:, None]
    across = (np.arange(SEEN, dtype=np.float32) - (SEEN - 1) / 2) * float(rng.choice([-1, 1]) / zoom)
    centre = (CUT - 1) / 2 + cv2.resize(rng.normal(0, 0.5, (len(along) // 24 + 2, 1)), (1, len(along)))
    columns = np.float32(centre) + across + np.clip(across * (1 / kept - 1), -5, 5)
    rows = np.float32(along)[:, None].repeat(SEEN, 1)  # type: ignore[index]
    pixels = cv2.remap(strip.pixels, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    grey: Image = pixels[..., 0]
    if kept.min() < 1:
        grey += 0.8 * (1 - kept) * (np.median(grey[:, [0, -1]]) - grey)
    grey *= gain
    if rng.random() < 0.5:
        grey += rng.uniform(0, 0.4) * rng.standard_normal(grey.shape, np.float32)
    return Strip(pixels, facts), marks


def _example(vessels: Sequence[Vessel], rng: np.random.Generator) -> tuple[Image, Image]:
    """One picture's packed rows, and the truth of each cell. Thin healthy branches are many, and half are left out."""
    healthy = rng.random() < HEALTHY
    vessels = (_without_lesions(vessels) if healthy else vessels) or vessels
    chosen = [v for v in vessels if v[1].any() or rng.random() < (0.9 if v[0].facts[:, WIDTH].mean() > -0.2 else 0.4)]
    zoom, gain, shift = np.exp(rng.normal(0, 0.12)), rng.uniform(0.7, 1.35), rng.normal(0, 0.15, 2)
    draw = 0 if healthy else DRAWN_LESION
    varied = [_varied(vessel, zoom, gain, rng.random() < draw, rng) for vessel in chosen or vessels]
    # The anatomy network has seen these pictures, so its names are surer here than they will be.
    unnamed = rng.random() < UNNAMED
    for strip, _ in varied:
        strip.facts[:, PLACE] += shift
        strip.facts[:, PLACE.start :] *= not unnamed
    rows, spans = packed([strip for strip, _ in varied])
    return rows, _truth(varied, spans, len(rows) // 2)


def _truth(vessels: Sequence[Vessel], spans: Sequence[slice], count: int) -> Image:
    """-1 between vessels."""
    truth = np.full(count, -1, np.float32)
    for (strip, marks), span in zip(vessels, spans, strict=True):
        truth[span] = cv2.resize(marks[:, None], (1, cells(strip)))[:, 0]
    return truth


def _loss(logits: Tensor, truths: Sequence[Image]) -> Tensor:
    """Cross-entropy, plus Dice for each picture."""
    truth = as_batch(np.concatenate(truths))
    on_vessel, marks, sizes = truth >= 0, truth.clamp(0), [len(each) for each in truths]
    pictures = zip((logits.sigmoid() * on_vessel).split(sizes), marks.split(sizes), strict=True)
    overlaps = torch.stack(
        [(2 * (found * true).sum() + 1) / (found.sum() + true.sum() + 1) for found, true in pictures]
    )
    return 3 * functional.binary_cross_entropy_with_logits(logits[on_vessel], marks[on_vessel]) + 1 - overlaps.mean()


def train_lesions(
    model: nn.Module,
    pictures: Sequence[Sequence[Vessel]],
    checks: Sequence[Sequence[Vessel]],
    budget: Budget,
) -> nn.Module:
    rng = np.random.default_rng()

    def batch_loss(model: nn.Module, spent: float) -> Tensor:
        examples = [_example(pictures[i], rng) for i in rng.integers(len(pictures), size=BATCH)]
        logits = model(as_batch(np.vstack([rows for rows, _ in examples])[None]))[0].float()
        return _loss(logits, [truth for _, truth in examples])

    def validate(model: nn.Module) -> float:
        """The mean Dice along the centrelines."""
        scores = []
        for vessels in checks:
            rows, spans = packed([strip for strip, _ in vessels])
            truth = _truth(vessels, spans, len(rows) // 2)
            found = (model(as_batch(rows[None]))[0].cpu().numpy() > 0) & (truth >= 0)
            scores.append(dice(found, truth > 0.5))
        return float(np.mean(scores))

    return fit(model, batch_loss, validate, budget)
