"""The logic tree: the best labelling of the rooted tree that the SYNTAX graph allows.

A trunk is one path from the ostium outwards, and its segments follow in order. A side branch keeps one name from where
it leaves to its tip. Among such labellings, the one with the most pixels that the detector expects to be right wins.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from angionode_coronary.arteries import ARTERY_OF, SEGMENTS_OF, TRUNKS, Artery
from angionode_coronary.images import Image, Plane
from angionode_coronary.parameters import SEGMENTS as RULES
from angionode_coronary.parameters import Numbering
from angionode_coronary.segments.graph import ARTERY_OF_LABEL, BRANCH_OF, CONTINUATIONS, TRUNKS_OF
from angionode_coronary.segments.scores import SegmentScores
from angionode_coronary.segments.syntax import BY_ID, COUNTERPARTS, LOOK_ALIKES, SEGMENTS, Side
from angionode_coronary.tree.points import TreePoints

PATHS_TRIED = 5


@dataclass(frozen=True, eq=False)
class Naming:
    """The names of a tree.

    Attributes:
        artery: The side.
        points: The tree's numbered points.
        point_arteries: An `Artery` for each point.
        point_labels: For each point its segment's label, or 0 where the view does not show it well or it is unsure.
        confidence: From 0 to 1, for each label that is used.
    """

    artery: Side
    points: TreePoints
    point_arteries: Plane
    point_labels: Plane
    confidence: dict[int, float]

    @property
    def arteries(self) -> Image:
        """The `Artery` of each working pixel."""
        return self.points.paint(self.point_arteries)

    @property
    def labels(self) -> Image:
        """The segment's label of each working pixel."""
        return self.points.paint(self.point_labels)


def _running(gains: Plane) -> Plane:
    """The gain of taking the first 0, 1, 2... points."""
    return np.concatenate([[0], np.cumsum(gains)])


def _left_trunks(paths: list[Plane], gains: dict[Artery, Plane]) -> dict[Artery, Plane]:
    """The left main, and two paths on from it. Where both lie over each other, one of them has the stretch."""
    main, lad, circumflex = TRUNKS_OF["left"]
    sums = {artery: [_running(gains[artery][path]) for path in paths] for artery in TRUNKS_OF["left"]}

    def promising(artery: Artery) -> Plane:
        return np.argsort([-np.max(each - np.minimum.accumulate(each)) for each in sums[artery]])[:PATHS_TRIED]

    best, trunks = -np.inf, {}
    for first, second in itertools.product(promising(lad), promising(circumflex)):
        ways = {lad: first, circumflex: second}
        common = min(len(paths[first]), len(paths[second]))
        shared = int(np.sum(paths[first][:common] == paths[second][:common]))
        for leading, other in ((lad, circumflex), (circumflex, lad)):
            own, beside = sums[leading][ways[leading]], sums[other][ways[other]][shared:]
            onward = np.maximum.accumulate(own[::-1])[::-1] - own
            # The other trunk can only leave a trunk, so the leading one must then reach the fork.
            reaching = own[shared:].max() - own + beside.max() - beside[0]
            reaching[: max(shared - RULES.longest_shared, 0)] = -np.inf
            totals = sums[main][ways[leading]] + np.where(
                np.arange(len(own)) <= shared, np.maximum(onward, reaching), -np.inf
            )
            if totals.max() > best:
                best, start, path = totals.max(), int(totals.argmax()), paths[ways[leading]]
                both = reaching[start] >= onward[start]
                end = shared + int(own[shared:].argmax()) if both else start + int(own[start:].argmax())
                second_trunk = paths[ways[other]][shared : shared + int(beside.argmax()) * both]
                trunks = {main: path[:start], leading: path[start:end], other: second_trunk}
    return trunks


def _trunks(side: Side, points: TreePoints, support: Plane) -> dict[Artery, Plane]:
    """Each trunk's points in order. `support` is (point, artery)."""
    branches = support[:, [artery - 1 for artery in (*BRANCH_OF.values(), Artery.OTHER)]].max(1)
    gains = {artery: support[:, artery - 1] - RULES.trunk_end * branches for artery in TRUNKS_OF[side]}
    if side == "left":
        return _left_trunks(points.paths, gains)
    sums = [_running(gains[Artery.RCA][path]) for path in points.paths]
    best = int(np.argmax([each.max() for each in sums]))
    return {Artery.RCA: points.paths[best][: sums[best].argmax()]}


def _arteries(side: Side, points: TreePoints, support: Plane, trunks: dict[Artery, Plane]) -> Plane:
    """An artery for every point: what is no trunk is that trunk's kind of branch, or some other branch."""
    arteries = np.zeros(points.count, np.uint8)
    for artery, trunk in trunks.items():
        arteries[trunk] = artery
    for span, path in zip(points.spans, points.paths, strict=True):
        rest, on_trunk = span[arteries[span] == 0], path[np.isin(arteries[path], TRUNKS_OF[side])]
        leaves = [Artery(arteries[on_trunk[-1]])] if len(on_trunk) else list(TRUNKS_OF[side])
        kinds = [BRANCH_OF[artery] for artery in leaves] + [Artery.DIAGONAL] * (leaves == [Artery.LEFT_MAIN])
        totals = support[rest].sum(0)
        totals[Artery.OTHER - 1] *= RULES.other_branch
        for artery in TRUNKS_OF[side]:  # a second vessel that looks like the LAD is a diagonal
            totals[(Artery.OTHER if artery == Artery.LEFT_MAIN else BRANCH_OF[artery]) - 1] += totals[artery - 1]
        arteries[rest] = max([*kinds, Artery.OTHER], key=lambda kind: totals[kind - 1])
    return arteries


def _in_order(scores: Plane) -> list[slice]:
    """Cut a path into one stretch for each column of (point, column) scores, in order, with the greatest sum."""
    sums = [_running(column) for column in scores.T]
    best = [sums[0]]
    for own in sums[1:]:
        best.append(own + np.maximum.accumulate(best[-1] - own))
    cuts = [len(scores)]
    for before, own in zip(best[-2::-1], sums[:0:-1], strict=True):
        cuts.append(int((before - own)[: cuts[-1] + 1].argmax()))
    return [slice(start, stop) for start, stop in itertools.pairwise([0, *cuts[::-1]])]


class _Numberer:
    """Hands out SYNTAX numbers. `support` is (point, label): the pixels of each point that are expected to have it."""

    def __init__(self, points: TreePoints, support: Plane, presence: Plane, rules: Numbering) -> None:
        self._points, self._support, self._presence, self._rules = points, support, presence, rules
        self._arteries = np.zeros(points.count, np.uint8)
        self.stretches: dict[str, Plane] = {}
        self.confidence: dict[str, float] = {}

    def _overlap(self, name: str, stretch: Plane) -> float:
        support = self._support[:, BY_ID[name].label]
        return float(2 * support[stretch].sum() / (self._points.areas[stretch].sum() + support.sum() + 1e-6))

    def _shown(self, name: str) -> bool:
        return bool(
            self._presence[BY_ID[name].label]
            >= (self._rules.presence if ARTERY_OF[name] in TRUNKS else self._rules.branch_presence)
        )

    def _offer(self, name: str, stretch: Plane) -> bool:
        overlap, rules = self._overlap(name, stretch), self._rules
        if self._shown(name) and overlap >= rules.overlap and self._points.areas[stretch].sum() >= rules.smallest:
            self.stretches[name] = stretch
            self.confidence[name] = float(np.sqrt(min(self._presence[BY_ID[name].label] * overlap, 1)))
        return name in self.stretches

    def number_trunk(self, artery: Artery, trunk: Plane) -> None:
        """Cut a trunk into its segments. What is left over at its end may be the branch that continues it."""
        names, support = SEGMENTS_OF[artery], self._support[trunk]
        scores = [support[:, BY_ID[name].label] + support[:, 0] * (not self._shown(name)) for name in names]
        onward = [BY_ID[name].label for name in CONTINUATIONS.get(artery, ()) if self._shown(name)]
        *stretches, rest = _in_order(np.column_stack([*scores, 0.5 * support[:, 0] + support[:, onward].sum(1)]))
        self._arteries[trunk[: rest.start] if onward else trunk] = artery
        for name, stretch in zip(names, stretches, strict=True):
            self._offer(name, trunk[stretch])

    def number_branch(self, name: str) -> None:
        """Give the name to the way from a trunk or a numbered branch to a tip that overlaps its pixels best."""
        if not self._shown(name):
            return
        parents, ways = {ARTERY_OF[each] for each in (name, *BY_ID[name].parents)}, []
        for path in self._points.paths:
            before = self._arteries[path[self._arteries[path] > 0]]
            # Near the left main's fork the vessels overlap, so the tree cannot tell which trunk a branch leaves.
            at_fork = Artery.LEFT_MAIN in before[-RULES.fork_reach :]
            if 0 < len(before) < len(path) and (before[-1] in parents or at_fork):
                ways.append(path[len(before) :])
        if ways and self._offer(name, way := max(ways, key=lambda way: self._overlap(name, way))):
            self._arteries[way] = ARTERY_OF[name]

    def order_look_alikes(self) -> None:
        """Branches that differ only in where they leave get their numbers in that order."""
        depth = np.zeros(self._points.count)
        for path in self._points.paths:
            depth[path] = np.arange(len(path))
        for family in LOOK_ALIKES:
            names = [name for name in family if name in self.stretches]
            stretches = sorted((self.stretches[name] for name in names), key=lambda stretch: depth[stretch[0]])
            self.stretches.update(zip(names, stretches, strict=True))


def _for_side(support: Plane, presence: Plane, side: Side) -> tuple[Plane, Plane]:
    """The arteries of the inferior wall belong to whichever tree is dominant, here this one."""
    support, presence = support.copy(), presence.copy()
    for pair in COUNTERPARTS:
        own, other = (BY_ID[name].label for name in (pair if side == "right" else pair[::-1]))
        support[:, own] += support[:, other]
        presence[own] = max(presence[own], presence[other])
    return support, presence


def name_tree(points: TreePoints, scores: SegmentScores, rules: Numbering) -> Naming:
    """Give every point of a tree its artery, and a SYNTAX number where a detector's `scores` meet the `rules`."""
    side, support = scores.side, points.gather(scores.pixels, scores.arteries)
    trunks = _trunks(side, points, support)
    numberer = _Numberer(points, *_for_side(points.gather(scores.pixels, scores.labels), scores.presence, side), rules)
    for artery, trunk in trunks.items():
        numberer.number_trunk(artery, trunk)
    for segment in SEGMENTS:
        if segment.artery == side and ARTERY_OF[segment.id] not in TRUNKS:
            numberer.number_branch(segment.id)
    numberer.order_look_alikes()
    labels = np.zeros(points.count, np.uint8)
    for name, stretch in numberer.stretches.items():
        labels[stretch] = BY_ID[name].label
    numbered = ARTERY_OF_LABEL[labels]
    trunks = {a: trunk[np.cumprod(np.isin(numbered[trunk], (0, a))) > 0] for a, trunk in trunks.items()}
    arteries = np.where(numbered > 0, numbered, _arteries(side, points, support, trunks))
    return Naming(side, points, arteries, labels, {BY_ID[name].label: c for name, c in numberer.confidence.items()})
