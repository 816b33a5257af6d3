"""The coronary tree, rooted at its ostium: whole vessels that run outwards, through branch points and crossings."""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from angionode_coronary import curves
from angionode_coronary.images import Mask, Plane, Points
from angionode_coronary.parameters import TREE
from angionode_coronary.tree.skeleton import Edge, radius_map, skeleton_edges
from angionode_coronary.tree.trunks import ArteryPrior, trunk_ways

ON_TRUNK = -10
"""The cost of a step along a main artery, which is therefore taken before all others."""
MOST_LINKS = 2


@dataclass(frozen=True, eq=False)
class Vessel:
    """A centreline from where the vessel begins to its tip, with points one working pixel apart.

    Attributes:
        points: (point, 2), as x and y.
        radii: The mask's radius at each point, in working pixels.
        parent: The index of the vessel that this one leaves; None for the first vessel of a connected piece.
        origin: The index of the parent's point at which it leaves.
        downstream: For each point, the area of lumen in square pixels that is fed through it.
        attached: Whether it hangs on the ostium.
    """

    points: Points
    radii: Plane
    parent: int | None
    origin: int
    downstream: Plane
    attached: bool

    @cached_property
    def calibre(self) -> Plane:
        """The radii as they would be with no narrowing and no bulge."""
        return curves.envelope(self.radii)


@dataclass(frozen=True, eq=False)
class Tree:
    """Vessels, each after its parent. The first starts at the ostium."""

    vessels: list[Vessel]

    def children(self, index: int) -> list[Vessel]:
        """The vessels that leave the one with this index."""
        return [vessel for vessel in self.vessels if vessel.parent == index]

    def nearest(self, point: Points) -> tuple[int, int, float]:
        """For an (x, y) point: the nearest vessel's index, the index of its nearest point, and the distance to that.

        A twig that begins inside a trunk does not take the trunk's points.
        """
        rows = self._all_points
        index = int(rows[np.argmin(np.hypot(*(rows[:, :2] - point).T) - 0.7 * rows[:, 5]), 4])
        distances = np.hypot(*(self.vessels[index].points - point).T)
        return index, int(distances.argmin()), float(distances.min())

    @cached_property
    def _clear(self) -> dict[int, Mask]:
        return {}

    @cached_property
    def _all_points(self) -> Plane:
        """For every second point: x, y, its radius, its vessel's median radius and index, and how far it reaches."""
        rows = []
        for index, vessel in enumerate(self.vessels):
            of_vessel = np.tile((np.median(vessel.radii), index), (len(vessel.radii), 1))
            claim = vessel.calibre.copy()
            if vessel.parent is not None:  # inside its parent's lumen, the calibre is the parent's
                wall = int(self.vessels[vessel.parent].calibre[vessel.origin]) + 2
                claim = np.minimum(claim, np.percentile(vessel.radii[min(wall, len(claim) - 1) :], 80))
                claim[:wall] = -np.inf
            rows.append(np.column_stack([vessel.points, vessel.radii, of_vessel, claim])[::2])
        return np.vstack(rows)

    def clear(self, index: int) -> Mask:
        """For each point of a vessel, whether its section is free of other vessels and of its own rounded ends."""
        if index not in self._clear:
            own, rows = self.vessels[index], self._all_points
            around = ((rows[:, :2] > own.points.min(0) - 25) & (rows[:, :2] < own.points.max(0) + 25)).all(1)
            others, places = rows[around & (rows[:, 4] != index)], np.arange(len(own.points))
            at, other = np.nonzero(cdist(own.points, others[:, :2]) < others[:, 2] + 0.6 * own.radii[:, None])
            clear = (places > own.radii[0] + 2) & (places[::-1] > own.radii[-1] + 2)
            # A twig hardly spoils a trunk's section, and a trunk spoils a twig's altogether.
            clear[at[others[other, 3] >= 0.45 * own.calibre[at]]] = False
            self._clear[index] = clear
        return self._clear[index]


@dataclass(eq=False)
class _Piece:
    """An edge in the direction of flow, with the short edges that lead to it from the piece before."""

    points: Points
    radii: Plane
    end: int
    cost: float
    number: int = -1
    before: "_Piece | None" = None
    children: list["_Piece"] = field(default_factory=list)

    def tail(self, length: int = 30) -> tuple[Points, Plane]:
        """The last points and radii of the line that ends with this piece."""
        if len(self.points) >= length or self.before is None:
            return self.points[-length:], self.radii[-length:]
        points, radii = self.before.tail(length - len(self.points))
        return np.vstack([points, self.points]), np.concatenate([radii, self.radii])

    @cached_property
    def area(self) -> float:
        return 2 * float(self.radii.sum()) + sum(child.area for child in self.children)


def _heading(points: Points, radii: Plane) -> tuple[float, float]:
    """The angle at which a line sets out, and its radius, both from just beyond the fork's own blot."""
    skipped = min(int(radii[0]), len(points) // 3)
    ahead = radii[skipped : skipped + TREE.heading].tolist()
    x, y = (points[skipped + len(ahead) - 1] - points[skipped]).tolist()
    return math.atan2(y, x), sum(ahead) / len(ahead)


@dataclass(frozen=True, eq=False)
class _Exit:
    """An edge as it leaves a node. A link is a short edge between two forks, which may serve two vessels that cross."""

    number: int
    edge: Edge
    is_link: bool
    heading: float
    radius: float
    arteries: Plane | None


class _Graph:
    """Edges by the node that they leave, without the spurs that a ragged outline gives a skeleton."""

    def __init__(self, edges: list[Edge], root: int | None, prior: ArteryPrior | None) -> None:
        degree = Counter(node for edge in edges for node in edge.nodes)
        self.exits: dict[int, list[_Exit]] = defaultdict(list)
        self.free_ends: list[Edge] = []
        for number, edge in enumerate(edges):
            free = [degree[node] == 1 and node != root for node in edge.nodes]
            if any(free) and len(edge.points) < edge.radii.max() + 5:
                continue
            mean = float(edge.radii.mean())
            is_link = not any(free) and len(edge.points) <= 1.3 * (edge.radii[0] + edge.radii[-1]) + 3
            for way, from_free_end in zip((edge, edge.reversed()), free, strict=True):
                arteries = prior.follows @ prior.at(way.points[:45]) if prior else None
                heading, radius = _heading(way.points, way.radii)
                self.exits[way.nodes[0]].append(_Exit(number, way, is_link, heading, max(radius, mean), arteries))
                self.free_ends += [way] if from_free_end else []

    def onward(self, node: int) -> list[list[_Exit]]:
        """Each way on from a node: an edge, after up to `MOST_LINKS` links."""
        routes, reached = [[each] for each in self.exits[node]], {node}
        for route in routes:
            if route[-1].is_link and len(route) <= MOST_LINKS and (end := route[-1].edge.nodes[1]) not in reached:
                reached.add(end)
                routes += [[*route, each] for each in self.exits[end] if each.number != route[-1].number]
        return routes


def _costs(points: Points, radii: Plane, routes: list[list[_Exit]], prior: ArteryPrior | None) -> Iterator[float]:
    """How badly each route continues a line: by its turn, its change of calibre, and the arteries that they seem."""
    back, own_radius = _heading(points[::-1], radii[::-1])
    own_arteries = prior.at(points) if prior else None
    exits = [route[-1] for route in routes]
    headings = [each.heading for each in exits if not each.is_link]
    for route, way in zip(routes, exits, strict=True):
        turn = 1 + math.cos(back - way.heading)
        # Two edges that continue each other better than they continue this one are a vessel passing over it.
        passing = min((1 + math.cos(way.heading - other) for other in headings), default=2) < min(0.15, turn)
        widening = math.log(way.radius / own_radius)
        cost = turn + passing + 2 * max(widening, 0) + 0.3 * abs(widening) + 0.05 * len(route) + way.is_link
        yield cost if own_arteries is None else cost - TREE.artery_weight * math.log(own_arteries @ way.arteries + 0.02)


def _grow(graph: _Graph, root: int, taken: set[int], prior: ArteryPrior | None, steps: set[tuple[int, int]]) -> _Piece:
    """Join edges to the tree, always the one that continues a vessel best, so that a crossing is passed straight.

    `steps` are the pairs of edges that follow each other on a main artery.
    """
    top, order = _Piece(np.zeros((0, 2)), np.zeros(0), root, 0), itertools.count()
    queue: list[tuple[float, int, list[_Exit], _Piece]] = []

    def offer(piece: _Piece) -> None:
        if routes := [route for route in graph.onward(piece.end) if route[-1].number not in taken]:
            costs = [len(route) for route in routes] if piece is top else _costs(*piece.tail(), routes, prior)
            for route, cost in zip(routes, costs, strict=True):
                on_trunk = len(route) == 1 and (piece.number, route[0].number) in steps
                heapq.heappush(queue, (ON_TRUNK if on_trunk else cost, next(order), route, piece))

    offer(top)
    while queue:
        cost, _, route, parent = heapq.heappop(queue)
        if route[-1].number not in taken:
            taken.update(each.number for each in route)
            points, radii = np.vstack([e.edge.points for e in route]), np.concatenate([e.edge.radii for e in route])
            parent.children.append(_Piece(points, radii, route[-1].edge.nodes[1], cost, route[-1].number, parent))
            offer(parent.children[-1])
    return top


def _main_child(piece: _Piece) -> _Piece:
    return max(piece.children, key=lambda c: 0.5 * np.log(c.area) + np.log(c.radii.mean()) - c.cost)


def _add_vessels(vessels: list[Vessel], first: _Piece, parent: int | None, radii: Plane, attached: bool) -> None:
    chain = [first]
    while chain[-1].children:
        chain.append(_main_child(chain[-1]))
    fed = [piece.area - 2 * np.cumsum(piece.radii) + 2 for piece in chain]
    rows, origin = np.column_stack([np.vstack([piece.points for piece in chain]), np.concatenate(fed)]), 0
    if parent is not None:  # links that it shares with its parent are the parent's
        apart = cdist(rows[:60, :2], vessels[parent].points)
        start = max(int(np.argmax(apart.min(1) > 2)) - 1, 0)
        rows, origin = rows[start:], int(apart[start].argmin())
    if len(rows) < TREE.shortest and len(chain) == 1:
        return
    rows = curves.resample(rows, 1)
    points, index = curves.smooth(rows[:, :2], 2), len(vessels)
    widths = curves.smooth(np.maximum(curves.values_at(radii, points), 0.8), 1.5)
    vessels.append(Vessel(points, widths, parent, origin, rows[:, 2], attached))
    for child in (child for piece in chain for child in piece.children if child not in chain):
        _add_vessels(vessels, child, index, radii, attached)


def root_tree(mask: Mask, ostium: Points | None = None, prior: ArteryPrior | None = None) -> Tree:
    """Trace the vessels of a mask outwards from its ostium, an (x, y) point.

    Without one, and in every piece of the mask that is not joined to it, the widest and highest free end is the start.
    """
    radii = radius_map(mask)
    edges, root = skeleton_edges(mask, radii, ostium)
    graph = _Graph(edges, root, prior)
    ends = sorted(graph.free_ends, key=lambda edge: edge.points[0, 1] / 100 - np.median(edge.radii[:25]))
    ways = trunk_ways(edges, root, prior) if prior and edges and root is not None else ()
    steps = {step for way in ways for step in itertools.pairwise([-1, *way])}
    vessels: list[Vessel] = []
    taken: set[int] = set()
    for start in [*([] if root is None else [root]), *(edge.nodes[0] for edge in ends)]:
        first, top = len(vessels), _grow(graph, start, taken, prior, steps)
        for piece in sorted(top.children, key=lambda piece: -piece.area):
            _add_vessels(vessels, piece, first if len(vessels) > first else None, radii, attached=first == 0)
    return Tree(vessels)
