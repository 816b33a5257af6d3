"""YOLOv8n-seg for the YOLO-Angio method: Ultralytics' model and loss, in the shared training loop."""

import os
from collections.abc import Sequence
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")  # no analytics, no installs

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import SegmentationModel

from angionode.plugin import track
from angionode_coronary.images import WORKING_SIZE, Image, resize
from angionode_coronary.research import datasets
from angionode_coronary.research.training.export import export
from angionode_coronary.research.training.loop import Budget, as_batch, fit
from angionode_coronary.research.training.warp import view, warp
from angionode_coronary.segments.enhance import enhance
from angionode_coronary.segments.syntax import CLASSES
from angionode_coronary.segments.yolo import SIZE, yolo_input

BATCH = 8
Example = tuple[list[Image], Image]


def yolo_network() -> nn.Module:
    """Class k is ARCADE's category k + 1; the paper's 26th class, stenosis, is never taught."""
    model = SegmentationModel("yolov8n-seg.yaml", ch=1, nc=CLASSES, verbose=False)
    model.args = get_cfg(overrides={"overlap_mask": False, "cls": 1.0})  # type: ignore[assignment]
    return model


def export_yolo(model: nn.Module, path: Path) -> None:
    head = model.get_submodule("model.22")
    head.export, head.format = True, "onnx"  # type: ignore[assignment]
    export(model, torch.zeros(1, 1, SIZE, SIZE), ["detections", "prototypes"], path)


def _examples(samples: Sequence[datasets.PolygonSample], enhancements: Sequence[str]) -> list[Example]:
    examples = []
    for sample in track(samples, "Enhancing"):
        pictures = enhance(datasets.read_working(sample.image))
        examples.append(([yolo_input(pictures[name]).astype(np.float16) for name in enhancements], sample.truth()))
    return examples


def _batch(examples: Sequence[Example], size: int, rng: np.random.Generator) -> dict[str, Tensor]:
    """A random enhancement and view of each example, as Ultralytics' loss takes them."""
    images, rows, masks = [], [], []
    for index, (pictures, labels) in enumerate(examples):
        centre = WORKING_SIZE * rng.uniform(0.44, 0.56, 2)
        matrix = view(tuple(centre), WORKING_SIZE, rng.uniform(-10, 10), rng.uniform(0.85, 1.15))
        picture = resize(pictures[rng.integers(len(pictures))].astype(np.float32), labels.shape)
        images.append(resize(warp(picture, matrix, WORKING_SIZE), (size, size)) * np.float32(rng.uniform(0.8, 1.25)))
        labels = warp(labels, matrix, WORKING_SIZE, cv2.INTER_NEAREST)
        for label in np.flatnonzero(np.bincount(labels.ravel())[1:] > 50) + 1:
            mask = (labels == label).astype(np.uint8)
            x, y, width, height = cv2.boundingRect(mask)
            rows.append([index, label - 1, *np.divide([x + width / 2, y + height / 2, width, height], WORKING_SIZE)])
            masks.append(resize(mask * 255, (size // 4, size // 4)) / np.float32(255))
    table = as_batch(np.array(rows, np.float32))
    return {
        "img": as_batch(np.stack(images)[:, None]),
        "batch_idx": table[:, 0],
        "cls": table[:, 1:2],
        "bboxes": table[:, 2:],
        "masks": as_batch(np.stack(masks)),
    }


def train_yolo(model: nn.Module, root: Path, budget: Budget, enhancements: Sequence[str]) -> nn.Module:
    """Fit one model, showing it a random one of these enhancements for each sample."""
    rng = np.random.default_rng()
    examples = _examples(datasets.arcade(root, "syntax", "train"), enhancements)
    check = _batch(_examples(datasets.arcade(root, "syntax", "val")[::6], enhancements), SIZE, np.random.default_rng(0))

    def loss(model: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        return torch.sum(model(batch)[0]) / len(batch["img"])

    def batch_loss(model: nn.Module, spent: float) -> Tensor:
        chosen = [examples[i] for i in rng.integers(len(examples), size=BATCH)]
        return loss(model, _batch(chosen, 224 if spent < 0.7 else SIZE, rng))

    return fit(model, batch_loss, lambda model: -float(loss(model, check)), budget)
