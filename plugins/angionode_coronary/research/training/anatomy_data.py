"""The anatomy network's examples. Each data set answers only some of its questions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from angionode.plugin import track
from angionode_coronary.images import WORKING_SIZE, Image
from angionode_coronary.models import checksum
from angionode_coronary.research import datasets
from angionode_coronary.research.degrade import degrade
from angionode_coronary.research.training.drawn_negatives import chamber, intervention
from angionode_coronary.research.training.warp import view, warp
from angionode_coronary.segments import anatomy
from angionode_coronary.segments.logic import apply_logic
from angionode_coronary.segments.syntax import BY_ID, BY_LABEL, MAIN
from angionode_coronary.vessels.network import DetailNetwork

COMPOSITES, DRAWN = 200, 90


@dataclass(frozen=True)
class Example:
    """A picture, the detail network's vessel probability (0-255), and its labels; None where unknown."""

    image: Image
    vessels: Image
    filled: bool = True
    artery: str | None = None
    names: Image | None = None
    lesions: Image | None = None
    tree: Image | None = None


class Examples:
    """Reads the data sets, keeping the detail network's output in `work` between trainings."""

    def __init__(self, root: Path, detail: Path, work: Path) -> None:
        self._root = root
        self._network = DetailNetwork(detail)
        self._cache = work / f"vessels-{checksum(detail)[:12]}"
        self._cache.mkdir(parents=True, exist_ok=True)

    def _look(self, picture: Path | Image) -> tuple[Image, Image]:
        image = datasets.read_working(picture) if isinstance(picture, Path) else picture.clip(0, 255).astype(np.uint8)
        path = self._cache / f"{hashlib.sha256(image.tobytes()).hexdigest()[:24]}.png"
        if not path.exists():
            cv2.imwrite(str(path), np.rint(255 * self._network(image).probability).astype(np.uint8))
        return image, datasets.read_grey(path)

    def named(self, split: str) -> list[Example]:
        return [
            Example(*self._look(s.image), artery=BY_LABEL[s.polygons[0][0]].artery, names=s.truth())
            for s in track(datasets.arcade(self._root, "syntax", split), "Reading segments")
            if s.polygons
        ]

    def with_lesions(self, split: str) -> list[Example]:
        samples = datasets.arcade(self._root, "stenosis", split)
        return [Example(*self._look(s.image), lesions=s.truth()) for s in track(samples, "Reading lesions")]

    def _cines(self) -> list[datasets.Cine]:
        return [c for c in datasets.cines(self._root) if c.patient not in datasets.HELD_OUT_CINE_PATIENTS]

    def other_hospitals(self) -> list[Example]:
        """Filled arteries from elsewhere, so that neither the gate nor the side head learns ARCADE's look."""
        frames = [(f, c.artery) for c in self._cines() for f in c.frames[c.first_filled - 1 : c.last_filled : 3]]
        trees = [s for s in datasets.ica_nj(self._root, "train") if not s.held_out]
        return [Example(*self._look(path), artery=artery) for path, artery in track(frames, "Reading cines")] + [
            Example(*self._look(s.image), artery=s.artery, tree=s.truth().astype(np.uint8))
            for s in track(trees, "Reading trees")
        ]

    def negatives(self) -> list[Example]:
        """Empty frames, first puffs, other body parts; and their vessels, or drawn devices, over an empty chest."""
        rng = np.random.default_rng(0)
        cines = self._cines()
        others = [p for p in datasets.not_coronary(self._root) if p.source not in datasets.HELD_OUT_SOURCES]
        pictures: list[Path | Image] = [p.image for p in others]
        pictures += [f for c in cines for f in c.frames[: min(c.last_empty + 2, c.first_filled - 7)]]
        chests = [datasets.read_working(f) for c in cines for f in c.frames[: c.last_empty : 2]]
        chests += [_emptied(*self._look(s.image)) for s in datasets.arcade(self._root, "syntax", "train")[::16]]
        # One source has most of the pictures, all cerebral: draw by kind, not by picture.
        angiograms = [p for p in others if p.is_angiogram]
        weights = np.array([sum(q.kind == p.kind for q in angiograms) ** -0.5 for p in angiograms])
        for index in rng.choice(len(angiograms), COMPOSITES, p=weights / weights.sum()):
            shadow = _shadow(datasets.read_working(angiograms[index].image), rng)
            pictures.append(degrade(chests[rng.integers(len(chests))] * shadow, rng))
        for draw in (intervention, intervention, chamber) * (DRAWN // 3):
            pictures.append(degrade(chests[rng.integers(len(chests))] * np.exp(-draw(rng)), rng))
        examples = [Example(*self._look(picture), filled=False) for picture in track(pictures, "Reading negatives")]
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


def pseudo_labelled(examples: Sequence[Example], teacher: anatomy.AnatomyNetwork) -> list[Example]:
    """With the teacher's names, after the logic tree, wherever it is sure of the side and of most segments."""
    result = []
    for example in track(examples, "Naming unlabelled pictures"):
        evidence = teacher(example.image, example.vessels / np.float32(255)).evidence(example.vessels > 90)
        naming = apply_logic(evidence, anatomy.RULES)
        sure = abs((evidence.left or 0) - 0.5) > 0.45 and np.mean([*naming.confidence.values()] or [0]) > 0.8
        result.append(replace(example, artery=naming.artery, names=naming.labels) if sure else example)
    return result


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
