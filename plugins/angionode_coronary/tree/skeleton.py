"""A vessel mask as a graph: edges are stretches of its skeleton, and nodes are where they meet or end."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.morphology import skeletonize

from angionode_coronary import curves
from angionode_coronary.images import Mask, Plane, Points


@dataclass(frozen=True, eq=False)
class Edge:
    """Skeleton pixels in order, the mask's radius at each in pixels, and the numbers of the first and last node."""

    points: Points
    radii: Plane
    nodes: tuple[int, int]

    def reversed(self) -> "Edge":
        """The same edge from its other end."""
        return Edge(self.points[::-1], self.radii[::-1], (self.nodes[1], self.nodes[0]))


def radius_map(mask: Mask) -> Plane:
    """For each pixel of a mask, its distance in pixels from the nearest pixel outside."""
    return cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]


def _count_around(image: Plane) -> Plane:
    return cv2.boxFilter(image, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)


def skeleton_edges(mask: Mask, radii: Plane, cut_at: Points | None = None) -> tuple[list[Edge], int | None]:
    """The edges of a mask's skeleton, given its `radius_map`.

    `cut_at` is an (x, y) point. The skeleton's nearest pixel becomes a node, whose number is returned with the edges.
    """
    skeleton = skeletonize(mask).astype(np.uint8)
    if not skeleton.any():
        return [], None
    is_node = skeleton & (_count_around(skeleton) != 3)
    nearest = None
    if cut_at is not None:
        pixels = np.reshape(cv2.findNonZero(skeleton), (-1, 2))
        nearest = tuple(pixels[np.hypot(*(pixels - cut_at).T).argmin()][::-1])
        is_node[nearest] = 1
    _, nodes, _, centres = cv2.connectedComponentsWithStats(is_node)
    between = skeleton - is_node
    is_end, padded = _count_around(between) <= 2, np.pad(nodes, 1)
    edges = []
    for outline in cv2.findContours(between, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        there_and_back = outline[:, 0]
        ends = np.flatnonzero(is_end[there_and_back[:, 1], there_and_back[:, 0]])
        if len(ends):  # a ring has none
            line = there_and_back[ends[0] : ends[-1] + 1]
            before, after = (sorted({*padded[y : y + 3, x : x + 3].ravel().tolist()} - {0}) for x, y in line[[0, -1]])
            points = np.concatenate([centres[before[:1]], line, centres[after[-1:]]])
            widths = np.maximum(curves.values_at(radii, points), 1)  # the centre of a node may lie in a hole
            edges.append(Edge(points, widths, (before[0], after[-1])))
    return edges, None if nearest is None else int(nodes[nearest])
