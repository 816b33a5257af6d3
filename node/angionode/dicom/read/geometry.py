"""Pixel shape, calibration and shutters from a DICOM header."""

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from angionode.dicom.read.header import frame_level, functional_group, number, numbers, text, values
from angionode.run import Calibration

PLAUSIBLE_MM = (0.02, 2.0)
PLAUSIBLE_MAGNIFICATION = (1.01, 4.0)
USUAL_MAGNIFICATION = 1.9
"""The most that is assumed where the header has no spacing at the detector to check."""
SAME_ASPECT = 0.01


def _steady(header: Dataset, group: str, keyword: str) -> list[float]:
    """A value of the header or of its Enhanced XA group, unless it changes by over 2% during the run."""
    found = [v for item in (header, *functional_group(header, group)) if (v := numbers(item, keyword))]
    steady = found and all(len(v) == len(found[0]) and np.allclose(v, found[0], rtol=0.02) for v in found)
    return found[0] if steady else []


def _pair(spacing: list[float], magnification: float = 1) -> tuple[float, float] | None:
    if len(spacing) not in (1, 2):
        return None
    rows, columns = spacing[0] / magnification, spacing[-1] / magnification
    return (rows, columns) if all(PLAUSIBLE_MM[0] <= mm <= PLAUSIBLE_MM[1] for mm in (rows, columns)) else None


def _detector_spacing(header: Dataset) -> list[float]:
    return _steady(header, "FramePixelDataPropertiesSequence", "ImagerPixelSpacing")


def _object_spacing(header: Dataset) -> list[float]:
    return _steady(header, "ProjectionPixelCalibrationSequence", "ObjectPixelSpacingInCenterOfBeam")


def pixel_aspect(header: Dataset) -> float:
    """A pixel's height over its width, by the first tag that says that the two differ; otherwise 1."""
    for pair in (
        _object_spacing(header),
        _steady(header, "PixelMeasuresSequence", "PixelSpacing"),
        _detector_spacing(header),
        numbers(header, "NominalScannedPixelSpacing"),
        numbers(header, "PixelAspectRatio"),
    ):
        if len(pair) == 2 and min(pair) > 0 and abs(pair[0] / pair[1] - 1) > SAME_ASPECT:
            return pair[0] / pair[1]
    return 1.0


def _stated_calibration(header: Dataset) -> Calibration | None:
    if pair := _pair(_object_spacing(header)):
        return Calibration(pair, "object")
    detector, kind = _detector_spacing(header), text(header, "PixelSpacingCalibrationType").upper()
    if kind != "NONE" and (pair := _pair(numbers(header, "PixelSpacing"))):
        at_detector = _pair(detector)
        if kind or (at_detector and not np.allclose(pair, at_detector, rtol=0.005)):
            return Calibration(pair, "isocenter" if kind == "GEOMETRY" else "calibrated")
    to_detector = _steady(header, "XRayGeometrySequence", "DistanceSourceToDetector")
    to_patient = numbers(header, "DistanceSourceToPatient") or _steady(
        header, "XRayGeometrySequence", "DistanceSourceToIsocenter"
    )
    by_distance = to_detector[0] / to_patient[0] if to_detector and to_patient and to_patient[0] else 0
    for factor in (number(header, "EstimatedRadiographicMagnificationFactor"), by_distance):
        if PLAUSIBLE_MAGNIFICATION[0] <= factor <= PLAUSIBLE_MAGNIFICATION[1] and (pair := _pair(detector, factor)):
            return Calibration(pair, "isocenter")
    return None


def _fits_field_of_view(header: Dataset, shape: tuple[int, int], at_patient: tuple[float, float]) -> bool:
    """False where the picture was resized and its spacing was not: it then no longer spans the stated field."""
    stated = numbers(header, "FieldOfViewDimensions") or _steady(
        header, "FieldOfViewSequence", "FieldOfViewDimensionsInFloat"
    )
    if not stated or min(stated) <= 0:
        return True
    # The longer sides are compared, since vendors differ on which dimension comes first.
    detector = _pair(_detector_spacing(header))
    ratio = max(stated) / max(np.multiply(shape, detector or at_patient))
    slack = 1.06 if len(stated) == 2 else 1.15  # a round field's diameter is nominal
    return bool(1 / slack <= ratio <= slack * (1 if detector else USUAL_MAGNIFICATION))


def calibration(header: Dataset, shape: tuple[int, int]) -> Calibration | None:
    """The spacing at the patient of the stored pixels, which form frames of `shape`.

    There is none if the header gives only the spacing at the detector, which would overstate every vessel, or if
    the spacing contradicts the pixels' aspect ratio or the size of the field of view.
    """
    found = _stated_calibration(header)
    if found is None or not _fits_field_of_view(header, shape, found.mm_per_pixel):
        return None
    height, width = found.mm_per_pixel
    return found if abs(height / width / pixel_aspect(header) - 1) <= 2 * SAME_ASPECT else None


def _opening(item: Dataset, device: str, form: str, shape: tuple[int, int]) -> NDArray[np.bool_] | None:
    """One shape of a shutter or collimator. DICOM counts from 1 and gives the row first."""

    def read(*keywords: str) -> list[int]:
        return [int(np.clip(n, -30000, 30000)) for keyword in keywords for n in numbers(item, keyword.format(device))]

    mask = np.zeros(shape, np.uint8)
    edges = read("{}LeftVerticalEdge", "{}UpperHorizontalEdge", "{}RightVerticalEdge", "{}LowerHorizontalEdge")
    circle = read("CenterOfCircular{}", "RadiusOfCircular{}")
    corners = read("VerticesOfThePolygonal{}")
    if form == "RECTANGULAR" and len(edges) == 4:
        cv2.rectangle(mask, (edges[0] - 1, edges[1] - 1), (edges[2] - 1, edges[3] - 1), 1, -1)
    elif form == "CIRCULAR" and len(circle) == 3:
        cv2.circle(mask, (circle[1] - 1, circle[0] - 1), max(circle[2], 0), 1, -1)
    elif form == "POLYGONAL" and len(corners) >= 6 and len(corners) % 2 == 0:
        cv2.fillPoly(mask, [np.array(corners, np.int32).reshape(-1, 2)[:, ::-1] - 1], 1)
    # Systems with no shutter in use write zeros, and a shrunken copy may keep the original's centre.
    return mask > 0 if mask.mean() > 0.05 and mask[shape[0] // 2, shape[1] // 2] else None


def shutter(header: Dataset, shape: tuple[int, int]) -> NDArray[np.bool_] | None:
    """The pixels that every shutter and collimator shape leaves open."""
    openings = [
        _opening(item, device, str(form), shape)
        for device, group in (("Shutter", "FrameDisplayShutterSequence"), ("Collimator", "CollimatorShapeSequence"))
        for item in frame_level(header, group)
        for form in values(item, f"{device}Shape")[:3]
    ]
    found = [opening for opening in openings if opening is not None]
    return np.logical_and.reduce(found) if found else None
