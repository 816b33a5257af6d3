"""Which objects are runs, and which instances make one run together."""

import numpy as np
import pytest
from pydicom import dcmread, uid

import angionode
from angionode.dicom.read.instance import OWN_RESULT, open_frames
from angionode.dicom.read.series import series_key, split_into_runs
from angionode.errors import InputError, NotAngiographyError
from angionode.inputs import Input, open_run
from tests.support.files import decoded, real_cine, save, save_series, small_frames, smooth_frames, xa


@pytest.mark.parametrize(
    "sop_class",
    [
        uid.SecondaryCaptureImageStorage,
        uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
        uid.XRayRadiofluoroscopicImageStorage,
        "1.2.840.10008.5.1.4.1.1.12.3",
        "1.3.12.2.1107.5.9.1",
    ],
)
def test_an_image_of_any_class_is_a_run_if_it_says_xa(tmp_path, sop_class):
    assert np.array_equal(decoded(save(xa(SOPClassUID=sop_class, Modality="XA"), tmp_path / "run")), small_frames())
    with pytest.raises(NotAngiographyError) as dropped:
        open_frames(save(xa(SOPClassUID=sop_class, Modality="RF"), tmp_path / "run"))
    assert dropped.value.kind == (uid.UID(sop_class).name if sop_class.startswith("1.2.") else "unknown class")


def test_what_is_no_image_is_no_run(tmp_path):
    raw = xa(SOPClassUID=uid.RawDataStorage, Modality="XA")
    del raw.Rows, raw.PixelData
    with pytest.raises(NotAngiographyError, match="Raw Data Storage"):
        open_frames(save(raw, tmp_path / "raw"))


def test_the_products_own_objects_are_no_runs_even_if_a_pacs_calls_them_xa(tiny, tmp_path):
    (result,) = angionode.analyze(save(xa(), tmp_path / "run"), tmp_path / "out", plugins=["tiny"])
    for name in ("seg", "sr", "key-image"):
        own = dcmread(result.folder / f"{name}.dcm")
        own.Modality = "XA"
        with pytest.raises(NotAngiographyError) as dropped:
            open_frames(save(own, tmp_path / "again"))
        assert dropped.value.kind == OWN_RESULT


def test_an_instance_for_each_frame_is_one_run(tmp_path):
    frames = smooth_frames(12)
    paths = save_series(frames, tmp_path, lambda n: {"ContentTime": f"101010.{n * 8:02}"}, FrameTime=None)
    copy = tmp_path / "copy"
    copy.write_bytes(paths[4].read_bytes())
    cine = save(xa(SeriesInstanceUID=dcmread(paths[0]).SeriesInstanceUID), tmp_path / "cine")
    assert split_into_runs([*sorted(paths), copy, cine]) == [tuple(paths), (cine,)]
    assert series_key(dcmread(cine)) is None
    run = open_run(Input.of(paths))
    assert np.array_equal(decoded(Input.of(paths)), frames)
    assert run.frame_rate == pytest.approx(12.5, abs=0.01)
    header, frame = run.instance_of(7)
    assert (header.SOPInstanceUID, frame) == (dcmread(paths[7]).SOPInstanceUID, 0)
    paths[5].write_bytes(paths[5].read_bytes()[:-100])
    with pytest.raises(InputError, match="instance 6 of the series: the Pixel Data is truncated"):
        decoded(Input.of(paths))


@pytest.mark.parametrize(
    "each",
    [
        lambda n: {"ContentTime": f"10{10 + n // 8}10"},
        lambda n: {"AcquisitionNumber": n // 8, "InstanceNumber": n % 8},
        lambda n: {"PositionerPrimaryAngle": 30 * (n // 8)},
        lambda n: {"PatientID": str(n // 8)},
    ],
    ids=["time", "acquisition", "angle", "patient"],
)
def test_two_runs_in_one_series_stay_apart(tmp_path, each):
    paths = save_series(smooth_frames(16), tmp_path, each)
    assert split_into_runs(paths) == [tuple(paths[:8]), tuple(paths[8:])]


def test_a_few_frames_and_frames_minutes_apart_are_stills(tmp_path):
    few = save_series(smooth_frames(5), tmp_path / "few")
    slow = save_series(smooth_frames(9), tmp_path / "slow", lambda n: {"AcquisitionTime": f"10{10 + n}00"})
    assert split_into_runs(few + slow) == [(path,) for path in few + slow]


def test_real_stills_are_told_from_a_real_run_by_their_pixels(datasets, tmp_path):
    names = [f"p4-run{n}" for n in range(1, 7)] + [f"p6-run{n}" for n in range(1, 5)]
    stills = save_series([real_cine(datasets, name)[15] for name in names], tmp_path / "stills")
    run = save_series(real_cine(datasets, "p8-run2"), tmp_path / "run")
    assert split_into_runs(stills + run) == [*((path,) for path in stills), tuple(run)]
