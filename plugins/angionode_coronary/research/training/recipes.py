"""How each shipped model is made. By default, training goes on from the current weights."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from angionode.plugin import Network, track
from angionode_coronary.analysis import Analyser
from angionode_coronary.images import local_contrast
from angionode_coronary.models import Models, write_manifest
from angionode_coronary.options import Options
from angionode_coronary.research import datasets
from angionode_coronary.research.training import ablation, certainty, trees
from angionode_coronary.research.training.anatomy import train_anatomy
from angionode_coronary.research.training.anatomy_data import Examples, favouring_branches
from angionode_coronary.research.training.anatomy_network import CONVOLUTIONS, AnatomyNetwork
from angionode_coronary.research.training.crop_data import Pools, Teacher, with_measurements, with_suspicions
from angionode_coronary.research.training.detector import train_detector
from angionode_coronary.research.training.detector_network import DetectorNetwork, export_detector
from angionode_coronary.research.training.export import export, load_weights
from angionode_coronary.research.training.lesion_network import LesionNetwork, export_lesions
from angionode_coronary.research.training.lesions import read_boxed_vessels, read_vessels, train_lesions
from angionode_coronary.research.training.loop import Budget
from angionode_coronary.research.training.quantise import quantise
from angionode_coronary.research.training.vessel_networks import ARCHITECTURES, export_vessel_network
from angionode_coronary.research.training.vessels import generalised_dice_loss, train_vessels
from angionode_coronary.research.training.yolo import export_yolo, train_yolo, yolo_network
from angionode_coronary.segments import anatomy
from angionode_coronary.segments.enhance import ENHANCEMENTS, ORIGINAL
from angionode_coronary.vessels.features import NAMES
from angionode_coronary.vessels.network import VesselNetwork

log = logging.getLogger(__name__)

PAPER_EPOCHS, PAPER_PATIENCE = 100, 15
T = TypeVar("T")


def _a_few_of_each(pools: Sequence[tuple[Sequence[T], float]]) -> Iterator[T]:
    """Up to six examples of each pool, from which an int8 form takes its ranges."""
    return (example for pool, _ in pools for example in pool[:: len(pool) // 6 + 1])


class Trainer:
    def __init__(self, data: Path, out: Path) -> None:
        self._data, self._out, self._work = data, out, out / "work"
        self._work.mkdir(parents=True, exist_ok=True)

    def _own(self) -> Path | None:
        return self._out if any(self._out.glob("*.onnx")) else None

    def _current(self, name: str) -> Path:
        return Models(self._own()).path(name)

    def _start(self, build: Callable[[bool], nn.Module], name: str, fresh: bool) -> nn.Module:
        return build(True) if fresh else load_weights(build(False), self._current(name))

    @contextmanager
    def _making(self, name: str, variant: str = "") -> Iterator[tuple[Path, Path]]:
        """Yields the model's path and its checkpoint's. The checkpoint stays if training is cut short."""
        path, checkpoint = self._out / f"{name}.onnx", self._work / f"{variant or name}.pt"
        yield path, checkpoint
        checkpoint.unlink(missing_ok=True)
        write_manifest(self._out)
        log.info("wrote %s", path)

    def _analyser(self) -> Analyser:
        return Analyser(Options(vessels="network", models=self._own()))

    def _teacher(self) -> Teacher:
        return Teacher(self._current("detail"), self._work)

    def detail(self, minutes: float, architecture: str, fresh: bool) -> None:
        """Write detail.onnx. The paper's networks learn from the traced pictures alone, with the paper's loss."""
        pools = Pools(self._data, self._teacher())
        with self._making("detail", architecture) as (path, checkpoint):
            if architecture == "detail":
                model = self._start(ARCHITECTURES[architecture], "detail", fresh)
                mixed = pools.mixed(traced=0.72, named=0.1, diseased=0.04, boxed=0.04, simulated=0.06, empty=0.04)
                model = train_vessels(model, mixed, self._data, Budget(minutes, checkpoint, 2e-3 if fresh else 6e-4))
            else:
                budget = Budget(minutes, checkpoint, 1e-3, max(minutes / PAPER_EPOCHS, 1), PAPER_PATIENCE)
                model = ARCHITECTURES[architecture](True)
                model = train_vessels(model, pools.mixed(traced=1), self._data, budget, generalised_dice_loss)
            export_vessel_network(model, path)

    def detector(self, minutes: float, fresh: bool) -> None:
        """Write detector.onnx, and detector-int8.onnx from the same weights."""
        pools = Pools(self._data, self._teacher()).mixed(traced=0.22, named=0.25, diseased=0.3, boxed=0.2, empty=0.03)
        if not fresh:
            detector, analyser = Network(self._current("detector-int8")), self._analyser()
            for pool, _ in pools:
                for index, example in enumerate(track(pool, "Labelling with the current models")):
                    marked = example.stretches is not None or example.box is not None
                    pool[index] = with_measurements(example, analyser) if marked else with_suspicions(example, detector)
        with self._making("detector") as (path, checkpoint):
            model = self._start(DetectorNetwork, "detector", fresh)
            budget = Budget(minutes, checkpoint, 2e-3 if fresh else 1.2e-3)
            export_detector(train_detector(model, pools, self._data, budget), path)
            pictures = (example.image for example in _a_few_of_each(pools))
            quantise(path, (local_contrast(each)[None, None] for each in pictures), self._out / "detector-int8.onnx")

    def trees(self, classifier: str, undersampling: str) -> None:
        detail = self._current("detail")
        with self._making("trees"):
            pictures = trees.held_out_pictures(self._data, VesselNetwork(detail))
            trees.fit_trees(pictures, classifier, undersampling, len(NAMES)).save(self._out, detail)

    def ablation(self) -> None:
        ablation.print_ablation(self._data, VesselNetwork(self._current("detail")))

    def anatomy(self, minutes: float, fresh: bool, backbone: str, with_validation: bool) -> None:
        """Write anatomy.onnx, and anatomy-int8.onnx from the same weights.

        `with_validation` lets it learn from three quarters of ARCADE's validation pictures.
        """
        examples = Examples(self._data, self._teacher())
        seen, unseen = datasets.split_validation(datasets.arcade(self._data, "syntax", "val"))
        with self._making("anatomy") as (path, checkpoint):
            pools = [
                (favouring_branches(examples.named(datasets.arcade(self._data, "syntax", "train"))), 8),
                (examples.branches("train"), 3),
                (examples.sided(), 1),
                (examples.diseased(), 2),
                (examples.negatives(), 2),
            ]
            if with_validation:
                pools[:1] = [(pools[0][0], 4), (examples.named(seen), 4)]
            checks = examples.named(unseen if with_validation else unseen + seen[::2]) + examples.branches("val")
            seen_before = not fresh and anatomy.saw_validation(self._current("anatomy"))
            notes = {anatomy.SAW_VALIDATION: "yes"} if with_validation or seen_before else {}
            model = self._start(lambda pretrained: AnatomyNetwork(pretrained, backbone), "anatomy", fresh)
            model = train_anatomy(model, pools, checks, Budget(minutes, checkpoint, 2e-3 if fresh else 1e-3))
            export(model, torch.zeros(1, 3, anatomy.SIZE, anatomy.SIZE), anatomy.OUTPUTS, path, notes=notes)
            views = (
                anatomy.views_of(example.image, example.vessels / np.float32(255)) for example in _a_few_of_each(pools)
            )
            quantise(path, views, self._out / "anatomy-int8.onnx", CONVOLUTIONS)

    def lesions(self, minutes: float, fresh: bool) -> None:
        analyser = self._analyser()
        samples = datasets.arcade(self._data, "stenosis", "train")
        samples = [s for s, held_out in zip(samples, datasets.held_out_of_arcade(samples), strict=True) if not held_out]
        checks = read_vessels(datasets.arcade(self._data, "stenosis", "val")[::2], analyser)
        pictures = read_vessels(samples, analyser) + read_vessels(samples[::2], analyser, spoil=True)
        pictures += read_boxed_vessels(
            [run for run in datasets.danilov(self._data, "train") if not run.held_out], analyser
        )
        with self._making("lesions") as (path, checkpoint):
            model = self._start(lambda pretrained: LesionNetwork(), "lesions", fresh)
            budget = Budget(minutes, checkpoint, 3e-3 if fresh else 2e-3)
            export_lesions(train_lesions(model, pictures, checks, budget), path)

    def certainty(self) -> None:
        """Write the lesion trees, fitted on what the current networks make of the held-out patients."""
        analyser = self._analyser()
        sources = (certainty.marked_rows, certainty.boxed_rows, certainty.drawn_rows)
        with self._making("certainty"):
            rows = [row for source in sources for row in source(self._data, analyser)]
            certainty.save_certainty(certainty.fit_certainty(rows), self._out)

    def yolo(self, minutes: float, separate: bool, fresh: bool) -> None:
        plans = {f"yolo-{name}": [name] for name in ENHANCEMENTS} if separate else {"yolo": [ORIGINAL, *ENHANCEMENTS]}
        for name, views in plans.items():
            with self._making(name) as (path, checkpoint):
                model = self._start(lambda pretrained: yolo_network(), "yolo", fresh)
                export_yolo(train_yolo(model, self._data, Budget(minutes, checkpoint, 4e-3), views), path)
