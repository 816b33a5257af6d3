"""How each shipped model is made. By default, training goes on from the current weights."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import nn

from angionode_coronary.analysis import Analyser
from angionode_coronary.models import Models, write_manifest
from angionode_coronary.options import Options
from angionode_coronary.research.training import ablation, trees
from angionode_coronary.research.training.anatomy import train_anatomy
from angionode_coronary.research.training.anatomy_data import Examples, favouring_branches, pseudo_labelled
from angionode_coronary.research.training.anatomy_network import OUTPUTS, AnatomyNetwork
from angionode_coronary.research.training.detail import arcade_examples, generalised_dice_loss, train_detail
from angionode_coronary.research.training.detail_networks import ARCHITECTURES, export_detail
from angionode_coronary.research.training.export import export, load_weights
from angionode_coronary.research.training.lesion_network import LesionNetwork, export_lesions
from angionode_coronary.research.training.lesions import read_vessels, train_lesions
from angionode_coronary.research.training.loop import Budget
from angionode_coronary.research.training.yolo import export_yolo, train_yolo, yolo_network
from angionode_coronary.segments import anatomy
from angionode_coronary.segments.enhance import ENHANCEMENTS, ORIGINAL
from angionode_coronary.vessels.features import NAMES
from angionode_coronary.vessels.network import DetailNetwork

log = logging.getLogger(__name__)

PAPER_EPOCHS, PAPER_PATIENCE = 100, 15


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

    def detail(self, minutes: float, architecture: str, fresh: bool) -> None:
        with self._making("detail", architecture) as (path, checkpoint):
            if architecture == "detail":
                model = self._start(ARCHITECTURES[architecture], "detail", fresh)
                use_arcade = not fresh and (self._data / "arcade").exists()
                extra = arcade_examples(self._data, DetailNetwork(self._current("detail"))) if use_arcade else []
                model = train_detail(model, self._data, Budget(minutes, checkpoint), extra)
            else:
                budget = Budget(minutes, checkpoint, 1e-3, max(minutes / PAPER_EPOCHS, 1), PAPER_PATIENCE)
                model = train_detail(ARCHITECTURES[architecture](True), self._data, budget, loss=generalised_dice_loss)
            export_detail(model, path)

    def trees(self, classifier: str, undersampling: str) -> None:
        detail = self._current("detail")
        with self._making("trees"):
            pictures = trees.held_out_pictures(self._data, DetailNetwork(detail))
            trees.fit_trees(pictures, classifier, undersampling, len(NAMES)).save(self._out, detail)

    def ablation(self) -> None:
        ablation.print_ablation(self._data, DetailNetwork(self._current("detail")))

    def anatomy(self, minutes: float, fresh: bool) -> None:
        examples = Examples(self._data, self._current("detail"), self._work)
        with self._making("anatomy") as (path, checkpoint):
            lesions = examples.with_lesions("train")
            if not fresh:
                lesions = pseudo_labelled(lesions, anatomy.AnatomyNetwork(self._current("anatomy"), anatomy.VIEWS[:1]))
            pools = [
                (favouring_branches(examples.named("train")), 10),
                (lesions, 3),
                (examples.other_hospitals(), 2),
                (examples.negatives(), 1),
            ]
            model = self._start(AnatomyNetwork, "anatomy", fresh)
            budget = Budget(minutes, checkpoint, 2e-3 if fresh else 1.5e-3)
            model = train_anatomy(model, pools, examples.named("val")[::2], budget)
            export(model, torch.zeros(1, 3, anatomy.SIZE, anatomy.SIZE), OUTPUTS, path)

    def lesions(self, minutes: float, fresh: bool) -> None:
        analyser = Analyser(Options(vessels="network", models=self._own()))
        checks = read_vessels(self._data, "val", analyser)
        pictures = [each for spoil in (False, True) for each in read_vessels(self._data, "train", analyser, spoil)]
        with self._making("lesions") as (path, checkpoint):
            model = self._start(lambda pretrained: LesionNetwork(), "lesions", fresh)
            budget = Budget(minutes, checkpoint, 3e-3 if fresh else 2e-3)
            export_lesions(train_lesions(model, pictures, checks, budget), path)

    def yolo(self, minutes: float, separate: bool, fresh: bool) -> None:
        plans = {f"yolo-{name}": [name] for name in ENHANCEMENTS} if separate else {"yolo": [ORIGINAL, *ENHANCEMENTS]}
        for name, views in plans.items():
            with self._making(name) as (path, checkpoint):
                model = self._start(lambda pretrained: yolo_network(), "yolo", fresh)
                export_yolo(train_yolo(model, self._data, Budget(minutes, checkpoint, 4e-3), views), path)
