"""YOLO-Angio's detector: YOLOv8n-seg on each enhancement, and the candidates fused."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from angionode.plugin import Network
from angionode_coronary.arteries import Artery
from angionode_coronary.images import Image, resize
from angionode_coronary.models import Models
from angionode_coronary.segments.enhance import ENHANCEMENTS, enhance
from angionode_coronary.segments.graph import ARTERY_OF_LABEL
from angionode_coronary.segments.scores import SHAPE, SegmentScores
from angionode_coronary.segments.syntax import BY_ID, CLASSES, SEGMENTS

SIZE = 320
CONFIDENCE, OVERLAP, MOST = 0.1, 0.7, 40
RARE = ("10", "10a", "12b", "14a", "15", "16a", "16b", "16c")
"""The paper's rare classes, less 16: it has 232 training examples, and the paper's own limit is 25."""
EROSION_PER_CATHETER = 1 / 8
AGREEMENT = 0.4


@dataclass(frozen=True, eq=False)
class Candidate:
    label: int
    confidence: float
    mask: Image


def yolo_input(picture: Image) -> Image:
    """Standardised, since the enhancements differ tenfold in contrast and one model reads them all."""
    small = resize(picture.astype(np.float32), (SIZE, SIZE))
    return (small - small.mean()) / (small.std() + 1e-6)


def decode(
    detections: Image, prototypes: Image, shape: tuple[int, int], confidence: float = CONFIDENCE
) -> list[Candidate]:
    """One picture's raw outputs as masks of this shape, as Ultralytics' own NMS and `process_mask` make them."""
    boxes, scores, coefficients = np.split(detections.T, [4, len(detections) - len(prototypes)], axis=1)
    classes, best = scores.argmax(1), scores.max(1)
    likely = np.flatnonzero(best > confidence)
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])[likely]
    kept = cv2.dnn.NMSBoxesBatched(corners.tolist(), best[likely].tolist(), classes[likely].tolist(), 0, OVERLAP)
    candidates = []
    for index in np.array(kept, int)[:MOST]:
        corner, extent = corners[index].reshape(2, 2) * np.divide(shape[::-1], SIZE)
        (left, top), (right, bottom) = np.ceil([corner, corner + extent]).clip(0).astype(int)
        logits = resize(np.tensordot(coefficients[likely[index]], prototypes, 1), shape)
        mask = np.zeros(shape, bool)
        mask[top:bottom, left:right] = logits[top:bottom, left:right] > 0
        candidates.append(Candidate(int(classes[likely[index]]) + 1, float(best[likely[index]]), mask))
    return candidates


def eroded(support: Image, radius: float) -> Image:
    """Take a rim of this many pixels off a blurred-edge map, in fractions of a pixel too."""
    for step in range(int(np.ceil(radius))):
        inner = cv2.erode(support, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        support = support + np.float32(min(radius - step, 1)) * (inner - support)
    return support


def fuse_candidates(views: Sequence[Sequence[Candidate]], catheter_width: float) -> SegmentScores:
    """Each view votes for a class with its most confident candidate. A pixel needs enough of that class's votes."""
    support: dict[int, Image] = {}
    presence = np.zeros(CLASSES)
    rare = {BY_ID[name].label for name in RARE}
    for candidates in views:
        best = {each.label: each for each in sorted(candidates, key=lambda each: each.confidence)}
        for label, each in best.items():
            if label < CLASSES and label not in rare:
                support.setdefault(label, np.zeros(SHAPE, np.float32))[each.mask] += each.confidence / len(views)
                presence[label] += each.confidence / len(views)
    for label, votes in support.items():
        votes[:] = eroded(votes, EROSION_PER_CATHETER * catheter_width)
        votes[votes < AGREEMENT * presence[label]] = 0
    points = np.flatnonzero(sum(support.values(), np.zeros(SHAPE, np.float32)))
    scores = np.zeros((len(points), CLASSES), np.float32)
    scores[:, 0] = 1e-4
    for label, votes in support.items():
        scores[:, label] = votes.flat[points]
    left = [segment.label for segment in SEGMENTS if segment.artery == "left"]
    weights = scores.sum(0) * presence
    scores /= scores.sum(1, keepdims=True)
    arteries = scores @ (ARTERY_OF_LABEL[:, None] == np.array(Artery)).astype(np.float32)
    return SegmentScores(
        points, scores, arteries, presence, float((weights[left].sum() + 1e-9) / (weights.sum() + 2e-9))
    )


class YoloAngio:
    """Uses yolo-NAME.onnx for an enhancement where the user's folder has it, and yolo.onnx for the rest."""

    def __init__(self, models: Models, views: Sequence[str] = ENHANCEMENTS) -> None:
        files = {view: f"yolo-{view}" if models.is_own(f"yolo-{view}") else "yolo" for view in views}
        networks = {file: Network(models.path(file), half=True) for file in sorted(set(files.values()))}
        self._networks = {view: networks[file] for view, file in files.items()}

    def detect(self, view: str, picture: Image) -> list[Candidate]:
        detections, prototypes = self._networks[view](yolo_input(picture)[None, None])
        return decode(detections[0], prototypes[0], SHAPE)

    def __call__(self, image: Image, catheter_width: float) -> SegmentScores:
        pictures = enhance(image)
        return fuse_candidates([self.detect(view, pictures[view]) for view in self._networks], catheter_width)
