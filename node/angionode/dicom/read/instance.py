"""DICOM instances as a run."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray
from pydicom import FileDataset, uid

from angionode import about, limits
from angionode.dicom.read import geometry, timing
from angionode.dicom.read.grey import GreyFrames, is_logarithmic
from angionode.dicom.read.header import frame_level, items, read_header, text
from angionode.dicom.read.pixels import StoredFrames, transfer_syntax
from angionode.errors import InputError, NotAngiographyError
from angionode.files import File
from angionode.grid import Grid
from angionode.recent import RecentFrames
from angionode.run import Frames, Run

XA_CLASSES = (uid.XRayAngiographicImageStorage, uid.EnhancedXAImageStorage)
OWN_RESULT = f"a result of {about.NAME}"
# They may say XA and hold pixels, but those are masks, maps or slices of a volume.
_NO_PROJECTIONS = (uid.SegmentationStorage, uid.ParametricMapStorage, uid.XRay3DAngiographicImageStorage)


def sop_class(header: FileDataset) -> uid.UID:
    """The SOP Class UID, from the data set or else from the file meta information."""
    return uid.UID(text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID"))


def is_own_result(header: FileDataset) -> bool:
    """Whether this product wrote the object as a result."""
    return sop_class(header) not in XA_CLASSES and (
        text(header, "Manufacturer") == about.NAME or about.NOTICE in text(header, "ImageComments")
    )


def is_run(header: FileDataset) -> bool:
    """Whether the object is XA by its class, or is any other image whose Modality is XA and that is not our own."""
    if sop_class(header) in XA_CLASSES:
        return True
    is_image = "Rows" in header and sop_class(header) not in _NO_PROJECTIONS
    return is_image and text(header, "Modality").upper() == "XA" and not is_own_result(header)


def _checked_header(file: File) -> tuple[FileDataset, int]:
    header, position = read_header(file)
    for keyword, name in (("SOPClassUID", "SOP Class UID"), ("SOPInstanceUID", "SOP Instance UID")):
        found = text(header, keyword) or text(header.file_meta, f"MediaStorage{keyword}")
        if not found or len(found) > 64 or not found.isascii() or not found.isprintable() or "\\" in found:
            raise InputError(f"the header is truncated or damaged: it has no usable {name}")
        header.add_new(keyword, "UI", found)
    known = header.SOPClassUID.keyword
    if not known and text(header.file_meta, "MediaStorageSOPClassUID") in XA_CLASSES:
        raise InputError("the header is truncated or damaged: it has no usable SOP Class UID")
    if is_own_result(header):
        raise NotAngiographyError(OWN_RESULT)
    if not is_run(header):
        raise NotAngiographyError(header.SOPClassUID.name if known else "unknown class")
    return header, position


def open_frames(file: File) -> tuple[FileDataset, StoredFrames]:
    """Check that a file is a whole run, without decoding it, and return its header and its stored frames.

    Raises:
        NotAngiographyError: It is a sound object of another kind.
        InputError: It is damaged, unsupported or past a limit.
    """
    header, position = _checked_header(file)
    return header, StoredFrames(file, header, position)


class _SeriesFrames:
    """The stored frames of single-frame instances. A file is open only while its frame is decoded."""

    def __init__(self, files: Sequence[File]) -> None:
        self._files = files
        self.headers, self._positions = zip(*map(_checked_header, files), strict=True)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> NDArray[Any]:
        try:
            return StoredFrames(self._files[index], self.headers[index], self._positions[index])[0]
        except InputError as error:
            raise InputError(f"instance {index + 1} of the series: {error}") from None


def open_dicom(files: Sequence[File]) -> Run:
    """One instance as a run, or several single-frame ones in the order that `split_into_runs` gives."""
    header, first = open_frames(files[0])
    stored: Frames = first
    series: tuple[FileDataset, ...] = ()
    if len(files) > 1:
        limits.check("frames", len(files), limits.FRAMES)
        stored = _SeriesFrames(files)
        series = stored.headers
    if transfer_syntax(header).is_compressed:
        stored = RecentFrames(stored)
    grid = Grid.for_pixels(first.shape, geometry.pixel_aspect(header))
    frames = GreyFrames(stored, header, grid)
    if not text(header, "PhotometricInterpretation").startswith("MONOCHROME"):
        frames[0]  # a picture in colour is turned away now, and not in the middle of a plugin
    rate = timing.frame_rate(header) or timing.series_frame_rate(series)
    shutter = geometry.shutter(header, first.shape)
    regions = [
        text(region, "CodeMeaning")
        for item in frame_level(header, "FrameAnatomySequence")
        for region in items(item, "AnatomicRegionSequence")
    ]
    return Run(
        frames,
        grid.shape,
        frame_rate=rate,
        r_waves=timing.r_waves(header, len(frames), rate),
        calibration=grid.calibration_from_stored(geometry.calibration(header, first.shape)),
        shutter=None if shutter is None else grid.mask_from_stored(shutter),
        body_part=next(filter(None, (text(header, "BodyPartExamined"), *regions)), None),
        header=header,
        logarithmic=is_logarithmic(header),
        stored_shape=first.shape,
        series=series,
    )
