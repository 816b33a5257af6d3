"""Giving a result its millimetres. Each function returns the new result, or raises CorrectionError with the reason."""

import numpy as np

from angionode.plugin import Calibration, CorrectionError, Run
from angionode_coronary.calibration.catheter import find_catheter
from angionode_coronary.calibration.parameters import CATHETER
from angionode_coronary.calibration.width import Stretch, clean_stretch
from angionode_coronary.images import WORKING_SIZE, Image
from angionode_coronary.options import MM_PER_PIXEL, Options
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.qca.two_point import trace
from angionode_coronary.result import CoronaryResult, Ruler
from angionode_coronary.working import field_extent

MM_PER_FRENCH = 1 / 3


def _with_ruler(result: CoronaryResult, run: Run, ruler: Ruler) -> CoronaryResult:
    scale = ruler.mm / ruler.pixels
    calibration = Calibration((scale, scale), "catheter" if ruler.french else "distance")
    return result.changed(run, calibration=calibration, ruler=ruler)


def _by_stretch(result: CoronaryResult, run: Run, french: float, frame: int, stretch: Stretch) -> CoronaryResult:
    mm = french * MM_PER_FRENCH
    if not CATHETER.field_mm[0] <= field_extent(run.field) * mm / stretch.width <= CATHETER.field_mm[1]:
        raise CorrectionError(f"What was found is {stretch.width:.1f} pixels wide, which no {french:g}F catheter is.")
    return _with_ruler(
        result, run, Ruler(frame=frame, points=stretch.points, pixels=stretch.width, mm=mm, french=french)
    )


def by_catheter(result: CoronaryResult, run: Run, french: float) -> CoronaryResult:
    """On the catheter of this French size, wherever it is found."""
    if (found := find_catheter(result, run)) is None:
        raise CorrectionError("No clean stretch of catheter was found. If one shows, mark it with two clicks.")
    return _by_stretch(result, run, french, *found)


def by_catheter_between(result: CoronaryResult, run: Run, french: float, frame: int, ends: Image) -> CoronaryResult:
    """On the catheter between the two (x, y) `ends`, on the frame of this index."""
    image, scale = attenuation(run.frames[frame], run.logarithmic), field_extent(run.field) / WORKING_SIZE
    if (stretch := clean_stretch(image, trace(image, ends[0], ends[1], scale), scale)) is None:
        raise CorrectionError("No clean stretch of catheter lies between those points. Choose a longer, clearer one.")
    return _by_stretch(result, run, french, frame, stretch)


def by_distance(result: CoronaryResult, run: Run, mm: float, frame: int, ends: Image) -> CoronaryResult:
    """On two (x, y) `ends` that lie `mm` apart, on the frame of this index."""
    pixels = float(np.hypot(*(ends[1] - ends[0])))
    if not MM_PER_PIXEL[0] * pixels <= mm <= MM_PER_PIXEL[1] * pixels:
        raise CorrectionError(f"{mm:g} mm over {pixels:.0f} pixels is not a scale that an angiogram can have.")
    return _with_ruler(result, run, Ruler(frame=frame, points=ends, pixels=pixels, mm=mm))


def given_calibration(run: Run, mm_per_pixel: float) -> Calibration:
    """`mm_per_pixel` is from one column of the file to the next."""
    scale = mm_per_pixel * run.grid.stored_shape[1] / run.shape[1]
    return Calibration((scale, scale), "given")


def by_options(result: CoronaryResult, run: Run, options: Options) -> CoronaryResult:
    """As the settings ask, unless the header has a calibration. With no clean catheter, the result stays in pixels."""
    if result.calibration is None and options.mm_per_pixel:
        return result.changed(run, calibration=given_calibration(run, options.mm_per_pixel))
    if result.calibration is None and options.catheter:
        try:
            return by_catheter(result, run, options.catheter)
        except CorrectionError:
            return result.changed(run, catheter_missed=True)
    return result
