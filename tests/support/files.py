"""Small XA files, built the ways that real systems write them."""

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate

from angionode.dicom.read.instance import XA_CLASSES
from angionode.dicom.write.xa import xa_instance
from angionode.inputs import open_run

NAME, PATIENT_ID = "Secretsson^Hemlig", "SECRET-4711"
DARK_FRAME = 3

ENCODERS = {
    uid.JPEGLosslessSV1: lambda f, bits: imagecodecs.jpeg8_encode(f, lossless=True, predictor=1, bitspersample=bits),
    uid.JPEGLossless: lambda f, bits: imagecodecs.jpeg8_encode(f, lossless=True, predictor=6, bitspersample=bits),
    uid.JPEGLSLossless: lambda f, bits: imagecodecs.jpegls_encode(f),
    uid.JPEG2000Lossless: lambda f, bits: imagecodecs.jpeg2k_encode(f, codecformat="j2k", bitspersample=bits),
    uid.HTJ2KLossless: lambda f, bits: imagecodecs.htj2k_encode(f, reversible=True),
    uid.HTJ2KLosslessRPCL: lambda f, bits: imagecodecs.htj2k_encode(f, reversible=True),
    uid.HTJ2K: lambda f, bits: imagecodecs.htj2k_encode(f, reversible=False),
    uid.JPEGBaseline8Bit: lambda f, bits: imagecodecs.jpeg8_encode(f, level=95),
    uid.JPEGExtended12Bit: lambda f, bits: imagecodecs.jpeg8_encode(f, level=95, bitspersample=12),
}
LOSSLESS = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.DeflatedExplicitVRLittleEndian,
]


def small_frames(count=5, shape=(64, 80), bits=8):
    """Bright noise, with a dark bar in one frame that is not the first."""
    frames = np.random.default_rng(0).integers(200, 210, (count, *shape))
    frames[min(DARK_FRAME, count - 1), 20:30, 10:50] = 30
    return (frames << (bits - 8)).astype(np.uint8 if bits == 8 else np.uint16)


def smooth_frames(count=10, shape=(96, 128), seed=0):
    """8-bit frames that follow each other as a run's do: one soft background, and a dark bar that moves."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 3)
    frames = np.repeat(cv2.normalize(noise, None, 110, 240, cv2.NORM_MINMAX)[None], count, axis=0)
    for index, frame in enumerate(frames):
        frame[20 + index : 26 + index, 10:50] = 30 - index % 20
    return frames.astype(np.uint8)


def real_cine(datasets, name="p4-run6"):
    paths = sorted((datasets / "cines" / name).glob("*.jpg"))
    return np.stack([cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths])


def decoded(source):
    frames = open_run(source).frames
    return np.stack([frames[index] for index in range(len(frames))])


def save_series(frames, folder, each=lambda index: {}, **elements):
    """One instance for each frame, under names that are not in frame order. `each` gives a frame's own elements."""
    folder.mkdir(parents=True, exist_ok=True)
    shared = {"StudyInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid(), **elements}
    runs = [xa(frame[None], **(shared | {"InstanceNumber": n + 1} | each(n))) for n, frame in enumerate(frames)]
    return [save(run, folder / f"I{len(runs) - n}") for n, run in enumerate(runs)]


def xa(frames=None, syntax=uid.ExplicitVRLittleEndian, bits=None, fragments=1, **elements):
    frames = small_frames() if frames is None else frames
    run = xa_instance(frames if frames.ndim == 3 else frames[..., 0])
    if frames.ndim == 4:
        run.SamplesPerPixel, run.PlanarConfiguration, run.PhotometricInterpretation = 3, 0, "RGB"
        run.PixelData = frames.tobytes()
    run.PatientName, run.PatientID = NAME, PATIENT_ID
    if bits:
        run.BitsStored, run.HighBit = bits, bits - 1
    if syntax == uid.RLELossless:
        run.compress(syntax, generate_instance_uid=False)
    elif syntax in ENCODERS:
        encoded = [bytes(ENCODERS[syntax](frame, run.BitsStored)) for frame in frames]
        run.add_new("PixelData", "OB", encapsulate(encoded, fragments, has_bot=fragments == 1))
        run["PixelData"].is_undefined_length = True
    elif syntax == uid.ExplicitVRBigEndian:
        run.PixelData = frames.byteswap().tobytes()
    run.file_meta.TransferSyntaxUID = syntax
    if elements.get("SOPClassUID", run.SOPClassUID) not in XA_CLASSES:
        run.Modality = "OT"  # an image of any class is a run if it says XA
    for keyword, value in elements.items():
        setattr(run, keyword, value)
    return run


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def save(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return path


def relabelled_as_xa(source, path):
    dataset = dcmread(source)
    dataset.SOPClassUID = uid.XRayAngiographicImageStorage
    return save(dataset, path)


def with_malformed_item(path):
    """A sequence item whose element claims to be longer than the item."""
    save(xa(ReferencedImageSequence=[item(ReferencedSOPInstanceUID="1.2.3.44")]), path)
    path.write_bytes(path.read_bytes().replace(b"UI\x08\x001.2.3.44", b"UI\x40\x001.2.3.44"))
    return path


def with_graphics(frames, ink=255):
    """512-pixel frames with a name, a frame counter and a scrolling ECG trace burned in."""
    frames, x = frames.copy(), np.arange(512)
    for index, frame in enumerate(frames):
        for row, line in enumerate(("SAMPLE, NAME 1950", "RAO 30 CRA 20", f"Frame {index + 1}")):
            cv2.putText(frame, line, (15, 35 + 26 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, ink, 2)
        phase = (x + 17 * index) % 100
        y = 440 - 55 * np.exp(-(((phase - 30) / 2.5) ** 2)) - 12 * np.exp(-(((phase - 65) / 7) ** 2))
        cv2.polylines(frame, [np.c_[x, y].astype(np.int32)], False, ink, 2)
    return frames


def in_a_viewer(frame, background=0):
    """A screen that shows the frame at 760 pixels from row 100 and column 520, among tools, previews and text."""
    screen = np.full((1000, 1500), background, np.uint8)
    screen[:48], screen[940:], screen[48:940, 1330:] = 200, 45, 90
    for top in (70, 240):
        screen[top : top + 150, 1340:1490] = cv2.resize(frame, (150, 150), interpolation=cv2.INTER_AREA)
    for row in range(8):
        cv2.putText(screen, f"{NAME} {row}", (30, 130 + 24 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 1)
    screen[100:860, 520:1280] = cv2.resize(frame, (760, 760), interpolation=cv2.INTER_CUBIC)
    return cv2.rectangle(screen, (500, 80), (1300, 880), 180)
