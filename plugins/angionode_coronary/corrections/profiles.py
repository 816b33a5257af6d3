"""Moving a lesion's ends and its reference along its saved profile. The lumen's diameters stay as they were."""

from typing import Any

import cv2
import numpy as np

from angionode.plugin import CorrectionError, Run
from angionode_coronary import curves
from angionode_coronary.images import Image
from angionode_coronary.qca.two_point import is_filled, lumen_image, profile_along, trace, working_scale
from angionode_coronary.result import Lesion, LumenProfile

AVERAGED = 6
"""A reference mark stands for the lumen within this many points of it."""
OVERLAP = 20
"""A profile that is made longer is measured again over this many points, which give the vessel's usual density."""


def _lumen_near(image: Image, point: Image, reach: float) -> Image:
    """The darkest place within `reach` of a point, the nearer the better: a handle is dropped beside the vessel."""
    half = round(2 * reach)
    patch = cv2.GaussianBlur(cv2.getRectSubPix(image, (2 * half + 1,) * 2, point.tolist()), (0, 0), reach / 5)
    offsets = np.indices(patch.shape).T - half
    away = np.linalg.norm(offsets, axis=2) / reach
    score = (patch - np.median(patch)) * np.maximum(1 - away**2 / 2, 0) * (away <= 1)
    return np.clip(point + offsets.reshape(-1, 2)[score.argmax()], 0, np.subtract(image.shape[::-1], 1))


def _extended(profile: LumenProfile, run: Run, frame: int, target: Image, at_start: bool) -> LumenProfile:
    """The profile, carried on from one of its ends to `target`."""
    scale, way = working_scale(run), -1 if at_start else 1
    image = lumen_image(run, frame)
    known = profile.points[::way][-OVERLAP:]
    width = float(profile.reference[::way][-1])
    course = np.vstack([known, trace(image, known[-1], _lumen_near(image, target, width + 4 * scale), scale)[1:]])
    more = profile_along(image, course, scale, width / 2)
    new, count = slice(len(known), None), len(course) - len(known)
    faded = np.median(more.diameters[-OVERLAP // 2 :]) < 0.3 * width
    if faded or more.valid[new].mean() < 0.3 or not is_filled(image, more.points[-OVERLAP // 2 :], scale):
        raise CorrectionError("The lumen could not be followed that far.")
    added = {"points": more.points[new], "diameters": more.diameters[new], "measured": more.valid[new]}
    added["reference"] = np.full(count, profile.reference[::way][-1])
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(profile, name)[::way], values])[::way] for name, values in added.items()
    }
    shift = count * at_start
    places = {name: getattr(profile, name) + shift for name in ("start", "narrowest", "end")}
    return LumenProfile(
        **arrays, **places, marks=profile.marks and (profile.marks[0] + shift, profile.marks[1] + shift)
    )


def reach(profile: LumenProfile, run: Run, frame: int, target: Image) -> tuple[LumenProfile, int]:
    """The profile's point nearest to `target`. If that lies beyond an end, the profile is first made longer."""
    distances = np.hypot(*(profile.points - target).T)
    index, last = int(distances.argmin()), len(distances) - 1
    if index in (0, last) and distances[index] > profile.reference[index] / 2 + 3 * working_scale(run):
        profile = _extended(profile, run, frame, target, at_start=index == 0)
        return profile, 0 if index == 0 else len(profile.points) - 1
    return profile, index


def _figures(lesion: Lesion, profile: LumenProfile, mld: float) -> dict[str, Any]:
    reference = float(profile.reference[profile.narrowest])
    percent = max(100 * (1 - mld / reference), 0)
    return {"profile": profile, "mld_px": mld, "reference_px": reference, "percent_stenosis": percent} | {
        "percent_by_frame": (),
        "at_least": lesion.at_least and mld == lesion.mld_px,
        "occlusion": False,
        "note": None,
    }


def with_end(lesion: Lesion, profile: LumenProfile, which: str, index: int) -> dict[str, Any]:
    """The lesion's fields with its "start" or "end" at `index`.

    That changes the length; and the other figures only if another point is then the narrowest.
    """
    start, end = sorted((index, profile.end if which == "start" else profile.start))
    if end - start < 2:
        raise CorrectionError("A lesion's two ends cannot lie on one point.")
    places, narrowest = np.arange(len(profile.points)), profile.narrowest
    inside = (places >= start) & (places <= end)
    # Within its old ends, the narrowest point has been chosen already, perhaps from several frames.
    rivals = inside & (profile.measured > 0) & ((places < profile.start) | (places > profile.end) | ~inside[narrowest])
    rivals[narrowest] = inside[narrowest]
    if not rivals.any():
        raise CorrectionError("The lumen between those ends could not be measured.")
    diameters = np.where(places == narrowest, lesion.mld_px or profile.diameters[narrowest], profile.diameters)
    tightest = int(np.where(rivals, diameters / profile.reference, np.inf).argmin())
    profile = profile.model_copy(update={"start": start, "narrowest": tightest, "end": end})
    changes = {"profile": profile, "length_px": float(curves.arc_length(profile.points[start : end + 1])[-1])}
    if tightest == narrowest:
        return changes
    return changes | _figures(lesion, profile, float(diameters[tightest])) | {"point": tuple(profile.points[tightest])}


def with_mark(lesion: Lesion, profile: LumenProfile, which: int, index: int) -> dict[str, Any]:
    """The lesion's fields with reference mark 0 or 1 at `index`: the reference is the line through both."""
    marks, places = list(profile.reference_marks), np.arange(len(profile.points))
    marks[which] = index
    near = {mark: (np.abs(places - mark) <= AVERAGED) & (profile.measured > 0) for mark in sorted(marks)}
    if not near[index].any():
        raise CorrectionError("The lumen could not be measured there. Choose a place clear of other vessels.")
    lumen = {mark: np.median(profile.diameters[part]) for mark, part in near.items() if part.any()}
    reference = np.interp(places, list(lumen), list(lumen.values()))
    profile = LumenProfile.model_validate(dict(profile) | {"reference": reference, "marks": marks})
    mld = lesion.mld_px or float(profile.diameters[profile.narrowest])
    return _figures(lesion, profile, mld) | {"reference_method": "reader"}
