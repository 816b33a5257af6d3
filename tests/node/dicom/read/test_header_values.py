import cv2
import numpy as np
import pytest
from pydicom import dcmread, uid

from angionode.plugin import field_of_view, open_run
from tests.support.files import decoded, item, save, smooth_frames, xa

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


@pytest.mark.parametrize(
    "elements",
    [
        {"ImagerPixelSpacing": [0.4, 0.2]},
        {"PixelSpacing": [0.4, 0.2]},
        {"PixelAspectRatio": [2, 1], "ImagerPixelSpacing": [0.4, 0.4]},
        {"NominalScannedPixelSpacing": [0.4, 0.2], "PixelAspectRatio": [1, 1]},
        enhanced(FramePixelDataPropertiesSequence={"ImagerPixelSpacing": [0.4, 0.2]}),
        enhanced(PixelMeasuresSequence={"PixelSpacing": [0.4, 0.2]}),
    ],
)
def test_pixels_are_made_square_by_any_tag(tmp_path, elements):
    frames = smooth_frames(2, (512, 512))
    run = open_run(save(xa(frames.repeat(2, axis=2), **elements), tmp_path / "run"))
    assert (run.shape, run.grid.stored_shape) == ((512, 512), (512, 1024))
    assert np.array_equal(run.frames[1], frames[1])


def test_masks_points_shutters_and_millimetres_go_between_the_grids(tmp_path):
    edges = {"LeftVertical": 21, "RightVertical": 100, "UpperHorizontal": 11, "LowerHorizontal": 54}
    elements = {f"Shutter{name}Edge": edge for name, edge in edges.items()} | {"ShutterShape": "RECTANGULAR"}
    elements |= {"ImagerPixelSpacing": [0.6, 0.3], "EstimatedRadiographicMagnificationFactor": 1.5}
    run = open_run(save(xa(smooth_frames(2, (64, 128)), **elements), tmp_path / "run"))
    assert (run.shape, run.calibration.mm_per_pixel) == ((128, 128), pytest.approx((0.2, 0.2)))
    assert cv2.boundingRect(run.shutter.view(np.uint8)) == (20, 20, 80, 88)
    assert cv2.boundingRect(run.grid.mask_to_stored(run.shutter).view(np.uint8)) == (20, 10, 80, 44)
    assert run.grid.points_to_stored([[7, 20.5]]).tolist() == [[7, 10]]
    assert run.grid.points_from_stored([7, 10]).tolist() == [7, 20.5]
    speck = np.zeros(run.shape, bool)
    speck[20, 7] = True
    assert np.argwhere(run.grid.mask_to_stored(speck)).tolist() == [[10, 7]]


def test_a_resized_picture_that_kept_its_spacing_has_no_millimetres(datasets, tmp_path):
    run = dcmread(datasets / "xa" / "ge-tube-phantom.dcm")
    half = np.ascontiguousarray(decoded(datasets / "xa" / "ge-tube-phantom.dcm")[:, ::2, ::2])
    run.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    run.set_pixel_data(half, "MONOCHROME2", 8)
    assert open_run(save(run, tmp_path / "run")).calibration is None
    run.ImagerPixelSpacing = [0.78125, 0.78125]
    assert open_run(save(run, tmp_path / "run")).calibration.mm_per_pixel == pytest.approx((0.599, 0.599), abs=1e-3)
