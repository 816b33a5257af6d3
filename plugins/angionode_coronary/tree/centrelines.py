"""The tree as a graph of centrelines, and whole vessels followed through its branch points and crossings."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.morphology import skeletonize

from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.qca.profile import Centreline

SHORTEST, THINNEST = 25, 2.2
"""In working pixels: vessels under this length or radius are not measured."""
LONGEST_GAP = 30
End = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Branch:
    """Skeleton pixels in order, and the node at each end; 0 for a free end."""

    points: Image
    nodes: tuple[int, int]
    radius: float

    def outward(self, side: int) -> tuple[Image, Image]:
        """One end, and the direction in which the branch leaves through it."""
        points = self.points if side else self.points[::-1]
        direction = points[-1] - points[-min(len(points), 16)]
        return points[-1], direction / (np.hypot(*direction) + 1e-9)


def _branches(skeleton: Image, radii: Image) -> list[Branch]:
    neighbours = cv2.boxFilter(skeleton, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    forks = skeleton & (neighbours > 3)
    # The skeleton of a crossing is two forks a vessel's width apart; they become one node.
    zones = np.zeros_like(skeleton)
    for y, x in np.argwhere(forks):
        cv2.circle(zones, (int(x), int(y)), max(round(float(radii[y, x])), 2), 1, -1)
    nodes = cv2.dilate(cv2.connectedComponents(zones, ltype=cv2.CV_16U)[1], np.ones((3, 3), np.uint8))
    branches = []
    for outline in cv2.findContours(cv2.subtract(skeleton, zones), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        there_and_back = outline[:, 0]
        places = np.arange(len(there_and_back))
        turns = np.flatnonzero((there_and_back[places - 1] == there_and_back[places + 1 - len(places)]).all(1))
        if len(turns) >= 2 and turns[1] - turns[0] >= 2:
            points = there_and_back[turns[0] : turns[1] + 1].astype(float)
            first, last = (int(node) for node in curves.values_at(nodes, points[[0, -1]]))
            branches.append(Branch(points, (first, last), float(np.median(curves.values_at(radii, points)))))
    return [each for each in branches if all(each.nodes) or not any(each.nodes) or len(each.points) > 5]


def _joins(branches: list[Branch]) -> dict[End, End]:
    """Pair the ends that continue each other best: at a node, or across a gap where a tight lumen is invisible."""
    ends = [(index, side) for index in range(len(branches)) for side in (0, 1)]
    tips, directions = (np.array(part) for part in zip(*(branches[i].outward(side) for i, side in ends), strict=True))
    nodes, radii = np.array([(branches[i].nodes[side], branches[i].radius) for i, side in ends]).T
    chords = tips[None] - tips[:, None]
    gaps = np.hypot(*chords.T)
    facing = np.einsum("ad,abd->ab", directions, chords) / (gaps + 1e-9)
    straight = -directions @ directions.T
    at_node = (nodes[:, None] == nodes) & (nodes > 0) & (straight > 0.2)
    across_gap = (nodes[:, None] + nodes == 0) & (gaps < LONGEST_GAP) & (np.minimum(facing, facing.T) > 0.8)
    merit = straight + 0.5 * (facing + facing.T) + 1.5 * np.log(np.minimum(radii[:, None], radii) + 0.5)
    joins: dict[End, End] = {}
    for a, b in sorted(np.argwhere(np.triu(at_node | across_gap, 1)), key=lambda pair: -merit[tuple(pair)]):
        if ends[a] not in joins and ends[b] not in joins and ends[a][0] != ends[b][0]:
            joins[ends[a]], joins[ends[b]] = ends[b], ends[a]
    return joins


def _chains(branches: list[Branch]) -> list[list[End]]:
    """Each vessel as its branches in order, with the side at which each is entered."""
    joins, seen, chains = _joins(branches), set(), []
    ends = list(itertools.product(range(len(branches)), (0, 1)))
    for start in sorted(ends, key=lambda end: end in joins):  # loops, which have no free end, come last
        chain, entry = [], start
        while entry[0] not in seen:
            seen.add(entry[0])
            chain.append(entry)
            entry = joins.get((entry[0], 1 - entry[1]), entry)
        chains += [chain] if chain else []
    return chains


@dataclass(frozen=True, eq=False)
class Tree:
    """Centrelines in working pixels, and the vessels' free ends as (point, outward direction, radius)."""

    lines: list[Centreline]
    tips: list[tuple[Image, Image, float]]


def trace_tree(mask: Image) -> Tree:
    radii = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    branches = _branches(skeletonize(mask).astype(np.uint8), radii)
    lines, tips = [], []
    for chain in _chains(branches) if branches else []:
        parts = [branches[index].points[:: -1 if side else 1] for index, side in chain]
        own = {index for index, _ in chain}
        exits = [branches[index].nodes[1 - side] for index, side in chain]
        # The third column is, at a node, the radius of the widest other vessel there.
        rows = []
        for part, after, node in zip(parts, [*parts[1:], None], exits, strict=True):
            rows.append(np.column_stack([part, np.zeros(len(part))]))
            if after is not None and node:
                other = max((b.radius for i, b in enumerate(branches) if node in b.nodes and i not in own), default=0)
                rows.append(np.array([[*(part[-1] + after[0]) / 2, other]]))
        marked = curves.resample(np.vstack(rows), 1)
        if len(marked) < SHORTEST:
            continue
        points, beside = curves.smooth(marked[:, :2], 2), marked[:, 2]
        widths = curves.values_at(radii, points).astype(float)
        if np.percentile(widths, 85) < THINNEST:
            continue
        healthy, places = curves.running_median(widths, 10), np.arange(len(points))
        peaks = np.flatnonzero((beside > np.roll(beside, 1)) & (beside >= np.roll(beside, -1)))
        forks = tuple(int(peak) for peak in peaks if beside[peak] > 0.45 * healthy[peak])
        clear = (places > healthy[0] + 2) & (places[::-1] > healthy[-1] + 2)
        for fork in forks:
            clear &= np.abs(places - fork) > 0.6 * healthy[fork] + beside[fork] + 1
        lines.append(Centreline(points, curves.smooth(widths, 2), clear, forks, from_mask=True))
        for (index, side), inward in ((chain[0], widths), ((chain[-1][0], 1 - chain[-1][1]), widths[::-1])):
            if not branches[index].nodes[side]:
                tips.append((*branches[index].outward(side), float(np.median(inward[:12]))))
    return Tree(lines, tips)
