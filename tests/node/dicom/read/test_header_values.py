import cv2
import numpy as np
import pytest
from pydicom import dcmread, uid

from angionode.plugin import field_of_view, open_run
from tests.support.files import item, save, xa

DETECTOR = {"ImagerPixelSpacing": [0.3, 0.36]}


def enhanced(**groups):
    shared = item(**{keyword: [item(**values)] for keyword, values in groups.items()})
    return {"SOPClassUID": uid.EnhancedXAImageStorage, "SharedFunctionalGroupsSequence": [shared]}


@pytest.mark.parametrize(
    ("elements", "spacing", "method"),
    [
        ({}, None, None),
        (DETECTOR, None, None),
        ({**DETECTOR, "PixelSpacing": [0.3, 0.36]}, None, None),
        ({"PixelSpacing": [0.3, 0.3]}, None, None),
        ({**DETECTOR, "EstimatedRadiographicMagnificationFactor": 1}, None, None),
        ({**DETECTOR, "DistanceSourceToDetector": 1000, "DistanceSourceToPatient": 0}, None, None),
        ({**DETECTOR, "EstimatedRadiographicMagnificationFactor": 1.5}, (0.2, 0.24), "isocenter"),
        ({**DETECTOR, "DistanceSourceToDetector": 1200, "DistanceSourceToPatient": 800}, (0.2, 0.24), "isocenter"),
        ({**DETECTOR, "PixelSpacing": [0.25, 0.3]}, (0.25, 0.3), "calibrated"),
        ({**DETECTOR, "PixelSpacing": [0.25, 0.25]}, None, None),
        ({"PixelSpacing": [0.25, 0.25], "PixelSpacingCalibrationType": "NONE"}, None, None),
        ({**DETECTOR, "PixelSpacing": [0.25, 0.3], "PixelSpacingCalibrationType": "NONE"}, None, None),
        ({"PixelSpacing": [0.25, 0.25], "PixelSpacingCalibrationType": "FIDUCIAL"}, (0.25, 0.25), "calibrated"),
        (
            enhanced(ProjectionPixelCalibrationSequence={"ObjectPixelSpacingInCenterOfBeam": [0.125, 0.125]}),
            (0.125, 0.125),
            "object",
        ),
        (
            enhanced(
                FramePixelDataPropertiesSequence=DETECTOR,
                XRayGeometrySequence={"DistanceSourceToDetector": 1200, "DistanceSourceToIsocenter": 800},
            ),
            (0.2, 0.24),
            "isocenter",
        ),
    ],
)
def test_millimetres_are_at_the_patient_or_absent(tmp_path, elements, spacing, method):
    run = open_run(save(xa(**elements), tmp_path / "run"))
    calibration = run.grid.calibration_to_stored(run.calibration)
    if spacing is None:
        assert calibration is None
    else:
        assert (calibration.mm_per_pixel, calibration.method) == (pytest.approx(spacing), method)


@pytest.mark.parametrize(
    ("name", "mm"),
    [("spacing-calibrated", 50 / 200), ("spacing-uncalibrated", 66.67 / 200), ("ge-tube-phantom", 0.2995)],
)
def test_real_calibrations(datasets, name, mm):
    assert open_run(datasets / "xa" / f"{name}.dcm").calibration.mm_per_pixel == pytest.approx((mm, mm), abs=1e-4)


def test_shutters_intersect_and_count_rows_first(tmp_path):
    run = xa(
        ShutterShape=["RECTANGULAR", "CIRCULAR", "POLYGONAL"],
        ShutterLeftVerticalEdge=21,
        ShutterRightVerticalEdge=80,
        ShutterUpperHorizontalEdge=1,
        ShutterLowerHorizontalEdge=64,
        CenterOfCircularShutter=[31, 41],
        RadiusOfCircularShutter=28,
        VerticesOfThePolygonalShutter=[1, 1, 1, 80, 50, 80, 50, 1],
    )
    rows, columns = np.nonzero(open_run(save(run, tmp_path / "run")).shutter)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (2, 49, 20, 68)


def test_an_unused_shutter_hides_nothing(tmp_path):
    edges = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
    run = xa(ShutterShape="RECTANGULAR", **{f"Shutter{edge}Edge": 0 for edge in edges})
    assert open_run(save(run, tmp_path / "run")).shutter is None


@pytest.mark.parametrize("border", [0, 20, 128, 255])
def test_an_untagged_round_border_is_found(border):
    disc = cv2.circle(np.zeros((512, 512), np.uint8), (256, 256), 240, 1, -1) > 0
    picture = np.random.default_rng(0).normal(np.linspace(60, 200, 512), 5, (512, 512)).astype(np.uint8)
    field = field_of_view(np.where(disc, picture, np.uint8(border)))
    assert (field & ~disc).mean() < 0.01
    assert field[disc].mean() > 0.97
    assert field_of_view(picture).mean() > 0.9


def test_r_waves_from_the_pointer_and_from_the_curve(datasets, tmp_path):
    path = datasets / "xa" / "siemens-right-coronary.dcm"
    assert open_run(path).r_waves == (19, 52, 76)
    run = dcmread(path)
    del run.RWavePointer
    assert open_run(save(run, tmp_path / "run")).r_waves[-3:] == pytest.approx((20, 52, 76), abs=1)
