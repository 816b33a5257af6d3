"""The way of each main artery through a skeleton. Vessels that overlap make loops in it, so there are many ways."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from angionode_coronary.images import Plane, Points
from angionode_coronary.parameters import TREE
from angionode_coronary.tree.skeleton import Edge


@dataclass(frozen=True, eq=False)
class ArteryPrior:
    """What is believed of the arteries before tracing, which helps where vessels overlap.

    Attributes:
        shares: (artery, row, column), the probability of each. It may be coarser than the mask, by the factor `stride`.
        follows: (artery, artery), from 0 to 1: how readily blood flows from the first into the second.
        trunks: For each main artery, the planes of `shares` that lie on its way from the ostium.
    """

    shares: Plane
    stride: int
    follows: Plane
    trunks: Sequence[Sequence[int]]

    def at(self, points: Points) -> Plane:
        """The mean probability of each artery at these points."""
        columns, rows = (points[::3] // self.stride).astype(int).T
        return self.shares[:, rows, columns].sum(1) / len(rows)


def trunk_ways(edges: Sequence[Edge], root: int, prior: ArteryPrior) -> Iterator[list[int]]:
    """For each main artery, the indices of the edges that lead from the node `root` to its tip.

    To every node it takes the way that strays least from the artery, and it ends where it has gathered the most of it.
    """
    shares = np.array([prior.at(edge.points) for edge in edges])
    lengths, radii = np.array([(len(edge.points), edge.radii.mean()) for edge in edges]).T
    ends = np.sort([edge.nodes for edge in edges])
    for planes in prior.trunks:
        own = shares[:, planes].sum(1)
        costs = lengths * (0.1 - np.log(own + 0.02) + np.log(1.02)) / radii
        gains = lengths * np.sqrt(radii) * (own - TREE.trunk_share)
        cheapest = {tuple(ends[index]): int(index) for index in np.argsort(-costs)}
        weights, size = costs[list(cheapest.values())], max(ends.max(), root) + 1
        graph = sparse.csr_array((weights, np.array(list(cheapest), np.int32).T), (size, size))
        distances, before = dijkstra(graph, False, root, True)
        ways: dict[int, tuple[float, list[int]]] = {root: (0, [])}
        for node in np.argsort(distances)[1 : np.isfinite(distances).sum()]:
            (gain, way), edge = ways[before[node]], cheapest[min(before[node], node), max(before[node], node)]
            ways[node] = gain + gains[edge], [*way, edge]
        yield max(ways.values())[1]
