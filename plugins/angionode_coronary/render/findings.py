"""A result as the node's findings: the SEG's segments, the SR's groups, the key image and result.json."""

from collections.abc import Iterator

import numpy as np

from angionode.plugin import Code, Findings, Measurement, Observation, Region
from angionode_coronary import curves
from angionode_coronary.arteries import Artery
from angionode_coronary.images import Image
from angionode_coronary.render import codes, record, words
from angionode_coronary.render.key_image import draw_key_image
from angionode_coronary.render.style import ARTERY_COLOURS, SUSPECTED, TEXT
from angionode_coronary.result import CoronaryResult, Lesion
from angionode_coronary.segments.syntax import BY_ID

TREE_COLOUR = (200, 200, 200)


def _lesion_regions(result: CoronaryResult) -> Iterator[Region]:
    """The stenoses, and apart from them the suspicions. A lesion with no mask on the key frame lies on its own."""
    groups: dict[tuple[bool, int], list[tuple[Lesion, Image]]] = {}
    for lesion in result.worst_first:
        if lesion.mask is not None:
            frame, mask = result.key_frames[0], lesion.mask
        elif lesion.profile:
            frame, mask = lesion.frame, record.lumen_mask(lesion.profile, result.vessels.shape)
        else:
            continue
        groups.setdefault((lesion.percent is not None, frame), []).append((lesion, mask))
    for (measured, frame), members in groups.items():
        label = "Stenoses" if measured else "Suspected, not measured"
        yield Region(
            label if frame == result.key_frames[0] else f"{label}, frame {frame + 1}",
            codes.STENOSIS if measured else codes.SUSPICION,
            np.logical_or.reduce([mask for _, mask in members]),
            TEXT if measured else SUSPECTED,
            codes.ABNORMAL if measured else codes.SUSPICION,
            frame,
            by_reader=any(lesion.origin != "automatic" for lesion, _ in members),
        )


def _artery_regions(result: CoronaryResult) -> Iterator[Region]:
    """The left main is left out where it is also SYNTAX 5, which has the same code."""
    left_out = {Artery.OTHER, *(Artery.LEFT_MAIN for each in result.named if each.id == "5")}
    for artery in (each for each in Artery if each not in left_out):
        yield Region(
            f"Artery: {artery.label}", codes.ARTERIES[artery], result.arteries == artery, ARTERY_COLOURS[artery]
        )


def lesion_line(lesion: Lesion) -> Image:
    """(n, 2) points along the lesion on its own frame; a short dash if it has no centreline."""
    profile = lesion.profile
    if profile and profile.end > profile.start:
        return np.maximum(curves.resample(profile.points[profile.start : profile.end + 1], 6), 0)
    return np.maximum(np.add(lesion.point, [[-3, 0], [3, 0]]), 0)


def lesion_figures(lesion: Lesion, result: CoronaryResult) -> tuple[list[Measurement], list[tuple[Code, Code | str]]]:
    """A lesion's numbers, as result.json has them, and the methods behind them."""
    numbers = record.lesion_record(lesion, result.grid, result.mm_per_pixel)
    suffix, unit = ("mm", codes.MM) if result.calibration else ("px", codes.PIXELS)
    certainty = None if lesion.certainty is None else round(100 * numbers["certainty"])
    measurements = [
        Measurement(codes.PERCENT_STENOSIS, numbers["percent_stenosis"], codes.PERCENT),
        Measurement(codes.DIAMETER, numbers[f"mld_{suffix}"], unit, codes.MINIMUM),
        Measurement(codes.DIAMETER, numbers[f"reference_{suffix}"], unit, codes.RECONSTRUCTED),
        Measurement(codes.LENGTH, numbers[f"length_{suffix}"], unit),
        Measurement(codes.CERTAINTY, certainty, codes.PERCENT),  # type: ignore[arg-type]
    ]
    methods: list[tuple[Code, Code | str]] = []
    if lesion.reference_method:
        methods.append((codes.REFERENCE_METHOD, codes.REFERENCES[lesion.reference_method]))
    if lesion.percent is not None:
        calibration = result.calibration.method if result.calibration else None
        methods.append((codes.CALIBRATION_METHOD, codes.CALIBRATIONS[calibration]))
    return [each for each in measurements if each.value is not None], methods


def _lesion_group(number: int, lesion: Lesion, result: CoronaryResult) -> Observation:
    measurements, methods = lesion_figures(lesion, result)
    return Observation(
        f"Lesion {number}",
        codes.SUSPICION if lesion.percent is None else codes.STENOSIS,
        codes.site_code(lesion),
        line=tuple(map(tuple, lesion_line(lesion).tolist())),
        measurements=tuple(measurements),
        notes=((codes.COMMENT, words.lesion_sentence(lesion, result.mm_per_pixel)), *methods),
        frame=lesion.frame,
        identity=lesion.id,
    )


def _certainty(share: float) -> tuple[Measurement]:
    return (Measurement(codes.CERTAINTY, round(100 * share), codes.PERCENT),)


def findings(result: CoronaryResult) -> Findings:
    """Everything that is written or sent for a run, from its saved result alone."""
    tree = Region("Coronary arteries", codes.CORONARY_ARTERY, result.vessels, TREE_COLOUR)
    comments = [*words.cautions(result), *([] if result.lesions else [words.NONE_DETECTED])]
    comments += [words.scale_sentence(result)] if result.ruler or result.catheter_missed else []
    notes = tuple((codes.COMMENT, comment) for comment in comments)
    side = codes.SIDES[result.side]
    regions = [tree, *_artery_regions(result)]
    groups = [Observation(tree.label, tree.kind, side, tree, (), _certainty(result.side_certainty), notes)]
    groups += [_lesion_group(number, lesion, result) for number, lesion in enumerate(result.worst_first, 1)]
    for named in result.named:
        segment = BY_ID[named.id]
        label, mask = f"SYNTAX {segment.id}: {segment.name}", result.segments == segment.label
        regions.append(region := Region(label, codes.segment_code(segment.id), mask, segment.rgb))
        comment = (codes.COMMENT, label)  # a viewer may show comments and figures, but not what they are about
        if mask.any():
            groups.append(Observation(label, region.kind, None, region, (), _certainty(named.confidence), (comment,)))
    return Findings(
        result.key_frames[0],
        codes.PROCEDURE,
        tuple(region for region in (*regions, *_lesion_regions(result)) if region.mask.any()),
        tuple(groups),
        draw_key_image(result),
        record.run_record(result),
        record.masks(result) | ({} if result.chart is None else {"frames": result.chart}),
        words.statements(result),
        result.calibration,
    )
