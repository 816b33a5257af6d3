"""Small XA files, built the ways that real systems write them."""

import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate

from angionode.dicom.read.instance import XA_CLASSES
from angionode.dicom.write.xa import xa_instance

NAME, PATIENT_ID = "Secretsson^Hemlig", "SECRET-4711"
DARK_FRAME = 3

ENCODERS = {
    uid.JPEGLosslessSV1: lambda f, bits: imagecodecs.jpeg8_encode(f, lossless=True, predictor=1, bitspersample=bits),
    uid.JPEGLossless: lambda f, bits: imagecodecs.jpeg8_encode(f, lossless=True, predictor=6, bitspersample=bits),
    uid.JPEGLSLossless: lambda f, bits: imagecodecs.jpegls_encode(f),
    uid.JPEG2000Lossless: lambda f, bits: imagecodecs.jpeg2k_encode(f, codecformat="j2k", bitspersample=bits),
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
]


def small_frames(count=5, shape=(64, 80), bits=8):
    """Bright noise, with a dark bar in one frame that is not the first."""
    frames = np.random.default_rng(0).integers(200, 210, (count, *shape))
    frames[min(DARK_FRAME, count - 1), 20:30, 10:50] = 30
    return (frames << (bits - 8)).astype(np.uint8 if bits == 8 else np.uint16)


def xa(frames=None, syntax=uid.ExplicitVRLittleEndian, bits=None, fragments=1, **elements):
    frames = small_frames() if frames is None else frames
    run = xa_instance(frames)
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
