"""What identifies a run: whose it is, and whether two instances hold the same thing."""

import datetime
import filecmp
import hashlib
import re
import uuid
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from angionode.dicom.read.codecs import LOSSY
from angionode.dicom.read.grey import is_logarithmic
from angionode.dicom.read.header import frame_level, numbers, text, values
from angionode.errors import InputError
from angionode.inputs import open_run
from angionode.provenance import Provenance

NAMESPACE = uuid.UUID("6f1c2a52-8f0e-4c1b-9d57-3b7a0e64c9d1")

COPIED = """
    SOPClassUID SOPInstanceUID SeriesInstanceUID StudyInstanceUID PatientName PatientID IssuerOfPatientID
    PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime StudyDescription ReferringPhysicianName
    SeriesNumber InstanceNumber SeriesDate SeriesTime AcquisitionDate AcquisitionTime AcquisitionDateTime ContentDate
    ContentTime PatientOrientation PositionerPrimaryAngle PositionerSecondaryAngle BurnedInAnnotation
""".split()  # noqa: SIM905
"""What results take from the source, but for the lossy ratio and method, which a PACS may add as it decompresses."""

READ = """
    Modality Rows Columns NumberOfFrames BodyPartExamined AnatomicRegionSequence FrameTime FrameTimeVector CineRate
    RWavePointer PixelSpacing PixelSpacingCalibrationType ImagerPixelSpacing PixelAspectRatio DistanceSourceToDetector
    DistanceSourceToPatient EstimatedRadiographicMagnificationFactor PixelIntensityRelationship
    FieldOfViewDimensions FieldOfViewDimensionsInFloat NominalScannedPixelSpacing ObjectPixelSpacingInCenterOfBeam
    DistanceSourceToIsocenter
    PixelIntensityRelationshipSign PresentationLUTShape SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    ShutterShape ShutterLeftVerticalEdge ShutterRightVerticalEdge ShutterUpperHorizontalEdge ShutterLowerHorizontalEdge
    CenterOfCircularShutter RadiusOfCircularShutter VerticesOfThePolygonalShutter
    CollimatorShape CollimatorLeftVerticalEdge CollimatorRightVerticalEdge CollimatorUpperHorizontalEdge
    CollimatorLowerHorizontalEdge CenterOfCircularCollimator RadiusOfCircularCollimator VerticesOfThePolygonalCollimator
""".split()  # noqa: SIM905
"""What the analysis reads. How the pixels are encoded is left out: they are compared after decoding."""

ECG_CURVE = 0x50003000


def derived_uid(*parts: str) -> str:
    """A UID that follows from these parts alone."""
    return f"2.25.{uuid.uuid5(NAMESPACE, repr(parts)).int}"


def usable_uid(header: Dataset, keyword: str) -> str:
    """The study's or series' UID, or one made from the SOP Instance UID if it is missing or cannot be written."""
    stated = text(header, keyword)
    return stated if re.fullmatch(r"[!-\[\]-~]{1,64}", stated) else derived_uid(text(header, "SOPInstanceUID"), keyword)


def clean_date(value: str) -> str:
    """YYYYMMDD, also from old forms such as 1994.10.16; empty if it is no date."""
    digits = re.sub(r"[.\-/]", "", value)
    try:
        datetime.date.fromisoformat(digits)
    except ValueError:
        return ""
    return digits if len(digits) == 8 and digits.isdigit() else ""


def clean_time(value: str) -> str:
    """HHMMSS or a start of it, also from old forms such as 08:30:00; empty if it is no time."""
    value = value.replace(":", "")
    return value if re.fullmatch(r"([01]\d|2[0-3])([0-5]\d(([0-5]\d|60)(\.\d{1,6})?)?)?", value, re.ASCII) else ""


def is_lossy(header: Dataset) -> bool:
    """Whether the pixels have ever been compressed lossily."""
    syntax = text(getattr(header, "file_meta", Dataset()), "TransferSyntaxUID")
    stated = text(header, "LossyImageCompression")
    # Older files say so only by their syntax. The general JPEG 2000 syntax may also be lossless.
    return stated == "01" or (syntax in LOSSY and (stated != "00" or syntax != uid.JPEG2000))


def _iso_date(value: str) -> str:
    return re.sub(r"(....)(..)(..)", r"\1-\2-\3", clean_date(value))


def _acquired(header: Dataset) -> str:
    both = re.split("[+-]", text(header, "AcquisitionDateTime"))[0]
    stated = [
        (text(header, f"{kind}Date"), text(header, f"{kind}Time")) for kind in ("Acquisition", "Content", "Series")
    ]
    for date, time in ((both[:8], both[8:]), *stated):
        date, time = _iso_date(date or text(header, "StudyDate")), clean_time(time)
        if date and time:
            time = time[:6].ljust(6, "0")
            return f"{date}T{time[:2]}:{time[2:4]}:{time[4:]}"
    return ""


def _angle(header: Dataset, keyword: str, limit: float) -> float | None:
    items = frame_level(header, "PositionerPositionSequence")
    return next((angle for item in items for angle in numbers(item, keyword)[:1] if abs(angle) <= limit), None)


def _whole(header: Dataset, keyword: str) -> int | None:
    return next((int(value) for value in numbers(header, keyword) if abs(value) < 2**31), None)


def provenance(header: Dataset) -> Provenance:
    """The patient, study, series, time and view of an instance."""
    header = header[:]  # reading a value decodes it in place, and results copy the bytes
    return Provenance(
        patient_id=text(header, "PatientID"),
        issuer_of_patient_id=text(header, "IssuerOfPatientID"),
        patient_name=text(header, "PatientName"),
        patient_birth_date=_iso_date(text(header, "PatientBirthDate")),
        accession_number=text(header, "AccessionNumber"),
        study_instance_uid=usable_uid(header, "StudyInstanceUID"),
        study_date=_iso_date(text(header, "StudyDate")),
        series_instance_uid=usable_uid(header, "SeriesInstanceUID"),
        series_number=_whole(header, "SeriesNumber"),
        sop_instance_uid=text(header, "SOPInstanceUID"),
        instance_number=_whole(header, "InstanceNumber"),
        acquired=_acquired(header),
        primary_angle=_angle(header, "PositionerPrimaryAngle", 180),
        secondary_angle=_angle(header, "PositionerSecondaryAngle", 90),
    )


def _canonical(dataset: Dataset, keywords: list[str]) -> list[object]:
    """Decoded values, which do not depend on the transfer syntax or the character set."""
    return [
        (keyword, _canonical(value, value.dir()) if isinstance(value, Dataset) else str(value).strip())
        for keyword in keywords
        for value in values(dataset, keyword)
        if not isinstance(value, bytes)
    ]


def header_digest(header: Dataset) -> str:
    """64 hex digits that change with every header value that results copy or the analysis reads, and with no other."""
    ecg = header.get_item(ECG_CURVE)
    described = (_canonical(header[:], COPIED + READ), is_lossy(header), is_logarithmic(header), ecg and ecg.value)
    return hashlib.sha256(ascii(described).encode()).hexdigest()


def same_pixels(first: Path, second: Path) -> bool:
    """Whether two files decode to the same frames. It decodes only if their bytes differ; a damaged one is no match."""
    if filecmp.cmp(first, second, shallow=False):
        return True
    try:
        ours, theirs = open_run(first).frames, open_run(second).frames
        return len(ours) == len(theirs) and all(np.array_equal(ours[i], theirs[i]) for i in range(len(ours)))
    except InputError:
        return False
