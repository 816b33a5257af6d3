import os
import subprocess

import highdicom
import numpy as np
import pytest
from pydicom import DataElement, dcmread, uid
from pydicom.valuerep import PersonName

from angionode.dicom.read.header import numbers, values
from angionode.results.folder import read_results
from angionode.results.pipeline import Pipeline
from tests.support.files import DARK_FRAME, save, small_frames, xa
from tests.support.needs import dciodvfy_errors
from tests.support.network import ANGIONODE

NAMES = ("seg", "sr", "key-image")


@pytest.fixture
def answer(tiny, tmp_path):
    def answer(run, **options):
        Pipeline(["tiny"], {"tiny": options}).analyse(save(run, tmp_path / "run.dcm"), tmp_path)
        assert read_results(tmp_path)[0]["reason"] is None
        return [dcmread(tmp_path / f"{name}.dcm") for name in NAMES]

    return answer


def source_references(dataset, run):
    items = [each for element in dataset.iterall() if element.VR == "SQ" for each in element.value]
    return [each for each in items if each.get("ReferencedSOPInstanceUID") == run.SOPInstanceUID]


@pytest.mark.parametrize("spacing", [{}, {"PixelSpacing": [0.2, 0.2], "PixelSpacingCalibrationType": "FIDUCIAL"}])
def test_the_objects_cite_the_frame_and_hold_its_mask(answer, tmp_path, spacing):
    run = xa(**spacing)
    seg, report, key_image = answer(run)
    for each in (seg, report, key_image):
        references = source_references(each, run)
        assert {r.ReferencedSOPClassUID for r in references} == {run.SOPClassUID}
        assert {r.get("ReferencedFrameNumber") for r in references} - {None} == {DARK_FRAME + 1}
    if not spacing:  # as docs/results.md advises
        del seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence
    read_back = highdicom.seg.Segmentation.from_dataset(seg)
    mask = read_back.get_pixels_by_source_frame(run.SOPInstanceUID, [DARK_FRAME + 1])
    assert np.array_equal(mask.squeeze(), small_frames()[DARK_FRAME] < 100)
    assert seg.SegmentationType == "BINARY"
    content = highdicom.sr.srread(tmp_path / "sr.dcm").content
    assert content.get_volumetric_roi_measurement_groups()[0].get_measurements()[0].value == 400
    assert content.get_planar_roi_measurement_groups()[0].roi.value.tolist() == [[1.5, 2.5], [30.5, 40.5]]


def test_each_object_is_a_new_series_that_names_its_maker(answer):
    run = xa()
    objects = answer(run, version="model-7")
    assert len({each.SeriesInstanceUID for each in (run, *objects)}) == 4
    for each in objects:
        assert (each.StudyInstanceUID, each.PatientID) == (run.StudyInstanceUID, run.PatientID)
        assert "research use only" in each.SeriesDescription
        assert each.ManufacturerModelName == "angionode tiny"
        assert "model-7" in each.SoftwareVersions


def test_uids_follow_from_the_instance_the_model_and_the_options(answer):
    def uids(run, **options):
        return {value for each in answer(run, **options) for value in (each.SOPInstanceUID, each.SeriesInstanceUID)}

    run = xa()
    first = uids(run)
    assert uids(run) == first
    assert not first & (uids(xa()) | uids(run, version="2") | uids(run, other="setting"))


@pytest.mark.parametrize(
    "elements",
    [
        {},
        {"frames": small_frames(1)},
        {"frames": small_frames(shape=(65, 67))},
        {"SOPClassUID": uid.EnhancedXAImageStorage, "FrameOfReferenceUID": "1.2.3"},
        {"ImagerPixelSpacing": [0.3, 0.3], "EstimatedRadiographicMagnificationFactor": 1.3},
        {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyDate": "1994.10.16", "StudyTime": "10:10:10"},
        {"PatientName": None, "PatientID": None, "PatientOrientation": ["L", "F"], "SeriesNumber": -4},
        {"syntax": uid.JPEGBaseline8Bit},
    ],
    ids=["plain", "one frame", "odd size", "enhanced", "calibrated", "odd values", "no patient", "lossy"],
)
def test_dciodvfy_finds_no_error(answer, tmp_path, elements):
    answer(xa(**elements))
    assert [error for name in NAMES for error in dciodvfy_errors(tmp_path / f"{name}.dcm")] == []


def test_old_dates_are_rewritten(answer):
    seg = answer(xa(StudyDate="1994.10.16", StudyTime="08:30:00"))[0]
    assert (seg.StudyDate, seg.StudyTime) == ("19941016", "083000")


def test_no_spacing_is_invented(answer):
    seg = answer(xa(ImagerPixelSpacing=[0.3, 0.3]))[0]
    assert "PixelSpacing" not in {element.keyword for element in seg.iterall()}
    assert len(seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]), "or OHIF's page goes blank"


@pytest.mark.parametrize(
    ("elements", "ratios", "methods"),
    [
        ({"syntax": uid.JPEGBaseline8Bit}, [], ["ISO_10918_1"]),
        ({"syntax": uid.HTJ2K, "LossyImageCompressionRatio": 8.5}, [8.5], ["ISO_15444_15"]),
        (
            {
                "LossyImageCompression": "01",
                "LossyImageCompressionRatio": [10, 2.5],
                "LossyImageCompressionMethod": ["ISO_10918_1", "ISO_15444_1"],
            },
            [10, 2.5],
            ["ISO_10918_1", "ISO_15444_1"],
        ),
    ],
)
def test_the_sources_lossy_ratio_and_method_are_copied(answer, tmp_path, elements, ratios, methods):
    seg, _, key_image = answer(xa(**elements))
    for each in (seg, key_image):
        assert each.LossyImageCompression == "01"
        assert numbers(each, "LossyImageCompressionRatio") == ratios
        assert values(each, "LossyImageCompressionMethod") == methods
        assert dciodvfy_errors(each.filename) == []


@pytest.mark.parametrize(
    ("elements", "stated"),
    [
        ({"BurnedInAnnotation": "NO"}, "YES"),
        ({"PatientID": "", "BurnedInAnnotation": "NO"}, "NO"),
        ({"PatientID": "", "BurnedInAnnotation": "YES"}, "YES"),
        ({"PatientID": ""}, None),
    ],
)
def test_burned_in_annotation_is_truthful(answer, elements, stated):
    """The strip under the picture has the Patient ID, if there is one."""
    assert answer(xa(**elements))[2].get("BurnedInAnnotation") == stated


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (None, "Müller^Jörg".encode("latin-1")),
        (None, "Иванов^Иван".encode()),
        ("ISO_IR 100", "Müller^Jörg".encode("latin-1")),
        ("ISO_IR 192", b"Broken^\xff\xfe"),
        ("GB18030", "Wang^Xiao=王^小東".encode("gb18030")),
        (["", "ISO 2022 IR 87"], b"Yamada^Tarou=\x1b$B;3ED\x1b(B^\x1b$BB@O:\x1b(B"),
        (["ISO 2022 IR 6", "ISO 2022 IR 149"], b"Hong^Gildong=\x1b$)C\xfb\xf3^\x1b$)C\xd1\xce\xd4\xd7"),
        ("NO SUCH SET", b"Odd^N\xe4me"),
    ],
)
def test_the_name_is_kept_byte_for_byte(answer, character_set, name, syntax):
    run = xa(syntax=syntax, **({"SpecificCharacterSet": character_set} if character_set else {}))
    run["PatientName"] = DataElement("PatientName", "PN", PersonName(name), already_converted=True)
    for each in answer(run):
        assert each.get_item("PatientName").value.rstrip(b" ") == name
        assert each.get("SpecificCharacterSet") == character_set


@pytest.mark.parametrize("kilobytes", [4, 40, 300])
def test_a_disk_that_fills_is_not_the_runs_fault(tiny, namespace, tmp_path, kilobytes):
    """The error must be raised, so that the node tries again, and must not be recorded as a failed run."""
    (out := tmp_path / "out").mkdir()
    source = save(xa(small_frames(5, (512, 512))), tmp_path / "run.dcm")
    small_disk = "unshare", "-m", "sh", "-c", f'mount -t tmpfs -o size={kilobytes}k small "$0" && exec "$@"', out
    command = [*namespace.prefix, *small_disk, *ANGIONODE, "analyze", source, "--out", out]
    ended = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "ANGIONODE_PLUGINS": "tiny"})
    assert (ended.returncode, ended.stderr.strip()) == (2, f"angionode: {out}: No space left on device")
