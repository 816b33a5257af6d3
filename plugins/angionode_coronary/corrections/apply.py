"""Applying one correction. Each gives a new result, and a sentence for the history."""

from collections.abc import Mapping, Sequence
from typing import Any

from angionode.plugin import CorrectionError, Run
from angionode_coronary.calibration import scale
from angionode_coronary.corrections import lesions, profiles, requests
from angionode_coronary.images import Image
from angionode_coronary.qca.two_point import checked_points
from angionode_coronary.render import words
from angionode_coronary.result import CoronaryResult, Lesion, Point

Revised = tuple[CoronaryResult, str]


def _frame(run: Run, number: int) -> int:
    if not 1 <= number <= len(run.frames):
        raise CorrectionError(f"There is no frame {number}: the run has {len(run.frames)}.")
    return number - 1


def _points(run: Run, points: Sequence[Point]) -> Image:
    try:
        return checked_points(points, run)
    except ValueError as error:
        raise CorrectionError(f"{str(error).capitalize()}.") from None


def _named(lesion: Lesion) -> str:
    return f"{lesion.id} ({words.site(lesion)}, {words.figure(lesion)})"


def _with(result: CoronaryResult, run: Run, lesion: Lesion) -> CoronaryResult:
    return result.changed(
        run, lesions=tuple(({each.id: each for each in result.lesions} | {lesion.id: lesion}).values())
    )


def _moved(result: CoronaryResult, run: Run, old: Lesion, request: requests.Move) -> tuple[Lesion, str]:
    if old.profile is None:
        raise CorrectionError("This lesion has no measured lumen. Measure it with two clicks.")
    profile, index = profiles.reach(old.profile, run, old.frame, _points(run, [request.to])[0])
    if request.handle not in ("start", "end"):
        new = old.model_copy(update=profiles.with_mark(old, profile, request.handle != "first reference", index))
        return new, f"Moved the reference of {_named(old)}: now {words.figure(new)}."
    new = old.model_copy(update=profiles.with_end(old, profile, request.handle, index))
    length = words.length(new.length_px or 0, result.mm_per_pixel, 0)
    said = f"Moved an end of {_named(old)}: now {words.figure(new)}, {length} long."
    return lesions.placed(new, result.key_frames[0], run), said


def _change_lesion(result: CoronaryResult, run: Run, request: requests.LesionRequest) -> Revised:
    if (old := next((each for each in result.lesions if each.id == request.lesion), None)) is None:
        raise CorrectionError("That lesion is no longer there.")
    match request:
        case requests.Reject():
            others = tuple(each for each in result.lesions if each is not old)
            return result.changed(run, lesions=others, rejected=(*result.rejected, old.id)), f"Rejected {_named(old)}."
        case requests.Rename():
            new = old.model_copy(update=lesions.site_fields(request.site))
            said = f"Renamed {_named(old)} to {words.site(new)}."
        case requests.Estimate():
            new = old.model_copy(update=lesions.estimate_fields(request.percent))
            said = f"Estimated {_named(old)} by eye: {request.percent}%."
        case requests.Move():
            new, said = _moved(result, run, old, request)
        case requests.Remeasure():
            new = lesions.on_other_frame(result, run, old, _frame(run, request.frame))
            said = f"Measured {_named(old)} on frame {request.frame}: now {words.figure(new)}."
    return _with(result, run, new if old.origin == "added" else new.model_copy(update={"origin": "corrected"})), said


def _add_lesion(result: CoronaryResult, run: Run, request: requests.Add | requests.Mark) -> Revised:
    frame, points = _frame(run, request.frame), _points(run, request.points)
    if isinstance(request, requests.Add):
        new = lesions.measured_lesion(result, run, frame, points)
    else:
        new = lesions.new_lesion(result, run, frame, points[0])
    if (old := next((each for each in result.lesions if lesions.is_same_place(result, run, new, each)), None)) is None:
        return _with(result, run, new), f"Added {_named(new)} on frame {request.frame}."
    if isinstance(request, requests.Mark):
        raise CorrectionError("A lesion is marked there already.")
    said = f"Measured {_named(old)} between two points of frame {request.frame}: now {words.figure(new)}."
    return _with(result, run, lesions.in_place_of(new, old)), said


def _calibrate(result: CoronaryResult, run: Run, request: requests.ScaleRequest) -> CoronaryResult:
    match request:
        case requests.PixelSize():
            return result.changed(run, calibration=scale.given_calibration(run, request.mm), ruler=None)
        case requests.Distance():
            return scale.by_distance(result, run, request.mm, _frame(run, request.frame), _points(run, request.points))
        case requests.Catheter() if request.points:
            ends = _points(run, request.points)
            return scale.by_catheter_between(result, run, request.french, _frame(run, request.frame), ends)
        case requests.Catheter():
            return scale.by_catheter(result, run, request.french)
        case requests.MoveRuler():
            if (ruler := result.ruler) is None:
                raise CorrectionError("This calibration has no mark to move.")
            ends = _points(run, [request.to, tuple(ruler.points[request.end - 1])])[:: -1 if request.end else 1]
            if ruler.french:
                return scale.by_catheter_between(result, run, ruler.french, ruler.frame, ends)
            return scale.by_distance(result, run, ruler.mm, ruler.frame, ends)


def revise(result: CoronaryResult, run: Run, correction: Mapping[str, Any]) -> Revised:
    """Apply a correction of `requests`. Raises CorrectionError, with words for the reader."""
    request = requests.parse(correction)
    if isinstance(request, requests.Add | requests.Mark):
        return _add_lesion(result, run, request)
    if isinstance(request, requests.ScaleRequest):
        calibrated = _calibrate(result, run, request)
        return calibrated, f"Calibrated: {words.scale_sentence(calibrated)}"
    return _change_lesion(result, run, request)


def carry_over(old: CoronaryResult, new: CoronaryResult, run: Run) -> CoronaryResult:
    """`new`, which was read from another frame, with the calibration and the reader's own lesions of `old`.

    Automatic lesions get new ids, since they are new findings.
    """
    kept = [lesions.placed(each, new.key_frames[0], run) for each in old.lesions if each.origin != "automatic"]
    found = [each for each in new.lesions if not any(lesions.is_same_place(new, run, each, own) for own in kept)]
    found = [each.model_copy(update={"id": name}) for each, name in zip(found, old.free_ids(len(found)), strict=True)]
    dropped = [each.id for each in old.lesions if each.origin == "automatic"]
    scale_fields = {name: getattr(old, name) for name in ("calibration", "ruler", "catheter_missed")}
    return new.changed(run, lesions=(*kept, *found), rejected=(*old.rejected, *dropped), **scale_fields)
