"""The logic tree: makes any detector's evidence into one anatomically possible tree."""

from dataclasses import replace

import cv2
import numpy as np

from angionode_coronary.images import Image
from angionode_coronary.segments.evidence import Evidence, Naming, Rules, confidences, strongest
from angionode_coronary.segments.syntax import (
    BY_ID,
    BY_LABEL,
    CLASSES,
    COUNTERPARTS,
    LOOK_ALIKES,
    SEGMENTS,
    Artery,
    Segment,
)

CELL = 4
"""The walk is on cells of this many pixels."""
GAP_CELLS = 4
"""A narrowing or a crossing may part a child from its parent by this much."""
STRAY_SHARE = 0.25


def decide_side(evidence: Evidence) -> Artery:
    if evidence.left is not None:
        return "left" if evidence.left >= 0.5 else "right"
    weight = evidence.scores.sum(0) * evidence.presence
    left = sum(weight[segment.label] * (1 if segment.artery == "left" else -1) for segment in SEGMENTS)
    return "left" if left >= 0 else "right"


def _one_tree(evidence: Evidence, artery: Artery) -> Evidence:
    """Strike out the other tree. The arteries of the inferior wall belong to whichever is dominant, here this one."""
    scores, presence = evidence.scores.copy(), evidence.presence.copy()
    for pair in COUNTERPARTS:
        own, other = (BY_ID[name].label for name in (pair if artery == "right" else pair[::-1]))
        scores[:, own] += scores[:, other]
        presence[own] = max(presence[own], presence[other])
    foreign = [segment.label for segment in SEGMENTS if segment.artery != artery]
    scores[:, foreign], presence[foreign] = 0, 0
    return replace(evidence, scores=scores, presence=presence)


def _cells(mask: Image) -> Image:
    return cv2.resize(mask.view(np.uint8) * 255, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA) > 0


def _near(cells: Image, reach: int = GAP_CELLS) -> Image:
    return cv2.dilate(cells.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)) > 0


def _settle_strays(evidence: Evidence, labels: Image) -> Image:
    """A segment is one stretch of vessel. Its small outlying pieces take the next best label that they touch."""
    picture = evidence.paint(labels)
    cells = {int(label): _cells(picture == label) for label in np.unique(labels[labels > 0])}
    rows, columns = (axis // CELL for axis in np.unravel_index(evidence.points, picture.shape))
    labels = labels.copy()
    for label, own in cells.items():
        count, pieces = cv2.connectedComponents(_near(own, 1).view(np.uint8))
        piece_of = pieces[rows, columns] * (labels == label)
        sizes = np.bincount(piece_of, minlength=count)[1:]
        for piece in np.flatnonzero(sizes < STRAY_SHARE * sizes.max()) + 1:
            touched = [0] + [other for other in cells if other != label and (cells[other] & (pieces == piece)).any()]
            stray = piece_of == piece
            labels[stray] = touched[int(evidence.scores[stray][:, touched].sum(0).argmax())]
    return labels


def _free_name(segment: Segment, touched: list[str], taken: set[str]) -> str | None:
    """For a side branch on the wrong artery: the first unused name of a side branch that can leave there."""
    if not any(segment.id in family for family in LOOK_ALIKES):
        return None
    names = (name for family in LOOK_ALIKES for name in family if name not in taken)
    return next((name for name in names if BY_ID[name].parents[0] in touched), None)


def _walk(cells: dict[str, Image], confidence: dict[str, float], rules: Rules) -> dict[str, str]:
    """From the ostium outwards: what each found segment is to be called. One that is missing is dropped."""
    names: dict[str, str] = {}
    orphans = []

    def touched_by(name: str) -> list[str]:
        near = _near(cells[name])
        return [names[other] for other in names if (near & cells[other]).any()]

    for segment in (segment for segment in SEGMENTS if segment.id in cells):
        touched = touched_by(segment.id)
        # The first segment found, and any that leaves the same place, may hang from one outside the picture.
        siblings = any(BY_ID[name].parents[:1] == segment.parents[:1] for name in touched)
        unseen_parent = not names or (siblings and segment.parents[0] not in cells)
        if unseen_parent or set(touched) & set(segment.parents) or confidence[segment.id] >= rules.confident:
            names[segment.id] = segment.id
        else:
            orphans.append(segment)
    for segment in orphans:
        touched = touched_by(segment.id)
        has_child = any(segment.id in BY_ID[name].parents[:1] for name in touched)
        if has_child or set(touched) & set(segment.parents):
            names[segment.id] = segment.id
        elif name := _free_name(segment, touched, set(cells) | set(names.values())):
            names[segment.id] = name
    return names


def _steps_from(start: Image, within: Image) -> Image:
    """The number of cells along `within` from `start`; -1 where there is no way."""
    reached, steps = start.view(np.uint8), np.where(start, 0, -1)
    for step in range(1, within.size):
        grown = cv2.dilate(reached, np.ones((3, 3), np.uint8)) & within
        front = grown > reached
        if not front.any():
            break
        steps[front], reached = step, grown
    return steps


def _ordered(cells: dict[str, Image], family: tuple[str, ...]) -> dict[str, str]:
    """Hand the family's names out again, in the order in which its branches leave their trunk."""
    branches = [name for name in family if name in cells]
    parents = {parent for name in branches for parent in BY_ID[name].parents}
    trunk = [segment.id for segment in SEGMENTS if segment.id in parents and segment.id in cells]
    if len(branches) < 2 or not trunk:
        return {}
    way = _near(np.logical_or.reduce([cells[name] for name in trunk]), 1)
    upstream = [cells[name] for name in BY_ID[trunk[0]].parents[:1] if name in cells]
    if upstream:
        start = _near(upstream[0]) & way
    elif len(trunk) > 1:
        steps = _steps_from(cells[trunk[-1]], way) * cells[trunk[0]]
        start = steps == max(steps.max(), 1)
    else:
        return {}
    steps = _steps_from(start, way)
    origins = {name: steps[_near(cells[name], 1) & (steps >= 0)] for name in branches}
    if not all(len(origin) for origin in origins.values()):
        return {}
    return dict(zip(sorted(branches, key=lambda name: origins[name].min() // 3), branches, strict=True))


def apply_logic(evidence: Evidence, rules: Rules) -> Naming:
    artery = decide_side(evidence)
    evidence = _one_tree(evidence, artery)
    labels = _settle_strays(evidence, strongest(evidence, evidence.presence >= rules.presence, rules.smallest))
    confidence = {BY_LABEL[label].id: value for label, value in confidences(evidence, labels).items()}
    picture = evidence.paint(labels)
    cells = {name: _cells(picture == BY_ID[name].label) for name in confidence}
    names = _walk(cells, confidence, rules)
    for family in LOOK_ALIKES:
        order = _ordered({new: cells[old] for old, new in names.items()}, family)
        names = {old: order.get(new, new) for old, new in names.items()}
    table = np.zeros(CLASSES, np.uint8)
    for old, new in names.items():
        table[BY_ID[old].label] = BY_ID[new].label
    return Naming(artery, table[picture], {BY_ID[new].label: confidence[old] for old, new in names.items()})
