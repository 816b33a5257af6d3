"""Generated frames as an XA instance."""

from typing import Any

from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid


def xa_instance(frames: NDArray[Any], frame_rate: float = 15) -> Dataset:
    """A minimal instance, in a new study of a made-up patient, from unsigned (frame, row, column) values."""
    run = Dataset()
    run.file_meta = FileMetaDataset()
    run.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    run.SOPClassUID, run.Modality = uid.XRayAngiographicImageStorage, "XA"
    run.SOPInstanceUID, run.SeriesInstanceUID, run.StudyInstanceUID = (uid.generate_uid(None) for _ in range(3))
    run.ImageType = ["ORIGINAL", "PRIMARY", "SINGLE PLANE"]
    run.PatientName, run.PatientID = "Generated^Run", "GENERATED"
    run.NumberOfFrames, run.Rows, run.Columns = frames.shape
    run.FrameTime, run.FrameIncrementPointer = f"{1000 / frame_rate:.3f}", "FrameTime"
    run.SamplesPerPixel, run.PhotometricInterpretation, run.PixelRepresentation = 1, "MONOCHROME2", 0
    run.BitsAllocated = run.BitsStored = 8 * frames.itemsize
    run.HighBit = run.BitsStored - 1
    run.add_new("PixelData", "OB" if frames.itemsize == 1 else "OW", frames.tobytes())
    return run
