"""A result in sentences. The key image, the SR, result.json and the pages all use these."""

from collections.abc import Mapping
from typing import Protocol

from angionode.plugin import Calibration
from angionode_coronary.arteries import Artery
from angionode_coronary.result import CoronaryResult, Lesion, Ruler
from angionode_coronary.segments.syntax import BY_ID

NONE_DETECTED = "Stenoses: none detected in the segments assessed."
CALIBRATIONS = {
    "isocenter": "the header's geometry, at the isocenter",
    "object": "the header's spacing at the object",
    "calibrated": "the sending system's calibration",
    "catheter": "the catheter",
    "distance": "a known distance",
    "given": "a given pixel size",
}
REFERENCES = {
    "both sides": "a line through the healthy lumen on both sides",
    "proximal side": "the healthy lumen on the proximal side",
    "distal side": "the healthy lumen on the distal side",
    "one side": "the healthy lumen on one side",
    "branching law": "from the parent and sister vessels, by a branching law",
    "reader": "a line through the lumen at the two places that a reader chose",
}
_UNNUMBERED = {
    Artery.DIAGONAL: "a diagonal",
    Artery.MARGINAL: "a marginal",
    Artery.RIGHT_BRANCH: "right PDA or PL branch",
    Artery.OTHER: "unnamed branch",
}


class Placed(Protocol):
    @property
    def artery(self) -> Artery: ...

    @property
    def segment(self) -> str | None: ...


def artery_name(artery: Artery) -> str:
    """What a lesion's site is called where its segment is not sure."""
    return _UNNUMBERED.get(artery, artery.label)


def site(lesion: Placed) -> str:
    """Such as "mid LAD"; or "LAD" or "a diagonal" where the segment is not sure."""
    return BY_ID[lesion.segment].name if lesion.segment else artery_name(lesion.artery)


def figure(lesion: Lesion) -> str:
    """Such as "68%", "at least 90%" or "not measured"."""
    if lesion.occlusion:
        return "occluded" if lesion.occluded else "occlusion?"
    return "not measured" if lesion.percent is None else f"{'at least ' * lesion.at_least}{lesion.percent}%"


def length(pixels: float, mm_per_pixel: float | None, decimals: int = 1) -> str:
    """In millimetres if there is a scale. It rounds result.json's value, so that the two never differ."""
    return f"{round(pixels * (mm_per_pixel or 1), 2):.{decimals}f} {'mm' if mm_per_pixel else 'px'}"


def sizes(lesion: Lesion, mm_per_pixel: float | None) -> list[str]:
    """Whichever of the MLD, the reference and the length were measured."""
    mld = "MLD under {}" if lesion.at_least else "MLD {}"
    forms = ((mld, lesion.mld_px, 1), ("reference {}", lesion.reference_px, 1), ("{} long", lesion.length_px, 0))
    return [form.format(length(px, mm_per_pixel, decimals)) for form, px, decimals in forms if px is not None]


def remarks(lesion: Lesion) -> list[str]:
    """The range over frames, the note, and what a reader did."""
    percents = [round(each.percent) for each in lesion.percent_by_frame]
    extremes = "-".join(map(str, sorted({min(percents), max(percents)}))) if percents else ""
    spread = [f"{extremes}% on {len(percents)} frames"] * (len(percents) > 1)
    by_reader = [f"{lesion.origin} by a reader"] * (lesion.origin != "automatic")
    return [*spread, *([lesion.note] if lesion.note else []), *by_reader]


def details(lesion: Lesion, mm_per_pixel: float | None) -> list[str]:
    """The lines under a lesion's figure: its sizes, the remarks, and its frame and certainty."""
    certainty = "" if lesion.certainty is None else f", certainty {round(100 * round(lesion.certainty, 2))}%"
    lines = ", ".join(sizes(lesion, mm_per_pixel)), "; ".join(remarks(lesion)), f"frame {lesion.frame + 1}{certainty}"
    return [line for line in lines if line]


def lesion_sentence(lesion: Lesion, mm_per_pixel: float | None) -> str:
    """Such as: mid RCA, 68% diameter stenosis, MLD 1.1 mm, reference 3.4 mm, 12 mm long (64-70% on 3 frames)."""
    said = "; ".join(remarks(lesion))
    if lesion.occluded:
        return f"{site(lesion)}, occluded ({said})"
    if lesion.occlusion:
        return (
            f"{site(lesion)}, {said if 'occlusion' in said else '; '.join(filter(None, ('possible occlusion', said)))}"
        )
    if lesion.percent is None:
        return f"{site(lesion)}, suspected, {said or 'not measured'}"
    figures = ", ".join([site(lesion), f"{figure(lesion)} diameter stenosis", *sizes(lesion, mm_per_pixel)])
    return f"{figures} ({said})" if said else figures


def segments_with_reasons(reasons: Mapping[str, str]) -> str:
    """Such as "mid LAD, distal LAD (overlapped); distal circumflex (cut off)"."""
    return "; ".join(
        f"{', '.join(BY_ID[name].name for name in reasons if reasons[name] == reason)} ({reason})"
        for reason in dict.fromkeys(reasons.values())
    )


def cautions(result: CoronaryResult) -> list[str]:
    """What this view says nothing about."""
    missing = [
        f"The {artery.label} should be in this view and is not seen: it may be occluded, or not filled."
        for artery in result.missing
    ]
    unread = [f"Not assessed in this view: {segments_with_reasons(result.not_assessed)}."]
    return missing + unread * bool(result.not_assessed)


def ruler_name(ruler: Ruler) -> str:
    return f"{ruler.french:g}F catheter" if ruler.french else f"{ruler.mm:g} mm"


def calibration_sentence(calibration: Calibration | None, ruler: Ruler | None = None) -> str:
    if calibration is None:
        return "No calibration: lengths are in pixels."
    size = ruler and (f"{ruler.french:g}F" if ruler.french else f"{ruler.mm:g} mm")
    detail = f" ({size}, on frame {ruler.frame + 1})" if ruler else ""
    return f"{sum(calibration.mm_per_pixel) / 2:.3f} mm a pixel, from {CALIBRATIONS[calibration.method]}{detail}."


def scale_sentence(result: CoronaryResult) -> str:
    if result.catheter_missed and result.calibration is None:
        return "No clean stretch of catheter was found: lengths are in pixels."
    return calibration_sentence(result.calibration, result.ruler)


def heading(result: CoronaryResult) -> str:
    return f"{result.side.capitalize()} coronary artery"


def statements(result: CoronaryResult) -> tuple[str, ...]:
    """The artery and what was not assessed; then each lesion, worst first, or that none was detected."""
    first = " ".join([f"{heading(result)}.", *cautions(result)])
    lesions = [f"Lesion {n}: {lesion_sentence(e, result.mm_per_pixel)}" for n, e in enumerate(result.worst_first, 1)]
    return first, *(lesions or [NONE_DETECTED])
