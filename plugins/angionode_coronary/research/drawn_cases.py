"""Whole pictures with one narrowing drawn in, on which the finished analysis is scored and its trees are fitted."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from angionode_coronary.images import Image, Mask, Points
from angionode_coronary.research import datasets
from angionode_coronary.research.narrowings import DrawnNarrowing, Site, draw_narrowing, plan_narrowing
from angionode_coronary.research.ostia import labelled_ostium
from angionode_coronary.tree.rooted import Tree, root_tree

THINNEST = 3.5
"""The least radius in pixels of an artery that gets a narrowing: about 2 mm across."""


@dataclass(frozen=True, eq=False)
class DrawnCase:
    """An 8-bit picture, and the narrowing in it."""

    image: Image
    narrowing: DrawnNarrowing

    def holds(self, point: Points) -> bool:
        """Whether an (x, y) lies in the narrowing, or within 15 pixels of its tightest point."""
        plan = self.narrowing
        course = plan.vessel.points[plan.stretch]
        return bool(
            np.hypot(*(plan.centre - point)) <= 15
            or np.hypot(*(course - point).T).min() <= plan.vessel.calibre[plan.at]
        )


@dataclass(frozen=True, eq=False)
class Canvas:
    """A real picture whose arteries were traced by the data set's makers. `rooted` says that its ostium is known."""

    image: Image
    mask: Mask
    tree: Tree
    rooted: bool

    def narrowed(self, site: Site, percent: float, rng: Generator, allowed: Mask | None = None) -> DrawnCase | None:
        """The picture with one narrowing, at an `allowed` pixel.

        None if it has no such site, or its ostium is needed and not known.
        """
        possible = self.rooted or (site != Site.OSTIUM and percent < 100)
        plan = plan_narrowing(self.tree, site, percent, rng, THINNEST, allowed) if possible else None
        if plan is None:
            return None
        image, _ = draw_narrowing(self.image, self.mask, self.tree, plan, rng)
        return DrawnCase(np.clip(np.rint(image), 0, 255).astype(np.uint8), plan)


def _canvas(image: Path, mask: Mask, ostium: Points | None) -> Canvas:
    return Canvas(datasets.read_grey(image), mask, root_tree(mask, ostium), ostium is not None)


def traced_canvases(root: Path, split: str, samples: Iterable[datasets.TreeSample]) -> list[Canvas]:
    """ICA-NJ's pictures of this split. Those that are in `branches` too have their ostium."""
    names = {sample.image.stem: sample for sample in datasets.branches(root, split)}
    return [
        _canvas(
            s.image, s.truth(), labelled_ostium(names[s.image.stem].truth(), (1,)) if s.image.stem in names else None
        )
        for s in samples
    ]


def named_canvases(samples: Iterable[datasets.PolygonSample]) -> list[Canvas]:
    """ARCADE's segment pictures."""
    return [_canvas(s.image, s.truth() > 0, labelled_ostium(s.truth(), (1, 5))) for s in samples]
