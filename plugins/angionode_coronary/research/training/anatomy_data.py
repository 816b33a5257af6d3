"""The anatomy network's examples. Each data set answers only some of its questions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from angionode.plugin import track
from angionode_coronary.arteries import Artery
from angionode_coronary.images import WORKING_SIZE, Image
from angionode_coronary.research import datasets
from angionode_coronary.research.degrade import degrade
from angionode_coronary.research.narrowings import Site, draw_narrowing, plan_narrowing
from angionode_coronary.research.ostia import labelled_ostium
from angionode_coronary.research.training.crop_data import Teacher
from angionode_coronary.research.training.drawn_negatives import chamber, intervention
from angionode_coronary.research.training.warp import view, warp
from angionode_coronary.segments.graph import ARTERY_OF_LABEL
from angionode_coronary.segments.syntax import BY_ID, BY_LABEL, MAIN
from angionode_coronary.tree.rooted import root_tree

COMPOSITES, DRAWN = 200, 120
LEFT = (Artery.LEFT_MAIN, Artery.LAD, Artery.CIRCUMFLEX, Artery.DIAGONAL, Artery.MARGINAL)
RIGHT = (Artery.RCA, Artery.RIGHT_BRANCH)


@dataclass(frozen=True)
class Example:
    """A picture, the vessel network's probability (0-255), and its labels; None where unknown.

    Attributes:
        filled: Whether it shows a filled coronary artery.
        contrast: Whether it shows contrast in anything, such as a ventricle or a leg.
        names: SYNTAX labels, 0 for a pixel that has no number.
        arteries: An `Artery` for the pixels whose artery is known, else 0.
        unlabelled: The arteries that the other vessel pixels may be.
        tree: 1 on the coronary tree and 0 elsewhere.
    """

    image: Image
    vessels: Image
    filled: bool = True
    contrast: bool = True
    artery: str | None = None
    names: Image | None = None
    arteries: Image | None = None
    unlabelled: tuple[int, ...] = tuple(Artery)
    tree: Image | None = None


def _of_side(artery: str) -> tuple[int, ...]:
    return (*(LEFT if artery == "left" else RIGHT), Artery.OTHER)


def _named(image: Image, vessels: Image, names: Image) -> Example:
    """ARCADE labels only the arteries that are read in a view. What it leaves out is no trunk that it has labelled."""
    present = {BY_LABEL[int(label)].id for label in np.unique(names[names > 0])}
    side = "left" if sum(1 if BY_ID[name].artery == "left" else -1 for name in present) > 0 else "right"
    whole = {"5": Artery.LEFT_MAIN, "8": Artery.LAD, "13": Artery.CIRCUMFLEX, "3": Artery.RCA}
    unlabelled = set(_of_side(side)) - {artery for last, artery in whole.items() if last in present}
    return Example(image, vessels, artery=side, names=names, arteries=ARTERY_OF_LABEL[names], unlabelled=(*unlabelled,))


class Examples:
    """Reads the data sets, and runs the vessel network on them."""

    def __init__(self, root: Path, teacher: Teacher) -> None:
        self._root, self._look = root, teacher

    def named(self, samples: Sequence[datasets.PolygonSample]) -> list[Example]:
        """ARCADE's segment pictures."""
        return [_named(*self._look(s.image), s.truth()) for s in track(samples, "Reading segments") if s.polygons]

    def branches(self, split: str) -> list[Example]:
        """Left arteries whose two trunks are named in every view."""
        return [
            Example(*self._look(s.image), artery="left", arteries=s.truth(), unlabelled=(Artery.OTHER,))
            for s in datasets.branches(self._root, split)
        ]

    def _cines(self) -> list[datasets.Cine]:
        return [c for c in datasets.cines(self._root) if c.patient not in datasets.HELD_OUT_CINE_PATIENTS]

    def sided(self) -> list[Example]:
        """Filled arteries from elsewhere, so that neither the gate nor the side head learns ARCADE's look."""
        frames = [(f, c.artery) for c in self._cines() for f in c.frames[c.first_filled - 1 : c.last_filled : 3]]
        trees = [s for s in datasets.ica_nj(self._root, "train") if not s.held_out]
        examples = [Example(*self._look(path), artery=artery) for path, artery in track(frames, "Reading cines")] + [
            Example(*self._look(s.image), artery=s.artery, tree=s.truth().astype(np.uint8))
            for s in track(trees, "Reading trees")
        ]
        return [replace(example, unlabelled=_of_side(str(example.artery))) for example in examples]

    def diseased(self) -> list[Example]:
        """Arteries that the gate must pass: diseased ones, other hospitals', and some occluded near the ostium."""
        paths = [sample.image for sample in datasets.arcade(self._root, "stenosis", "train")[::3]]
        paths += [f for run in datasets.danilov(self._root, "train") if not run.held_out for f in run.frames[::3]]
        examples = [Example(*self._look(path)) for path in track(paths, "Reading lesions")]
        for sample in datasets.xcad(self._root, "train"):
            examples += [Example(*self._look(sample.image), tree=(sample.truth() > 127).astype(np.uint8))] * 3
        rng = np.random.default_rng(0)
        for example in self.named(datasets.arcade(self._root, "syntax", "train")[::4]):
            assert example.names is not None
            ostium, mask = labelled_ostium(example.names, (1, 5)), (example.vessels > 127) | (example.names > 0)
            tree, proximal = root_tree(mask, ostium), np.isin(example.names, (1, 2, 6, 13))
            if ostium is not None and (plan := plan_narrowing(tree, Site.PLAIN, 100, rng, allowed=proximal)):
                image, left_over = draw_narrowing(example.image, mask, tree, plan, rng)
                arteries = ARTERY_OF_LABEL[example.names] * (left_over > 0.5)
                stump = Example(*self._look(image), artery=example.artery, unlabelled=example.unlabelled)
                examples.append(replace(stump, arteries=arteries))
        return examples

    def negatives(self) -> list[Example]:
        """Empty frames, first puffs, other body parts; and their vessels, or drawn devices, over an empty chest."""
        rng = np.random.default_rng(0)
        cines = self._cines()
        others = [p for p in datasets.not_coronary(self._root) if p.source not in datasets.HELD_OUT_SOURCES]
        pictures: list[tuple[Path | Image, bool]] = [(p.image, p.is_angiogram) for p in others]
        pictures += [(f, False) for c in cines for f in c.frames[: min(c.last_empty + 2, c.first_filled - 7)]]
        chests = [datasets.read_working(f) for c in cines for f in c.frames[: c.last_empty : 2]]
        chests += [_emptied(*self._look(s.image)) for s in datasets.arcade(self._root, "syntax", "train")[::16]]
        # One source has most of the pictures, all cerebral: draw by kind, not by picture.
        angiograms = [p for p in others if p.is_angiogram]
        weights = np.array([sum(q.kind == p.kind for q in angiograms) ** -0.5 for p in angiograms])
        for index in rng.choice(len(angiograms), COMPOSITES, p=weights / weights.sum()):
            shadow = _shadow(datasets.read_working(angiograms[index].image), rng)
            pictures.append((degrade(chests[rng.integers(len(chests))] * shadow, rng), True))
        for draw in (intervention, chamber) * (DRAWN // 2):
            pictures.append((degrade(chests[rng.integers(len(chests))] * np.exp(-draw(rng)), rng), draw is chamber))
        examples = [
            Example(*self._look(picture), filled=False, contrast=contrast)
            for picture, contrast in track(pictures, "Reading negatives")
        ]
        # Real trees on their heads differ from the positives in shape alone, so no source can give them away.
        for sample in datasets.arcade(self._root, "syntax", "train")[::7]:
            image, vessels = (np.ascontiguousarray(plane[::-1]) for plane in self._look(sample.image))
            examples.append(Example(image, vessels, filled=False))
        return examples


def favouring_branches(examples: Sequence[Example]) -> list[Example]:
    """Each picture once more for every side branch that it names: those are rare, and the hard part."""
    common = {BY_ID[name].label for name in (*MAIN["left"], *MAIN["right"], "4", "16")} | {0}
    counts = [len(set(np.unique(e.names)) - common) if e.names is not None else 0 for e in examples]
    return [example for example, count in zip(examples, counts, strict=True) for _ in range(1 + count)]


def _closed(image: Image, size: int) -> Image:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
    return cv2.blur(cv2.morphologyEx(cv2.blur(image, (3, 3)), cv2.MORPH_CLOSE, disc), (7, 7)).astype(np.float32)


def _emptied(image: Image, vessels: Image) -> Image:
    cover = cv2.blur(cv2.dilate(vessels, np.ones((7, 7), np.uint8)), (5, 5)) / np.float32(255)
    return image + cover * (_closed(image, 31) - cv2.blur(image, (3, 3)))


def _shadow(angiogram: Image, rng: np.random.Generator) -> Image:
    """The share of the beam that passes an angiogram's vessels, turned and zoomed at random."""
    depth = np.clip(1 - (angiogram + 20.0) / (_closed(angiogram, 61) + 20), 0, 1).astype(np.float32)
    depth *= rng.uniform(0.25, 0.5) / max(np.percentile(depth, 99), 0.05)
    centre = tuple(WORKING_SIZE * rng.uniform(0.4, 0.6, 2))
    matrix = view(centre, WORKING_SIZE, rng.uniform(-50, 50), rng.uniform(0.9, 1.6), rng.choice([-1, 1]))
    return 1 - np.minimum(warp(depth, matrix, WORKING_SIZE), 0.8)
