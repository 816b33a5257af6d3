"""Scores of the SYNTAX names on ARCADE."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from angionode.plugin import track
from angionode_coronary.parameters import SEGMENTS as RULES
from angionode_coronary.research import datasets
from angionode_coronary.research.evaluation.context import Context, as_run, mask_of
from angionode_coronary.research.evaluation.tables import percent_of, print_table, share
from angionode_coronary.research.scores import arteries_named, class_dice, segment_f1, strict_segment_f1
from angionode_coronary.segments import yolo
from angionode_coronary.segments.anatomy import saw_validation
from angionode_coronary.segments.enhance import ENHANCEMENTS, ORIGINAL, enhance
from angionode_coronary.segments.logic import name_tree
from angionode_coronary.segments.scores import fuse, without_logic
from angionode_coronary.segments.syntax import BY_LABEL, SEGMENTS
from angionode_coronary.tree.points import TreePoints


def _unseen(context: Context) -> Sequence[datasets.PolygonSample]:
    """ARCADE's validation pictures, without those that the anatomy network's last stage has learnt from."""
    samples = datasets.arcade(context.root, "syntax", "val")
    if saw_validation(context.models.path("anatomy")):
        samples = datasets.split_validation(samples)[1]
    return context.some(samples)


def segments(context: Context) -> None:
    """SYNTAX numbers on ARCADE, in all and by class."""
    scores, sides, skipped = [], [], []
    by_class: dict[int, list[float]] = defaultdict(list)
    counts: Counter[int] = Counter()
    for sample in track(_unseen(context), "Segments"):
        truth, result = sample.truth(), context.result(datasets.read_grey(sample.image))
        found, vessels = (mask_of(result, name, truth.shape) for name in ("segments", "vessels"))
        lesions = len(result.lesions) if result else 0
        scores.append(
            (segment_f1(found, truth), strict_segment_f1(found, truth), np.mean(vessels[truth > 0] > 0), lesions)
        )
        side = Counter(BY_LABEL[label].artery for label, _ in sample.polygons).most_common(1)[0][0]
        sides.append(result is not None and result.side == side)
        skipped.append(result is None)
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


def arteries(context: Context) -> None:
    """The LAD and the circumflex in every view."""
    scores = []
    for sample in track(context.some(datasets.branches(context.root, "val")), "Arteries"):
        truth = sample.truth()
        scores.append(
            arteries_named(mask_of(context.result(datasets.read_grey(sample.image)), "arteries", truth.shape), truth)
        )
    named, both, swapped = zip(*scores, strict=True)
    rows = [
        ("Arteries named", f"{np.mean(named):.1%}"),
        ("Both", percent_of(both)),
        ("Swapped", f"{np.mean(swapped):.1%}"),
    ]
    print_table("Arteries on the validation pictures of branches", ("Score", "Value"), rows)


def detectors(context: Context) -> None:
    """YOLO-Angio's Table 1, and the anatomy network beside it."""
    detector, analyser = yolo.YoloAngio(context.models, (ORIGINAL, *ENHANCEMENTS)), context.analyser
    rows: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for sample in track(_unseen(context), "Detectors"):
        look = analyser.networks.look_at_still(as_run([datasets.read_grey(sample.image)]))
        seen, tracing, truth = look.prediction, analyser.trace(look), sample.truth()
        assert tracing is not None, "every picture of the data set shows an artery"
        views = {name: detector.detect(name, picture) for name, picture in enhance(seen.frame.image).items()}
        ensemble = yolo.fuse_candidates([views[name] for name in ENHANCEMENTS], seen.catheter)
        dense, points = seen.anatomy.scores(tracing.lumen), TreePoints(tracing.tree, tracing.lumen)
        labels = {
            f"YOLO, {name}": without_logic(yolo.fuse_candidates([each], seen.catheter), RULES.yolo)
            for name, each in views.items()
        }
        labels["YOLO ensemble"] = without_logic(ensemble, RULES.yolo)
        labels["YOLO ensemble with logic"] = name_tree(points, ensemble, RULES.yolo).labels
        labels["Anatomy network"] = without_logic(dense, RULES.anatomy)
        labels["Anatomy network with logic"] = name_tree(points, dense, RULES.anatomy).labels
        labels["Both fused, with logic"] = name_tree(
            points, fuse(dense, ensemble, RULES.yolo_share), RULES.anatomy
        ).labels
        for name, found in labels.items():
            found = seen.frame.labels_to_source(found)
            rows[name].append((segment_f1(found, truth), strict_segment_f1(found, truth)))
    table = [(name, *np.mean(row, axis=0)) for name, row in rows.items()]
    print_table("Detectors on ARCADE validation, without the gate", ("Detector", "F1", "Strict F1"), table)
