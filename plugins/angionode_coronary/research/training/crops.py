"""Training crops for the vessel network and the lesion detector: narrowed, degraded and turned, with their targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from angionode_coronary.images import WORKING_SIZE, Image, Plane, Points, local_contrast, resize
from angionode_coronary.lesions.detector import STRIDE, Head
from angionode_coronary.research.degrade import degrade, random_field
from angionode_coronary.research.narrowings import SHAM_PERCENT, DrawnNarrowing, Site, draw_narrowing, plan_narrowing
from angionode_coronary.research.training.crop_data import UNDECIDED, Example
from angionode_coronary.research.training.drawn_negatives import hardware
from angionode_coronary.research.training.loop import as_batch
from angionode_coronary.research.training.warp import view, warp

SITES = {Site.PLAIN: 0.45, Site.BRANCH_POINT: 0.25, Site.BRANCH_OSTIUM: 0.17, Site.OSTIUM: 0.13}
SHAMS, MILD, OCCLUSIONS = 0.2, 0.06, 0.16
"""Shares of the drawn narrowings. The rest are of 30-99%."""
SUBTOTAL = 0.15
"""This share of the rest is of 80% or more: those are the hardest to see, and the worst to miss."""
UNMARKED_WEIGHT = 0.3
"""The weight of "no lesion here" in a picture whose lesions were not all marked."""
SPREAD = 5.5
"""The standard deviation, in pixels, of the bump that marks a point."""


@dataclass(frozen=True)
class Crop:
    """`image`, `vessels` and `known` are (1, size, size). `maps` and `weights` have a plane for each `Head`.

    `marked` is a map of one real lesion that lies largely in the crop, or is empty.
    """

    image: Plane
    vessels: Plane
    known: Plane
    maps: Plane
    weights: Plane
    marked: Plane


def _random_plan(example: Example, allowed: Image, may_occlude: bool, rng: Generator) -> DrawnNarrowing | None:
    site, kind = list(SITES)[rng.choice(len(SITES), p=list(SITES.values()))], rng.random()
    rooted = example.ostium is not None
    if kind < SHAMS + MILD:
        percent = rng.uniform(0, SHAM_PERCENT) if kind < SHAMS else rng.uniform(SHAM_PERCENT, 30)
    else:
        least = 80 if rng.random() < SUBTOTAL else 30
        percent = 100 if kind > 1 - OCCLUSIONS and rooted and may_occlude else rng.uniform(least, 99)
    site = site if rooted or site != Site.OSTIUM else Site.PLAIN
    return plan_narrowing(example.tree, site, percent, rng, rng.uniform(2.4, 4.2), allowed)


def _plans(example: Example, size: int, rng: Generator) -> tuple[list[DrawnNarrowing], Points]:
    """The narrowings to draw, and the point that the crop is to hold."""
    allowed = np.ones(example.image.shape, np.uint8)
    for x, y in example.dips.astype(int):
        allowed[max(y - 12, 0) : y + 12, max(x - 12, 0) : x + 12] = 0
    focus, tries = None, 3 if rng.random() < 0.8 else 0
    if example.suspected is not None:
        suspected = resize(example.suspected[0], allowed.shape) > 0.2
        allowed[cv2.dilate(suspected.view(np.uint8), np.ones((21, 21), np.uint8)) > 0] = 0
        if suspected.any() and rng.random() < 0.3:
            focus = rng.choice(np.argwhere(suspected))[::-1]
    if example.box is not None:
        focus = np.add(example.box[:2], np.divide(example.box[2:], 2))
        cv2.circle(allowed, tuple(focus.astype(int)), 50, 0, -1)
    elif example.stretches is not None and example.stretches.any():
        focus = np.reshape(cv2.findNonZero(example.stretches.view(np.uint8)), (-1, 2))
        focus = focus[rng.integers(len(focus))]
        allowed[cv2.dilate(example.stretches.view(np.uint8), np.ones((41, 41), np.uint8)) > 0] = 0
    if focus is not None:
        focus, tries = (focus if rng.random() < 0.75 else None), int(rng.random() < 0.3)
    plans: list[DrawnNarrowing] = []
    for _ in range(tries):
        if focus is not None:
            allowed[cv2.circle(np.zeros_like(allowed), tuple(focus.astype(int)), size // 2, 1, -1) == 0] = 0
        if plan := _random_plan(example, allowed > 0, not plans, rng):
            plans.append(plan)
            focus = plan.centre if focus is None else focus
            reach = max(plan.before, plan.after) + 30 if plan.percent < 100 else 2 * WORKING_SIZE
            cv2.circle(allowed, tuple(plan.centre.astype(int)), reach, 0, -1)
    if focus is None:
        points = [vessel.points[::8] for vessel in example.tree.vessels]
        anywhere = np.vstack([rng.uniform(0, WORKING_SIZE, (30, 2)), *points])
        at_ostium = example.ostium is not None and rng.random() < 0.3
        focus = example.ostium if at_ostium else anywhere[rng.integers(len(anywhere))]
    assert focus is not None
    return plans, focus


def _targets(
    example: Example, plans: list[DrawnNarrowing], lumen: Plane, matrix: Plane, size: int
) -> tuple[Plane, Plane]:
    """Each head's target and weight. `lumen` is the crop's vessel mask."""
    side = size // STRIDE
    cells = np.stack(np.meshgrid(*[(np.arange(side) + 0.5) * STRIDE - 0.5] * 2), -1)
    x, y = np.moveaxis(cv2.transform(cells, cv2.invertAffineTransform(matrix)), 2, 0).astype(np.float32)

    def bump(centre: Points, spread: tuple[float, float] | Plane = (SPREAD, SPREAD)) -> Plane:
        return np.exp(-0.5 * np.minimum(((x - centre[0]) / spread[0]) ** 2 + ((y - centre[1]) / spread[1]) ** 2, 40))

    def seen(mask: Image) -> Plane:
        return resize(warp(mask.astype(np.float32), matrix, size), (side, side))

    maps, weights = np.zeros((2, len(Head), side, side), np.float32)
    unmarked = np.full((side, side), UNMARKED_WEIGHT, np.float32)
    for dip in example.dips:
        unmarked[bump(dip) > 0.1] = 0.02
    weights[Head.TIGHT] = weights[Head.OCCLUSION] = unmarked
    weights[Head.STRETCH] = 0.3 * unmarked
    whole = all(plan.percent < 100 for plan in plans)  # an occlusion erases the lesions beyond it
    for point, percent in example.measured if whole else ():
        around = (peak := bump(point)) > 0.05
        maps[Head.PERCENT][around], weights[Head.PERCENT][around] = percent / 100, peak[around]
    if example.suspected is not None and whole:
        *lesions, tip = (
            cv2.remap(plane, (x + 0.5) / STRIDE - 0.5, (y + 0.5) / STRIDE - 0.5, cv2.INTER_LINEAR)
            for plane in example.suspected
        )
        for head, plane in zip(UNDECIDED, lesions, strict=True):
            maps[head] = plane
            weights[head] = np.maximum(weights[head], UNMARKED_WEIGHT * (0.5 + (plane > 0.1) + 3 * tip))
    if example.stretches is not None:
        maps[Head.STRETCH], weights[Head.STRETCH] = seen(example.stretches), 1
        weights[Head.TIGHT] = 2 * unmarked * (cv2.dilate(maps[Head.STRETCH], np.ones((3, 3))) == 0)
    if example.box is not None:
        extent = np.array(example.box[2:])
        centre, spread = example.box[:2] + extent / 2, np.clip(extent / 4.5, SPREAD, 10)
        maps[Head.TIGHT] = bump(centre, spread)
        weights[Head.TIGHT][maps[Head.TIGHT] > 0.02] = 1
        inside = (np.abs(x - centre[0]) < extent[0] / 2) & (np.abs(y - centre[1]) < extent[1] / 2)
        weights[Head.STRETCH][bump(centre, 2 * spread) > 0.05] = 0
        maps[Head.STRETCH][inside] = 1
        weights[Head.STRETCH][inside] = 0.5 * resize(lumen, (side, side))[inside]
    if example.ostium is not None:
        maps[Head.OSTIUM], weights[Head.OSTIUM] = bump(example.ostium, (7, 7)), 1
    for plan in plans:
        places = np.arange(len(plan.vessel.points))
        as_tight = plan.kept(places) < plan.kept(np.array(plan.at)) + 0.05 * plan.percent / 100
        # Nothing shows where the middle of a long, even narrowing is, so all of it is nearly as good an answer.
        even = plan.vessel.points[as_tight][::4] if SHAM_PERCENT < plan.percent < 100 else ()
        peak = np.max([bump(plan.centre), *(0.8 * bump(point) for point in even)], axis=0)
        around = peak > 0.0005
        head = Head.OCCLUSION if plan.percent >= 100 else Head.TIGHT
        maps[head] = np.maximum(maps[head], peak * np.clip((plan.percent - 22) / 26, 0, 1))
        weights[Head.OCCLUSION][around], weights[Head.TIGHT][around] = 1, plan.percent < 100
        maps[Head.PERCENT][around], weights[Head.PERCENT][around] = plan.percent / 100, peak[around]
        course = np.zeros(example.image.shape, np.uint8)
        width = round(2 * plan.vessel.calibre[plan.at])
        cv2.polylines(course, [plan.vessel.points[plan.stretch].astype(np.int32)], False, 1, width)
        stretch = seen(course)
        weights[Head.STRETCH][stretch > 0] = 0.5 * (not 20 < plan.percent < 45 and plan.percent < 100)
        maps[Head.STRETCH] = np.maximum(maps[Head.STRETCH], stretch * (plan.percent >= 45))
    inside_picture = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < WORKING_SIZE)
    return maps, weights * inside_picture


def _one_marked(example: Example, matrix: Plane, size: int, rng: Generator) -> Plane:
    side, whole = size // STRIDE, []
    if example.stretches is not None:
        for outline in cv2.findContours(example.stretches.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            cells = cv2.transform(outline.astype(np.float32), matrix) / STRIDE
            whole += [cells.astype(np.int32)] if np.mean(((cells > 0) & (cells < side)).all(2)) > 0.7 else []
    blank = np.zeros((side, side), np.float32)
    return cv2.fillPoly(blank, [whole[rng.integers(len(whole))]], (1,)) if whole else blank


def random_crop(example: Example, size: int, rng: Generator, hardware_share: float) -> Crop:
    """A square of `size` pixels, a multiple of 16, that mostly holds a real or a drawn lesion."""
    plans, focus = _plans(example, size, rng)
    image, vessels = example.image, example.vessels / np.float32(255)
    for plan in plans:
        image, vessels = draw_narrowing(image, vessels, example.tree, plan, rng)
    centre = np.clip(focus + rng.uniform(-0.3, 0.3, 2) * size, 0.42 * size, WORKING_SIZE - 0.42 * size)
    if rng.random() < hardware_share:
        image = image * np.exp(-hardware(centre + rng.uniform(-0.45, 0.45, 2) * size, rng))
    image = degrade(np.clip(image, 0, 255), rng)
    if not plans and example.box is None and example.stretches is None and rng.random() < 0.1:
        field = random_field(image.shape, rng)
        image, vessels = np.where(field, image, np.float32(rng.uniform(0, 40))), vessels * field
    mirror = -1 if rng.random() < 0.3 else 1
    matrix = view(
        tuple(centre), size, rng.normal(0, 18), np.exp(rng.normal(0.02, 0.14)), mirror * np.exp(rng.normal(0, 0.04))
    )
    contrast = warp(local_contrast(image), matrix, size, cv2.INTER_CUBIC) * np.float32(rng.uniform(0.75, 1.3))
    lumen, known = warp(vessels, matrix, size), warp(example.weight, matrix, size) / np.float32(255)
    for plan in (plan for plan in plans if SHAM_PERCENT < plan.percent < 100):
        course = cv2.transform(plan.vessel.points[plan.stretch][None], matrix)
        cv2.polylines(known, [np.rint(course).astype(np.int32)], False, (3,), 2)  # the mask must run through
    maps, weights = _targets(example, plans, lumen, matrix, size)
    maps[Head.VESSEL], weights[Head.VESSEL] = (resize(plane, maps.shape[1:]) for plane in (lumen, known))
    return Crop(contrast[None], lumen[None], known[None], maps, weights, _one_marked(example, matrix, size, rng))


Pool = tuple[Sequence[Example], float]
"""Pictures, and the share of the crops that comes from them."""


def random_batch(
    pools: Sequence[Pool], size: int, count: int, rng: Generator, hardware_share: float = 0
) -> dict[str, Tensor]:
    """The fields of `count` crops, stacked, by name. `hardware_share` of them get a drawn lead or clip."""
    shares = np.array([share * bool(pool) for pool, share in pools])
    chosen = [pools[index][0] for index in rng.choice(len(pools), count, p=shares / shares.sum())]
    crops = [vars(random_crop(pool[int(rng.integers(len(pool)))], size, rng, hardware_share)) for pool in chosen]
    return {key: as_batch(np.stack([crop[key] for crop in crops])) for key in crops[0]}
