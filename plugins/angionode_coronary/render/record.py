"""A result as the keys of result.json and the mask files. docs/results.md describes them."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from angionode.plugin import Grid
from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.result import CoronaryResult, Lesion, LumenProfile
from angionode_coronary.segments.syntax import BY_ID

BLANK: dict[str, Any] = {
    "artery": None,
    "key_frames": [],
    "segments": [],
    "not_assessed": [],
    "not_assessed_reasons": {},
    "missing_arteries": [],
    "worst_percent": None,
    "lesions": [],
}
LESION_COLUMNS = (
    *("id", "artery", "segment", "frame", "x", "y", "percent_stenosis", "at_least", "certainty", "occlusion"),
    *("mld_px", "reference_px", "length_px", "mld_mm", "reference_mm", "length_mm", "reference_method"),
    *("origin", "note"),
)


def lesion_record(lesion: Lesion, grid: Grid, mm_per_pixel: float | None) -> dict[str, Any]:
    """A lesion object, with frames from 1 and points on the file's own grid."""
    x, y = np.clip(np.rint(grid.points_to_stored(np.array(lesion.point))), 0, np.subtract(grid.stored_shape[::-1], 1))
    lengths = {"mld": lesion.mld_px, "reference": lesion.reference_px, "length": lesion.length_px}
    return {
        "id": lesion.id,
        "artery": lesion.artery.label,
        "segment": lesion.segment,
        "frame": lesion.frame + 1,
        "x": int(x),
        "y": int(y),
        "percent_stenosis": None if lesion.percent is None else float(lesion.percent),
        "at_least": lesion.at_least,
        **{
            f"{name}_{unit}": None if pixels is None or scale is None else round(pixels * scale, 2)
            for unit, scale in (("px", 1), ("mm", mm_per_pixel))
            for name, pixels in lengths.items()
        },
        "reference_method": lesion.reference_method,
        "percent_by_frame": [float(round(each.percent)) for each in lesion.percent_by_frame],
        "frames_measured": [each.frame + 1 for each in lesion.percent_by_frame],
        "certainty": None if lesion.certainty is None else round(lesion.certainty, 2),
        "occlusion": lesion.occlusion,
        "origin": lesion.origin,
        "note": lesion.note,
    }


def worst_percent(lesions: Iterable[Lesion]) -> float | None:
    """A possible occlusion counts as 100, so that sorting by this figure cannot bury one."""
    percents = (100 if lesion.occlusion else lesion.percent for lesion in lesions)
    return max((float(percent) for percent in percents if percent is not None), default=None)


def run_record(result: CoronaryResult) -> dict[str, Any]:
    return {
        "artery": result.side,
        "key_frames": [index + 1 for index in result.key_frames],
        "segments": [
            {"id": s.id, "name": BY_ID[s.id].name, "confidence": round(s.confidence, 2)} for s in result.named
        ],
        "not_assessed": list(result.not_assessed),
        "not_assessed_reasons": result.not_assessed,
        "missing_arteries": [artery.label for artery in result.missing],
        "worst_percent": worst_percent(result.lesions),
        "lesions": [lesion_record(lesion, result.grid, result.mm_per_pixel) for lesion in result.worst_first],
    }


def edges(points: Image, diameters: Image) -> tuple[Image, Image]:
    """The two (n, 2) walls of a lumen of these diameters round a centreline."""
    reach = curves.normals(points) * diameters[:, None] / 2
    return points + reach, points - reach


def lumen_mask(profile: LumenProfile, shape: tuple[int, ...]) -> Image:
    """The lesion's stretch of lumen on its own frame, drawn halfway between its walls and their reference."""
    one, other = edges(profile.points, (profile.diameters + profile.reference) / 2 + 2)
    stretch = slice(max(profile.start - 1, 0), profile.end + 2)
    outline = np.rint(np.vstack([one[stretch], other[stretch][::-1]])).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [outline], 1) > 0


def masks(result: CoronaryResult) -> dict[str, Image]:
    """The four 8-bit masks, by their files' names. Where two lesions overlap, the worse one shows."""
    lesions = np.zeros(result.vessels.shape, np.uint8)
    for number, lesion in reversed(list(enumerate(result.worst_first, 1))):
        if lesion.mask is not None:
            lesions[lesion.mask] = number
    vessels = result.vessels * np.uint8(255)
    return {"vessels": vessels, "arteries": result.arteries, "segments": result.segments, "lesions": lesions}
