"""The pictures of the vessel network and the lesion detector. Each data set answers only some of its questions."""

import hashlib
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from angionode.plugin import Network, track
from angionode_coronary.analysis import Analyser
from angionode_coronary.images import Image, Mask, Plane, Points, local_contrast
from angionode_coronary.lesions.detector import Head, detect_both_ways
from angionode_coronary.models import checksum
from angionode_coronary.research import datasets
from angionode_coronary.research.evaluation import tubes
from angionode_coronary.research.evaluation.context import assessed
from angionode_coronary.research.ostia import labelled_ostium
from angionode_coronary.tree.rooted import Tree, root_tree
from angionode_coronary.vessels.mask import without_small_pieces
from angionode_coronary.vessels.network import VesselNetwork

SIMULATED = 60
FIT_GAIN = 1.2
"""Narrowings drawn into real arteries are this much tighter than their fitted profiles read, at any percent."""
UNDECIDED = {Head.TIGHT: 0.33, Head.STRETCH: 0.5}
"""The height of a peak in each of the detector's maps at which a lesion is as likely as not."""


class Teacher:
    """A vessel network's probabilities from 0 to 255, kept in the folder `work` between trainings."""

    def __init__(self, model: Path, work: Path) -> None:
        self._network = VesselNetwork(model)
        self._cache = work / f"vessels-{checksum(model)[:12]}"
        self._cache.mkdir(parents=True, exist_ok=True)

    def __call__(self, picture: Path | Image) -> tuple[Image, Image]:
        """The picture at the working size, and its probabilities."""
        image = datasets.read_working(picture) if isinstance(picture, Path) else picture.clip(0, 255).astype(np.uint8)
        path = self._cache / f"{hashlib.sha256(image.tobytes()).hexdigest()[:24]}.png"
        if not path.exists():
            part = path.with_stem(f"part-{os.getpid()}")  # another training may share the folder
            cv2.imwrite(str(part), np.rint(255 * self._network(image).probability).astype(np.uint8))
            part.replace(path)
        return image, datasets.read_grey(path)


@dataclass(frozen=True, eq=False)
class Example:
    """A working picture and what is known of it.

    Attributes:
        vessels: The vessel probability, 0-255.
        weight: How far each pixel of `vessels` can be trusted, 0-255.
        stretches: The diseased stretches, if all of them are marked.
        box: One lesion as left, top, width and height. There may be others.
        ostium: Its (x, y).
        measured: The (x, y) and the percent of each real narrowing whose profile could be fitted.
        suspected: Where nobody marked lesions, three maps by the current detector: tight points, diseased stretches,
            and the catheter's tip, which looks like an ostial lesion and seldom is one.
    """

    image: Image
    vessels: Image
    weight: Image
    stretches: Mask | None = None
    box: tuple[int, ...] | None = None
    ostium: Points | None = None
    measured: tuple[tuple[Points, float], ...] = ()
    suspected: Plane | None = None

    @cached_property
    def tree(self) -> Tree:
        return root_tree(without_small_pieces(self.vessels > 127), self.ostium)

    @cached_property
    def dips(self) -> Points:
        """Points at which the mask narrows, or a wide vessel ends: there may be a lesion that nobody marked."""
        places = [v.points[(v.radii < 0.68 * v.calibre) & (v.calibre > 2.6)][::4] for v in self.tree.vessels]
        places += [v.points[-1:] for v in self.tree.vessels if v.radii[-14:].max() > 3]
        return np.vstack([np.zeros((0, 2)), *places])


def _traced(image: Path, mask: Image) -> Example:
    return Example(datasets.read_working(image), (mask > 0) * np.uint8(255), np.full(mask.shape, 255, np.uint8))


def _grown(mask: Mask, size: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((size, size), np.uint8)) > 0


def _taught(image: Image, probability: Image, labelled: Mask | None = None) -> Example:
    """Labelled arteries are vessel. Elsewhere only what the teacher is sure of counts, and less."""
    labelled = np.zeros(image.shape, bool) if labelled is None else labelled
    whole = without_small_pieces((probability > 127) | labelled, 500)
    core = ~_grown(~labelled, 5)
    target = np.where(core, 255, probability * _grown(whole, 5)).astype(np.uint8)
    # The teacher takes some smooth arteries for catheters, so nothing as dark as a vessel is taught as background.
    dark = cv2.morphologyEx(cv2.blur(local_contrast(image), (3, 3)), cv2.MORPH_BLACKHAT, np.ones((19, 19))) > 1.3
    sure = (probability > 215) & whole | (probability < 20) & ~labelled & ~dark
    edge = _grown(whole & (probability > 215), 5) & ~labelled
    weight = np.select([core, sure, edge], [255, 100, 50], 0).astype(np.uint8)
    return Example(image, target, weight)


def with_suspicions(example: Example, detector: Network) -> Example:
    """An example in which nobody marked lesions, with those that `detector` sees in it.

    Most patients have lesions, so teaching "none here" would teach the detector to doubt real ones. High peaks are
    raised and low ones lowered. Learning to repeat that on a degraded picture makes its answers steadier.
    """
    if not example.vessels.any():
        return example
    maps, decided = detect_both_ways(detector, local_contrast(example.image)), []
    for head, undecided in UNDECIDED.items():
        peak = cv2.dilate(maps[head], np.ones((7, 7), np.uint8))
        decided.append(maps[head] * peak**3 / (peak**4 + undecided**3 * (1 - peak)))
    tip = _grown(maps[Head.OSTIUM] > max(0.6 * maps[Head.OSTIUM].max(), 0.15), 9)
    tight, stretch = decided[0] * _grown(maps[Head.STRETCH] > 0.3, 5), decided[1]
    return replace(example, suspected=np.array([tight * ~tip, stretch * ~tip, tip], np.float32))


def with_measurements(example: Example, analyser: Analyser) -> Example:
    """The example with the percents that the fitted profiles give its narrowings.

    No data set has percents. One fit is noisy, but from thousands the detector learns how tight a real lumen is.
    """
    measured = []
    for each in assessed(analyser, [example.image])[1]:
        percent, features = FIT_GAIN * each.measurement.fitted_percent, each.features
        # A plain tight point with no dip in the profile means that the fit, or its reference, has failed.
        if percent >= 50 * features["tight"] and features["clear"] > 0.5 and each.certainty > 0.15:
            measured.append((each.candidate.point, min(percent, 95)))
    return replace(example, measured=tuple(measured))


class Pools:
    """The training pictures by source, without those that are held out for the tree models."""

    def __init__(self, root: Path, teacher: Teacher) -> None:
        self._root, self._teacher = root, teacher

    def mixed(self, **shares: float) -> list[tuple[list[Example], float]]:
        """The pools that these methods give, each with its share of the crops."""
        return [(getattr(self, name)(), share) for name, share in shares.items()]

    def traced(self) -> list[Example]:
        """ICA-NJ and XCAD, whose whole trees were traced by their makers."""
        named = {sample.image.stem: sample for sample in datasets.branches(self._root, "train")}
        examples = [_traced(s.image, s.truth()) for s in datasets.xcad(self._root, "train")] * 2
        for sample in (s for s in datasets.ica_nj(self._root, "train") if not s.held_out):
            names = named.get(sample.image.stem)
            ostium = labelled_ostium(names.truth(), (1,)) if names else None
            examples.append(replace(_traced(sample.image, sample.truth()), ostium=ostium))
        return examples

    def named(self) -> list[Example]:
        """ARCADE's segment pictures, which show where the ostium is."""
        examples = []
        for sample in track(datasets.arcade(self._root, "syntax", "train"), "Reading segments"):
            labels = sample.truth()
            examples.append(
                replace(_taught(*self._teacher(sample.image), labels > 0), ostium=labelled_ostium(labels, (1, 5)))
            )
        return examples

    def diseased(self) -> list[Example]:
        """ARCADE's stenosis pictures."""
        samples, examples = datasets.arcade(self._root, "stenosis", "train"), []
        for sample, held_out in zip(
            track(samples, "Reading lesions"), datasets.held_out_of_arcade(samples), strict=True
        ):
            if not held_out:
                stretches = sample.truth() > 0
                example = _taught(*self._teacher(sample.image), stretches)
                # The polygons are wider than a tight lumen, so the teacher's edges count inside them.
                example.weight[stretches & (self._teacher(example.image)[1] < 127)] = 0
                examples.append(replace(example, stretches=stretches))
        return examples

    def boxed(self) -> list[Example]:
        """Danilov's frames."""
        examples = []
        for run in track([run for run in datasets.danilov(self._root, "train") if not run.held_out], "Reading boxes"):
            for path, (left, top, width, height) in zip(run.frames, run.boxes, strict=True):
                example = _taught(*self._teacher(path))
                box = np.s_[top : top + height, left : left + width]
                example.weight[box] *= example.vessels[box] > 127  # the teacher's mask breaks at a tight lumen
                examples.append(replace(example, box=(left, top, width, height)))
        return examples

    def simulated(self) -> list[Example]:
        """Perfectly smooth trees over empty chests, so that smoothness alone does not make a vessel a catheter."""
        rng, examples, chests = np.random.default_rng(1), [], self._empty_frames()
        for index in rng.integers(len(chests), size=min(2 * len(chests), SIMULATED)):
            *joined, crossing = tubes.healthy_tree(rng)
            chest = cv2.GaussianBlur(datasets.read_working(chests[index]), (0, 0), rng.choice([0.1, 8]))
            mask = tubes.lumen([*joined, crossing]) * np.uint8(255)
            examples.append(Example(tubes.radiograph(chest, joined, [crossing], rng), mask, np.full_like(mask, 255)))
        return examples

    def _empty_frames(self) -> list[Path]:
        cines = [c for c in datasets.cines(self._root) if c.patient not in datasets.HELD_OUT_CINE_PATIENTS]
        return [frame for cine in cines for frame in cine.frames[: cine.last_empty]]

    def empty(self) -> list[Example]:
        """Catheters, clips, wires and bones with no contrast."""
        others = [p for p in datasets.not_coronary(self._root) if p.source not in datasets.HELD_OUT_SOURCES]
        paths = self._empty_frames() + [p.image for p in others if not p.is_angiogram]
        return [_traced(path, np.zeros_like(datasets.read_working(path))) for path in paths]
