"""Scores of the SYNTAX names on ARCADE."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from angionode.plugin import track
from angionode_coronary.research import datasets
from angionode_coronary.research.evaluation.bench import Bench, as_run, mask_of
from angionode_coronary.research.evaluation.tables import print_table, share
from angionode_coronary.research.scores import class_dice, segment_f1, strict_segment_f1
from angionode_coronary.segments import anatomy, yolo
from angionode_coronary.segments.enhance import ENHANCEMENTS, ORIGINAL, enhance
from angionode_coronary.segments.evidence import YOLO_SHARE, fuse, without_logic
from angionode_coronary.segments.logic import apply_logic
from angionode_coronary.segments.syntax import BY_LABEL, SEGMENTS

T = TypeVar("T")


def segments(bench: Bench) -> None:
    scores, sides, skipped = [], [], []
    by_class: dict[int, list[float]] = defaultdict(list)
    counts: Counter[int] = Counter()
    for sample in track(datasets.arcade(bench.root, "syntax", "val"), "Segments"):
        truth, reading = sample.truth(), bench.read(datasets.read_grey(sample.image))
        found, vessels = (mask_of(reading, name, truth.shape) for name in ("segments", "vessels"))
        lesions = len(reading.lesions) if reading else 0
        scores.append(
            (segment_f1(found, truth), strict_segment_f1(found, truth), np.mean(vessels[truth > 0] > 0), lesions)
        )
        artery = Counter(BY_LABEL[label].artery for label, _ in sample.polygons).most_common(1)[0][0]
        sides.append(reading is not None and reading.naming.artery == artery)
        skipped.append(reading is None)
        counts.update({label for label, _ in sample.polygons})
        for label, score in class_dice(found, truth).items():
            by_class[label].append(score)
    names = ("Segment F1", "Strict segment F1", "Labelled pixels inside the vessel mask", "Lesions per picture")
    rows = [
        *zip(names, np.array(scores).mean(0), strict=True),
        ("Side correct", share(sides)),
        ("Skipped", share(skipped)),
    ]
    print_table("Segments on ARCADE validation", ("Score", "Value"), rows)
    per_class = [
        (s.id, s.name, counts[s.label], np.mean(by_class[s.label]) if by_class[s.label] else "-") for s in SEGMENTS
    ]
    print_table("Per class, where it is in the truth or predicted", ("Segment", "Name", "Pictures", "F1"), per_class)


def _timed(work: Callable[..., T], *arguments: object) -> tuple[T, float]:
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def detectors(bench: Bench) -> None:
    """The paper's Table 1, and the dense network beside it. Times leave out the detail network, which all share."""
    detector = yolo.YoloAngio(bench.models, (ORIGINAL, *ENHANCEMENTS))
    network = anatomy.AnatomyNetwork(bench.models.path("anatomy"))
    rows: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    for sample in track(datasets.arcade(bench.root, "syntax", "val"), "Detectors"):
        look, truth = bench.analyser.look(as_run([datasets.read_grey(sample.image)]), 0), sample.truth()
        pictures, for_enhancing = _timed(enhance, look.frame.image)
        views = {name: _timed(detector.detect, name, picture) for name, picture in pictures.items()}
        trials = []
        for name, (candidates, seconds) in views.items():
            evidence, for_fusing = _timed(yolo.fuse_candidates, [candidates], look.catheter)
            seconds += for_fusing + for_enhancing * (name != ORIGINAL)
            trials.append((f"YOLO, {name}", without_logic, evidence, yolo.RULES, seconds))
        ensemble, for_yolo = _timed(yolo.fuse_candidates, [views[name][0] for name in ENHANCEMENTS], look.catheter)
        for_yolo += for_enhancing + sum(views[name][1] for name in ENHANCEMENTS)
        lumen = anatomy.lumen(look.detail, look.frame.field)
        dense, for_dense = _timed(
            lambda x, y, z: network(x, y).evidence(z), look.frame.image, look.detail.probability, lumen
        )
        trials += [
            ("YOLO ensemble", without_logic, ensemble, yolo.RULES, for_yolo),
            ("YOLO ensemble with logic", apply_logic, ensemble, yolo.RULES, for_yolo),
            ("Anatomy network", without_logic, dense, anatomy.RULES, for_dense),
            ("Anatomy network with logic", apply_logic, dense, anatomy.RULES, for_dense),
            (
                "Both fused, with logic",
                apply_logic,
                fuse(dense, ensemble, YOLO_SHARE),
                anatomy.RULES,
                for_dense + for_yolo,
            ),
        ]
        for name, decide, evidence, rules, seconds in trials:
            naming, for_deciding = _timed(decide, evidence, rules)
            found = look.frame.labels_to_source(naming.labels)
            rows[name].append((segment_f1(found, truth), strict_segment_f1(found, truth), seconds + for_deciding))
    table = [(name, *np.mean(row, axis=0)[:2], round(1000 * np.median(row, axis=0)[2])) for name, row in rows.items()]
    print_table("Detectors on ARCADE validation, without the gate", ("Detector", "F1", "Strict F1", "ms"), table)
