"""Adding and changing one lesion."""

from typing import Any

import cv2
import numpy as np

from angionode.plugin import CorrectionError, Run
from angionode_coronary import curves
from angionode_coronary.arteries import ARTERY_OF, Artery
from angionode_coronary.corrections.following import follow
from angionode_coronary.images import Image
from angionode_coronary.qca.figures import two_point_figures
from angionode_coronary.qca.narrowing import tightest
from angionode_coronary.qca.two_point import measure_between, working_scale
from angionode_coronary.render.record import lumen_mask
from angionode_coronary.result import BY_EYE, CoronaryResult, Lesion
from angionode_coronary.segments.syntax import BY_ID, BY_LABEL

NEAR = 12
"""In working pixels: how far from a vessel a point may lie and take its name, and from a lesion and be that lesion."""
FLANK = 25
"""The points of healthy lumen on each side that are followed to another frame."""


def site_fields(site: str) -> dict[str, Any]:
    """A lesion's artery and segment, from a SYNTAX id or an artery's label."""
    if site in BY_ID:
        return {"artery": ARTERY_OF[site], "segment": site}
    if artery := next((each for each in Artery if each.label == site), None):
        return {"artery": artery, "segment": None}
    raise CorrectionError("There is no such segment.")


def _site_at(result: CoronaryResult, run: Run, point: Image | None) -> dict[str, Any]:
    """The name that the analysis gave the vessel nearest to a point of the key frame."""
    rows, columns = np.nonzero(result.arteries)
    if point is not None and len(rows):
        distances = np.hypot(columns - point[0], rows - point[1])
        if distances.min() <= NEAR * working_scale(run):
            nearest = rows[distances.argmin()], columns[distances.argmin()]
            label = result.segments[nearest]
            return site_fields(BY_LABEL[label].id if label else Artery(result.arteries[nearest]).label)
    return site_fields(Artery.OTHER.label)


def placed(lesion: Lesion, key_frame: int, run: Run) -> Lesion:
    """The lesion with its mask, or else its point, on the key frame."""
    if lesion.frame != key_frame:
        there = follow(run, np.array([lesion.point]), lesion.frame, key_frame)
        return lesion.model_copy(
            update={"mask": None, "key_point": None if there is None else tuple(there[0].tolist())}
        )
    if lesion.profile:
        mask = lumen_mask(lesion.profile, run.shape)
    else:
        centre, radius = np.rint(lesion.point).astype(int).tolist(), round(NEAR / 2 * working_scale(run))
        mask = cv2.circle(np.zeros(run.shape, np.uint8), centre, radius, 1, -1) > 0
    return lesion.model_copy(update={"mask": mask, "key_point": None})


def is_same_place(result: CoronaryResult, run: Run, new: Lesion, old: Lesion) -> bool:
    """Whether two lesions of a result are one, as far as their frames allow that to be told."""
    near = NEAR * working_scale(run)
    if old.frame == new.frame:
        course = new.profile.points[new.profile.start : new.profile.end + 1] if new.profile else np.array([new.point])
        return bool(np.hypot(*(course - old.point).T).min() <= near / 2)
    ours, theirs = result.on_key_frame(new), result.on_key_frame(old)
    return bool(ours and theirs and np.hypot(*np.subtract(ours, theirs)) <= near)


def new_lesion(result: CoronaryResult, run: Run, frame: int, point: Image, **figures: Any) -> Lesion:
    """A lesion that a reader adds, with the next free id and the name of the vessel that it lies on."""
    lesion = Lesion(
        id=result.free_ids(1)[0],
        frame=frame,
        point=tuple(point),
        artery=Artery.OTHER,
        certainty=None,
        origin="added",
        **figures,
    )
    lesion = placed(lesion, result.key_frames[0], run)
    on_key_frame = result.on_key_frame(lesion)
    return lesion.model_copy(update=_site_at(result, run, on_key_frame and np.array(on_key_frame)))


def measured_lesion(result: CoronaryResult, run: Run, frame: int, ends: Image) -> Lesion:
    """The tightest narrowing between two (x, y) `ends`, as a new lesion."""
    if result.ostium and np.subtract(*np.hypot(*(ends - result.ostium).T)) > 0:
        ends = ends[::-1]
    narrowing = measure_between(run, frame, *ends).narrowing
    if narrowing is None:
        raise CorrectionError("No lumen could be measured there. Click in filled, healthy vessel on each side.")
    return new_lesion(result, run, frame, narrowing.centre, **two_point_figures(narrowing, working_scale(run)))


def on_other_frame(result: CoronaryResult, run: Run, lesion: Lesion, frame: int) -> Lesion:
    """The lesion, followed to the frame of this index and measured there."""
    if (profile := lesion.profile) is None:
        raise CorrectionError("This lesion has no measured lumen to follow. Measure it with two clicks.")
    places = [max(profile.start - FLANK, 0), profile.narrowest, min(profile.end + FLANK, len(profile.points) - 1)]
    there, narrowing = follow(run, profile.points[places], lesion.frame, frame), None
    if there is not None and np.hypot(*(there[2] - there[0])) > NEAR * working_scale(run):
        found = measure_between(run, frame, there[0], there[2])
        reach = curves.arc_length(profile.points[profile.start : profile.end + 1])[-1] / 2
        near = np.hypot(*(found.profile.points - there[1]).T) <= max(reach, NEAR * working_scale(run))
        narrowing = found.narrowing and tightest(found.profile, near)
    if narrowing is None:
        raise CorrectionError(f"The lesion could not be found on frame {frame + 1}. Measure it there with two clicks.")
    again = new_lesion(result, run, frame, narrowing.centre, **two_point_figures(narrowing, working_scale(run)))
    return in_place_of(again, lesion)


def in_place_of(new: Lesion, old: Lesion) -> Lesion:
    """A new measurement under an old lesion's id and name."""
    origin = "added" if old.origin == "added" else "corrected"
    kept = {"id": old.id, "artery": old.artery, "segment": old.segment, "certainty": old.certainty, "origin": origin}
    return new.model_copy(update=kept)


def estimate_fields(percent: int) -> dict[str, Any]:
    """A reader's own figure, which no longer follows from a measured lumen."""
    return {
        "percent_stenosis": float(percent),
        "at_least": False,
        "occlusion": percent == 100,
        "mld_px": None,
        "percent_by_frame": (),
        "note": BY_EYE,
    }
