"""Fitting the ensemble's trees on the patients that were kept from the vessel network."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from angionode.plugin import Network, track
from angionode_coronary.models import checksum
from angionode_coronary.research import datasets
from angionode_coronary.research.degrade import degrade
from angionode_coronary.research.training.classifiers import CLASSIFIERS, Layers
from angionode_coronary.research.training.tree_compiler import FORMS, Form, compile_forests
from angionode_coronary.research.training.undersampling import Pixels, undersample
from angionode_coronary.vessels.ensemble import Trees, unsure_pixels
from angionode_coronary.vessels.features import Features
from angionode_coronary.vessels.network import VesselNetwork
from angionode_coronary.vessels.preprocess import CATHETER_PIXELS
from angionode_coronary.working import working_frame

PIXELS_PER_PICTURE = 3000


@dataclass(frozen=True)
class Picture:
    """A sample of the unsure pixels; and at the sample's rate, the counts that Dice needs of all the others."""

    patient: int
    pixels: Pixels
    sure_hits: float
    sure_total: float


def held_out_pictures(root: Path, network: VesselNetwork, everywhere: bool = False) -> list[Picture]:
    """Each picture once as it is and once degraded. `everywhere` samples the whole field, for filters alone."""
    rng, pictures = np.random.default_rng(0), []
    for sample in track([s for s in datasets.ica_nj(root, "train") if s.held_out], "Computing features"):
        frame, truth = working_frame(datasets.read_grey(sample.image)), sample.truth()
        for image in (frame.image, degrade(frame.image, rng)):
            detail = network(image)
            features = Features(image, frame.field, detail, CATHETER_PIXELS)
            asked = frame.field if everywhere else unsure_pixels(detail, frame.field)
            points = rng.permutation(np.flatnonzero(asked))[:PIXELS_PER_PICTURE]
            pixels = Pixels(points, features.at(points), truth.flat[points], features.bright().flat[points])
            sure, rate = (detail.logits > 0) & ~asked, len(points) / max(asked.sum(), 1)
            hits, total = np.sum(sure & truth), np.sum(sure) + np.sum(truth & ~asked)
            pictures.append(Picture(sample.patient, pixels, rate * hits, rate * total))
    return pictures


@dataclass(frozen=True)
class FittedTrees:
    layers: Layers
    width: int
    threshold: float = 0.5

    def compiled(self, form: Form) -> onnx.ModelProto:
        return compile_forests(self.layers, self.width, form, self.threshold)

    def loaded(self) -> Trees:
        return Trees(Network(self.compiled("operator").SerializeToString()))

    def save(self, folder: Path, detail: Path) -> None:
        for suffix, form in FORMS.items():
            model = self.compiled(form)
            onnx.helper.set_model_props(model, {"detail": checksum(detail)})
            onnx.save(model, folder / f"trees{suffix}.onnx")


def fit_trees(pictures: Sequence[Picture], classifier: str, undersampling: str, width: int) -> FittedTrees:
    """Fit on the first `width` features. Under-sampling shifts the odds, so the threshold is then set by Dice."""
    sampled = [undersample(picture.pixels, undersampling) for picture in track(pictures, "Under-sampling")]
    features, labels = (np.concatenate(part) for part in zip(*sampled, strict=True))
    patients = np.repeat([picture.patient for picture in pictures], [len(part) for part, _ in sampled])
    layers = CLASSIFIERS[classifier](features[:, :width], labels, patients)
    trees = FittedTrees(layers, width).loaded()
    outputs = [trees(picture.pixels.features[:, :width]) * ~picture.pixels.bright for picture in pictures]

    def mean_dice(threshold: float) -> float:
        scores = []
        for picture, output in zip(pictures, outputs, strict=True):
            found, truth = output > threshold, picture.pixels.labels
            total = picture.sure_total + found.sum() + truth.sum()
            scores.append(2 * (picture.sure_hits + np.sum(found & truth)) / total)
        return float(np.mean(scores))

    return FittedTrees(layers, width, float(max(np.arange(0.2, 0.96, 0.02), key=mean_dice)))
