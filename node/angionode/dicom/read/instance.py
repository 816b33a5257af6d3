"""An XA or Enhanced XA file as a run."""

from pathlib import Path

from pydicom import FileDataset, uid

from angionode.dicom.read import geometry, timing
from angionode.dicom.read.header import functional_group, items, read_header, text
from angionode.dicom.read.pixels import DicomFrames
from angionode.errors import InputError, NotAngiographyError
from angionode.run import Run

XA_CLASSES = (uid.XRayAngiographicImageStorage, uid.EnhancedXAImageStorage)


def open_frames(path: Path) -> tuple[FileDataset, DicomFrames]:
    """Check that a file is a whole XA instance, without decoding it."""
    header, position = read_header(path)
    for keyword, name in (("SOPClassUID", "SOP Class UID"), ("SOPInstanceUID", "SOP Instance UID")):
        found = text(header, keyword) or text(header.file_meta, f"MediaStorage{keyword}")
        if not found or len(found) > 64 or not found.isascii() or not found.isprintable() or "\\" in found:
            raise InputError(f"the header is truncated or damaged: it has no usable {name}")
        header.add_new(keyword, "UI", found)
    if header.SOPClassUID not in XA_CLASSES:
        name = header.SOPClassUID.name if header.SOPClassUID.keyword else "of an unknown class"
        if text(header.file_meta, "MediaStorageSOPClassUID") in XA_CLASSES and not header.SOPClassUID.keyword:
            raise InputError("the header is truncated or damaged: it has no usable SOP Class UID")
        raise NotAngiographyError(f"not an X-ray angiography run: the object is {name}")
    return header, DicomFrames(path, header, position)


def open_dicom(path: Path) -> Run:
    header, frames = open_frames(path)
    rate = timing.frame_rate(header)
    regions = [
        text(region, "CodeMeaning")
        for item in (header, *functional_group(header, "FrameAnatomySequence")[:1])
        for region in items(item, "AnatomicRegionSequence")
    ]
    return Run(
        frames,
        frames.shape,
        frame_rate=rate,
        r_waves=timing.r_waves(header, len(frames), rate),
        calibration=geometry.calibration(header),
        shutter=geometry.shutter(header, frames.shape),
        body_part=next(filter(None, (text(header, "BodyPartExamined"), *regions)), None),
        header=header,
    )
