"""A real cine, stored in each way that real systems store one, gives the result of the clean file."""

import subprocess
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

import angionode
from angionode.plugin import Run
from angionode_coronary.measure import measure_run
from angionode_coronary.research.evaluation.tubes import narrowed_tube, radiograph
from angionode_coronary.research.scores import dice
from angionode_coronary.working import working_frame
from tests.support.files import in_a_viewer, item, real_cine, save, save_series, with_graphics, xa
from tests.support.needs import program

CINE, FILLED = "p2-run3", 14
SCALE = {"ImagerPixelSpacing": [0.4, 0.4], "DistanceSourceToDetector": 1000, "DistanceSourceToPatient": 750}
TIMED = {"FrameTime": 130, **SCALE}
WHOLE = np.s_[:, :]


def dicom(make):
    return lambda frames, folder: save(make(frames), folder / "run.dcm")


def animation(name):
    def build(frames, folder):
        first, *others = map(Image.fromarray, frames)
        first.save(folder / name, save_all=True, append_images=others, duration=130, compress_level=1)

    return build


def overshooting(frames):
    bright = np.clip(frames * (1023 / np.percentile(frames, 99)), 0, 1023).astype(np.uint16)
    return xa(bright, uid.JPEGExtended12Bit, 10, **TIMED)


def padded(frames):
    cut = frames[:, :511, :507]
    return xa(cut, PixelData=b"".join(frame.tobytes() + b"\0" for frame in cut), **TIMED)


def with_a_negative_sign(frames):
    group = item(FramePixelDataPropertiesSequence=[item(PixelIntensityRelationshipSign=-1)])
    return xa(255 - frames, SOPClassUID=uid.EnhancedXAImageStorage, SharedFunctionalGroupsSequence=[group], **TIMED)


def tall(frames):
    wide = np.stack([cv2.resize(frame, (1024, 512), interpolation=cv2.INTER_CUBIC) for frame in frames])
    return xa(wide, **TIMED | {"ImagerPixelSpacing": [0.4, 0.2]})


def zipped_disc(frames, folder):
    (disc := folder / ".disc").mkdir()
    save(xa(frames, StudyDate="20200101", StudyTime="10", StudyID="1", **TIMED), disc / "IM1")
    subprocess.run([program("dcmmkdir"), "-q", "+I", "IM1"], cwd=disc, check=True)
    with zipfile.ZipFile(folder / "disc.zip", "w") as archive:
        archive.write(disc / "DICOMDIR", "DICOMDIR")
        archive.write(disc / "IM1", "IM1.dcm")


def turned(frames, folder):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(frames[FILLED])).save(folder / "still.png", exif=exif)


def still(make):
    return lambda frames, folder: cv2.imwrite(str(folder / "still.png"), make(frames[FILLED]))


def enlarged(frame):
    return cv2.resize(frame, (760, 760), interpolation=cv2.INTER_CUBIC)


CLEAN = {"run": dicom(lambda f: xa(f, **TIMED)), "still": still(np.asarray), "large still": still(enlarged)}
# How each is built, which clean file it must read like, and where that one's picture lies in it.
KINDS = {
    "high bit": (dicom(lambda f: xa(f.astype(np.uint16) << 8, bits=12, HighBit=15, **TIMED)), "run", WHOLE),
    "lossy overshoot": (dicom(overshooting), "run", WHOLE),
    "padded frames": (dicom(padded), "run", WHOLE),
    "inverse shape": (dicom(lambda f: xa(255 - f, PresentationLUTShape="INVERSE", **TIMED)), "run", WHOLE),
    "negative sign": (dicom(with_a_negative_sign), "run", WHOLE),
    "grey as RGB": (dicom(lambda f: xa(np.repeat(f[..., None], 3, -1), **TIMED)), "run", WHOLE),
    "tall pixels": (dicom(tall), "run", WHOLE),
    "deflate": (dicom(lambda f: xa(f, uid.DeflatedExplicitVRLittleEndian, **TIMED)), "run", WHOLE),
    "HTJ2K": (dicom(lambda f: xa(f, uid.HTJ2KLosslessRPCL, **TIMED)), "run", WHOLE),
    "capture": (
        dicom(lambda f: xa(f, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="XA", **TIMED)),
        "run",
        WHOLE,
    ),
    "single frames": (lambda frames, folder: save_series(frames, folder, **TIMED), "run", WHOLE),
    "zipped disc": (zipped_disc, "run", WHOLE),
    "animated PNG": (animation("run.png"), "run", WHOLE),
    "bars": (dicom(lambda f: xa(np.pad(f, ((0, 0), (0, 0), (199, 199))), **TIMED)), "run", np.s_[:, 199:711]),
    "graphics": (dicom(lambda f: xa(with_graphics(f), **TIMED)), "run", WHOLE),
    "turned": (turned, "still", WHOLE),
    "16-bit colour": (still(lambda frame: np.dstack([frame * np.uint16(257)] * 3)), "still", WHOLE),
    "viewer": (still(in_a_viewer), "large still", np.s_[100:860, 520:1280]),
}


@pytest.fixture(scope="module")
def results(datasets, tmp_path_factory):
    top, frames = tmp_path_factory.mktemp("kinds"), real_cine(datasets, CINE)[8:40]
    builders = CLEAN | {name: build for name, (build, *_) in KINDS.items()}
    for name, build in builders.items():
        (top / "in" / name).mkdir(parents=True)
        build(frames, top / "in" / name)
    found = angionode.analyze(top / "in", top / "out")
    assert len(found) == len(builders)
    return {each.input.relative_to(top / "in").parts[0]: each for each in found}


def vessels(result, window=WHOLE):
    return cv2.imread(str(result.folder / "vessels.png"), cv2.IMREAD_GRAYSCALE)[window]


@pytest.mark.parametrize("kind", KINDS)
def test_it_reads_like_the_clean_file(results, kind):
    _, name, window = KINDS[kind]
    found, clean = results[kind].data, results[name].data
    assert (found["status"], found["artery"], found["key_frames"]) == ("analyzed", "left", clean["key_frames"])
    expected, mask = vessels(results[name]), vessels(results[kind], window)
    if kind == "padded frames":
        expected = expected[:511, :507]
    assert dice(cv2.resize(mask, expected.shape[::-1]) > 127, expected > 0) >= 0.95
    if kind == "graphics":
        return  # the text covers this run's lesion
    corner, zoom = [part.start or 0 for part in window[::-1]], np.divide(expected.shape, mask.shape)[::-1]
    lesion = max(clean["lesions"], key=lambda each: each["certainty"] or 0)

    def distance(other):
        return np.hypot(*(np.subtract((other["x"], other["y"]), corner) * zoom - (lesion["x"], lesion["y"])))

    same = min(found["lesions"], key=distance)
    assert distance(same) < 15
    assert same["percent_stenosis"] == pytest.approx(lesion["percent_stenosis"], abs=5)
    if found["calibration"]:
        assert same["reference_mm"] == pytest.approx(lesion["reference_mm"], rel=0.03)


def test_a_frame_is_cropped_to_its_picture_and_masks_go_back(datasets):
    frame = real_cine(datasets, CINE)[28]
    bare, barred = working_frame(frame), working_frame(np.pad(frame, ((40, 40), (199, 199))))
    assert (bare.scale, barred.scale, barred.corner.tolist()) == (1, 1, [199, 40])
    both = bare.field & barred.field
    assert np.array_equal(bare.image[both], barred.image[both])
    assert both.mean() > 0.9
    mask = np.zeros((512, 512), bool)
    mask[300, 100] = True
    assert np.argwhere(barred.mask_to_source(mask)).tolist() == [[340, 299]]
    assert barred.points_to_source([100, 300]).tolist() == [299, 340]
    assert working_frame(np.pad(frame, 20)).corner.tolist() == [0, 0], "a thin margin is not worth a crop"


def test_a_subtracted_run_reads_no_tighter_than_a_plain_one():
    errors = {"plain": [], "subtracted": [], "not told": []}
    for seed in range(12):
        tube, _, percent = narrowed_tube(rng := np.random.default_rng(seed))
        plain = radiograph(np.full((512, 512), 170.0), [tube], (), rng)
        depth = np.log(170 / plain)
        subtracted = np.clip(150 - 135 * depth / depth.max(), 0, 255).round().astype(np.uint8)
        for name, frame in (("plain", plain), ("subtracted", subtracted), ("not told", subtracted)):
            run = Run([frame], frame.shape, logarithmic=name == "subtracted")
            found = measure_run(run, tuple(tube.points[30]), tuple(tube.points[-30]))
            errors[name].append(found["percent_stenosis"] - percent)
    bias = {name: np.mean(each) for name, each in errors.items()}
    assert bias["subtracted"] == pytest.approx(bias["plain"], abs=1)
    assert bias["not told"] > bias["plain"] + 1.2, "or these pictures would prove nothing"
