"""A tree's centreline points in one sequence, each with the pixels of lumen that belong to it."""

from functools import cached_property

import cv2
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from angionode_coronary.images import Image, Mask, Plane
from angionode_coronary.tree.rooted import Tree


class TreePoints:
    """Numbers the points of all vessels, in the tree's order, and gives each pixel of the mask `lumen` to one of them.

    Attributes:
        spans: For each vessel, the numbers of its points.
        paths: For each vessel, the numbers of all points from the root of its piece to its tip.
        owners: For each pixel, the number of its point; -1 outside the lumen.
    """

    def __init__(self, tree: Tree, lumen: Mask) -> None:
        self.tree, self.count = tree, sum(len(vessel.points) for vessel in tree.vessels)
        self.spans = np.split(np.arange(self.count), np.cumsum([len(v.points) for v in tree.vessels])[:-1])
        self.paths: list[Plane] = []
        for vessel, span in zip(tree.vessels, self.spans, strict=True):
            before = span[:0] if vessel.parent is None else self.paths[vessel.parent]
            junction = -1 if vessel.parent is None else self.spans[vessel.parent][vessel.origin]
            self.paths.append(np.concatenate([before[before <= junction], span]))
        self.owners = np.where(lumen, self._nearest(lumen.shape), -1)

    def _nearest(self, shape: tuple[int, ...]) -> Image:
        vessels = self.tree.vessels
        places = np.clip(np.rint(np.vstack([v.points for v in vessels])), 0, shape[0] - 1).astype(int)
        radii = np.rint(np.concatenate([np.minimum(v.radii, v.calibre + 0.5) for v in vessels])).astype(int).tolist()
        # Where two lumens overlap, the vessel that feeds more keeps its pixels: a branch begins at its parent's wall.
        covered = np.full(shape, -1, np.int32)
        for index in np.argsort([vessel.downstream[0] for vessel in vessels]):
            for number, place in zip(self.spans[index].tolist(), places[self.spans[index]].tolist(), strict=True):
                cv2.circle(covered, place, radii[number], int(index), -1)
        vessel_of = np.repeat(np.arange(len(vessels)), [len(span) for span in self.spans])
        seeds = np.flatnonzero(covered[places[:, 1], places[:, 0]] == vessel_of)
        axes = np.ones(shape, np.uint8)
        axes[places[seeds, 1], places[seeds, 0]] = 0
        labels = np.asarray(cv2.distanceTransformWithLabels(axes, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1])
        table = np.zeros(labels.max() + 1, int)
        table[labels[places[seeds, 1], places[seeds, 0]]] = seeds
        owners, inside = table[labels.astype(int)], np.flatnonzero(covered >= 0)
        stolen = inside[covered.flat[inside] != vessel_of[owners.flat[inside]]]
        for index in np.unique(covered.flat[stolen]):
            pixels, span = stolen[covered.flat[stolen] == index], self.spans[index]
            owners.flat[pixels] = span[cdist(np.column_stack(divmod(pixels, shape[1])[::-1]), places[span]).argmin(1)]
        return owners

    @cached_property
    def areas(self) -> Plane:
        """For each point, the number of its pixels."""
        return np.bincount(self.owners[self.owners >= 0], minlength=self.count)

    def gather(self, pixels: Plane, values: Plane) -> Plane:
        """Sum (pixel, column) values, given at these flat pixel indices, into (point, column)."""
        owners = self.owners.flat[pixels]
        inside = np.flatnonzero(owners >= 0)
        return (
            sparse.csr_array((np.ones(len(inside), np.float32), (owners[inside], inside)), (self.count, len(pixels)))
            @ values
        )

    def paint(self, values: Plane) -> Image:
        """A picture in which each pixel of the lumen has its point's value, and the others 0."""
        return np.append(values, values.dtype.type(0))[self.owners]
