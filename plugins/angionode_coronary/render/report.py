"""A reading in words and codes: result.json's keys, the SEG's segments and the SR's groups."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from angionode.plugin import Calibration, Code, Measurement, Observation, Region
from angionode_coronary import curves
from angionode_coronary.analysis import Reading
from angionode_coronary.images import Image
from angionode_coronary.lesions.lesions import Lesion
from angionode_coronary.qca.figures import figures
from angionode_coronary.segments.syntax import BY_ID, BY_LABEL, MAIN, SEGMENTS, Segment

PROCEDURE = Code("33367005", "SCT", "Coronary Arteriography")
CORONARY_ARTERY = Code("41801008", "SCT", "Coronary artery")
ARTERIES = {
    "left": Code("50018008", "SCT", "Left Coronary Artery"),
    "right": Code("13647002", "SCT", "Right Coronary Artery"),
}
ABNORMAL = Code("49755003", "SCT", "Morphologically Abnormal Structure")
STENOSIS = Code("415582006", "SCT", "stenosis")
COMMENT = Code("121106", "DCM", "Comment")
CERTAINTY = Code("111012", "DCM", "Certainty of Finding")
DIAMETER = Code("397413000", "SCT", "Vessel lumen diameter")
MINIMUM = Code("255605001", "SCT", "Minimum")
RECONSTRUCTED = Code("122404", "DCM", "Reconstructed")
PERCENT_STENOSIS = Code("408715008", "SCT", "Lumen Diameter Stenosis")
LENGTH = Code("408716009", "SCT", "Stenotic Lesion Length")
REFERENCE_METHOD = Code("122430", "DCM", "Reference Method"), Code("122490", "DCM", "Interpolated Local Reference")
CALIBRATION_METHOD = Code("122422", "DCM", "Calibration Method")
CALIBRATIONS: dict[str, Code | str] = {
    "isocenter": Code("122486", "DCM", "Geometric Isocenter"),
    "object": Code("122487", "DCM", "Geometric Non-Isocenter"),
    "calibrated": "Pixel Spacing, as calibrated by the sending system",
}
PERCENT, MM, PIXELS = Code("%", "UCUM", "%"), Code("mm", "UCUM", "mm"), Code("{pixels}", "UCUM", "pixels")

SHOWN_PERCENT = 20
NONE_DETECTED = "Stenoses: none detected in the segments assessed."
TREE_COLOUR, LESION_COLOUR = (200, 200, 200), (255, 255, 255)
BLANK: dict[str, Any] = {"artery": None, "key_frames": [], "segments": [], "not_assessed": [], "lesions": []}


def _code(segment: Segment) -> Code:
    return Code(segment.snomed, "SCT", segment.meaning)


def _segment_of(lesion: Lesion, labels: Image, scale: float) -> str | None:
    """The label round its narrowest point, if most of the lesion's lumen there has one."""
    rows, columns = np.nonzero(lesion.mask)
    x, y = lesion.centre / scale
    nearest = np.argsort(np.hypot(columns - x, rows - y))[:80]
    votes = np.bincount(labels[rows[nearest], columns[nearest]], minlength=2)
    return BY_LABEL[int(votes[1:].argmax()) + 1].id if votes[1:].sum() > 0.3 * len(nearest) else None


def _lesion(lesion: Lesion, reading: Reading, calibration: Calibration | None) -> dict[str, Any]:
    segment = _segment_of(lesion, reading.naming.labels, reading.look.frame.scale)
    record = figures(lesion.narrowing, lesion.centre, reading.look.index, calibration, segment)
    percents = [round(each, 1) for each in (lesion.narrowing.percent, *lesion.others)] if lesion.narrowing else []
    alone = "seen on only one key frame" if lesion.checked else "measured on one frame only"
    confirmed = max(lesion.others, default=0) >= SHOWN_PERCENT
    return {
        **record,
        "percent_by_frame": percents,
        "occlusion": lesion.occlusion,
        "note": lesion.note or (None if confirmed else alone),
    }


def summarise(reading: Reading, labels: Image, calibration: Calibration | None) -> dict[str, Any]:
    """`labels` are at the source's size, where a sliver of a segment may have vanished."""
    naming, areas = reading.naming, np.bincount(labels.ravel(), minlength=len(SEGMENTS) + 1)
    assert naming.artery is not None
    found = [segment for segment in SEGMENTS if areas[segment.label]]
    return {
        "artery": naming.artery,
        "key_frames": [index + 1 for index in reading.key_frames],
        "segments": [{"id": s.id, "name": s.name, "confidence": round(naming.confidence[s.label], 2)} for s in found],
        "not_assessed": [name for name in MAIN[naming.artery] if BY_ID[name] not in found],
        "lesions": [_lesion(lesion, reading, calibration) for lesion in reading.lesions],
    }


def not_assessed_sentence(summary: dict[str, Any]) -> str | None:
    names = ", ".join(BY_ID[name].name for name in summary["not_assessed"])
    return f"Not assessed in this view: {names}." if names else None


def lesion_sentence(lesion: dict[str, Any]) -> str:
    """Such as: mid RCA, 68% diameter stenosis, MLD 1.1 mm, 12 mm long."""
    site = BY_ID[lesion["segment"]].name if lesion["segment"] else "unnamed branch"
    if lesion["percent_stenosis"] is None:
        return f"{site}, {lesion['note']}"
    unit, percents = "px" if lesion["mld_mm"] is None else "mm", lesion["percent_by_frame"]
    spread = lesion["note"] or f"{min(percents):.0f}-{max(percents):.0f}% on {len(percents)} key frames"
    return (
        f"{site}, {lesion['percent_stenosis']:.0f}% diameter stenosis, MLD {lesion[f'mld_{unit}']:.1f} {unit}, "
        f"{lesion[f'length_{unit}']:.0f} {unit} long ({spread})"
    )


def statements(summary: dict[str, Any]) -> tuple[str, ...]:
    """The artery, then each lesion or that none was detected."""
    heading = f"{summary['artery'].capitalize()} coronary artery. {not_assessed_sentence(summary) or ''}".strip()
    lesions = [f"Lesion {number}: {lesion_sentence(each)}" for number, each in enumerate(summary["lesions"], 1)]
    return heading, *(lesions or [NONE_DETECTED])


def regions(summary: dict[str, Any], vessels: Image, labels: Image, lesions: Image) -> dict[str, Region]:
    """The whole tree, each segment by its id, and the lesions."""
    found = {"tree": Region("Coronary arteries", CORONARY_ARTERY, vessels, TREE_COLOUR)}
    for segment in (BY_ID[each["id"]] for each in summary["segments"]):
        label = f"SYNTAX {segment.id}: {segment.name}"
        found[segment.id] = Region(label, _code(segment), labels == segment.label, segment.rgb)
    if lesions.any():
        found["lesions"] = Region("Stenoses", STENOSIS, lesions > 0, LESION_COLOUR, ABNORMAL)
    return found


def _lesion_group(number: int, lesion: Lesion, record: dict[str, Any], calibration: Calibration | None) -> Observation:
    site = _code(BY_ID[record["segment"]]) if record["segment"] else CORONARY_ARTERY
    notes: list[tuple[Code, Code | str]] = [(COMMENT, lesion_sentence(record))]
    measurements: tuple[Measurement, ...] = ()
    line = lesion.centre + np.array([[-3, 0], [3, 0]])
    if lesion.narrowing:
        suffix, unit = ("mm", MM) if calibration else ("px", PIXELS)
        measurements = (
            Measurement(PERCENT_STENOSIS, record["percent_stenosis"], PERCENT),
            Measurement(DIAMETER, record[f"mld_{suffix}"], unit, MINIMUM),
            Measurement(DIAMETER, record[f"reference_{suffix}"], unit, RECONSTRUCTED),
            Measurement(LENGTH, record[f"length_{suffix}"], unit),
        )
        method = CALIBRATIONS[calibration.method] if calibration else "None: lengths are in pixels"
        notes += [REFERENCE_METHOD, (CALIBRATION_METHOD, method)]
        line = curves.resample(lesion.narrowing.course, 6)
    points = tuple((float(x), float(y)) for x, y in np.maximum(line, 0))
    return Observation(f"Lesion {number}", STENOSIS, site, None, points, measurements, tuple(notes))


def observations(
    reading: Reading, summary: dict[str, Any], found: dict[str, Region], calibration: Calibration | None
) -> Iterator[Observation]:
    comments = (not_assessed_sentence(summary), None if reading.lesions else NONE_DETECTED)
    notes = tuple((COMMENT, comment) for comment in comments if comment)
    left, tree = reading.look.anatomy.left_probability, found["tree"]
    side = Measurement(CERTAINTY, round(100 * (left if summary["artery"] == "left" else 1 - left)), PERCENT)
    yield Observation(tree.label, CORONARY_ARTERY, ARTERIES[summary["artery"]], tree, (), (side,), notes)
    for number, (lesion, record) in enumerate(zip(reading.lesions, summary["lesions"], strict=True), 1):
        yield _lesion_group(number, lesion, record, calibration)
    for segment in summary["segments"]:
        region, certainty = found[segment["id"]], Measurement(CERTAINTY, round(100 * segment["confidence"]), PERCENT)
        label = (COMMENT, region.label)  # a viewer may show comments and figures, but not what they are about
        yield Observation(region.label, region.kind, region=region, measurements=(certainty,), notes=(label,))
