"""What the results take from the source instance.

highdicom rejects many values that real systems write, and would re-encode names. So it builds from a clean
stand-in with no patient in it, and `Source.adopt` then copies the patient and study over, byte for byte.
"""

import datetime
import re
import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydicom import DataElement, Dataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import PersonName

from angionode import about
from angionode.dicom.read.codecs import LOSSY
from angionode.dicom.read.header import number, text

REQUIRED_TEXT = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName")
OPTIONAL_TEXT = ("IssuerOfPatientID", "StudyDescription")
NAMESPACE = uuid.UUID("6f1c2a52-8f0e-4c1b-9d57-3b7a0e64c9d1")


def derived_uid(*parts: str) -> str:
    return f"2.25.{uuid.uuid5(NAMESPACE, repr(parts)).int}"


def _date(value: str) -> str:
    digits = re.sub(r"[.\-/]", "", value)
    try:
        datetime.date.fromisoformat(digits)
    except ValueError:
        return ""
    return digits if len(digits) == 8 and digits.isdigit() else ""


def _time(value: str) -> str:
    value = value.replace(":", "")
    return value if re.fullmatch(r"([01]\d|2[0-3])([0-5]\d(([0-5]\d|60)(\.\d{1,6})?)?)?", value, re.ASCII) else ""


@dataclass(frozen=True)
class Source:
    """One frame (an index from 0) of an instance, as read by one plugin with one set of options."""

    header: Dataset
    frame: int
    plugin: str
    plugin_version: str
    options: str

    @property
    def algorithm(self) -> str:
        return f"{about.NAME} {self.plugin}"

    @property
    def frame_numbers(self) -> list[int] | None:
        """DICOM forbids a frame number in a reference to a single-frame image."""
        return [self.frame + 1] if number(self.header, "NumberOfFrames") > 1 else None

    @property
    def lossy(self) -> bool:
        syntax = text(self.header.file_meta, "TransferSyntaxUID")
        stated = text(self.header, "LossyImageCompression")
        # Older files say so only by their syntax. The general JPEG 2000 syntax may also be lossless.
        return stated == "01" or (syntax in LOSSY and (stated != "00" or syntax != uid.JPEG2000))

    def uid(self, role: str) -> str:
        """The same for the same instance, models and options, so that a retry makes no duplicate."""
        instance = (self.header.SOPInstanceUID, text(self.header, "StudyInstanceUID"))
        return derived_uid(*map(str, instance), about.VERSION, self.plugin, self.plugin_version, self.options, role)

    def identity(self, role: str, series_base: int) -> dict[str, Any]:
        """The arguments that highdicom's three constructors share."""
        return {
            "series_instance_uid": self.uid(f"{role} series"),
            "sop_instance_uid": self.uid(role),
            "series_number": series_base + int(number(self.header, "SeriesNumber")) % 1000,
            "instance_number": 1,
            "series_description": f"{self.algorithm[:30]} {role} (research use only)",
            "manufacturer": about.NAME,
            "manufacturer_model_name": self.algorithm,
            "software_versions": [about.VERSION, self.plugin_version],
            "device_serial_number": "0",
            "transfer_syntax_uid": uid.ExplicitVRLittleEndian,
        }

    def reference(self, with_frame: bool = True) -> Dataset:
        cited = Dataset()
        cited.ReferencedSOPClassUID, cited.ReferencedSOPInstanceUID = (
            self.header.SOPClassUID,
            self.header.SOPInstanceUID,
        )
        if with_frame and self.frame_numbers:
            cited.ReferencedFrameNumber = self.frame_numbers
        return cited

    @cached_property
    def stand_in(self) -> Dataset:
        header, clean = self.header, Dataset()
        clean.file_meta = header.file_meta
        clean.SOPClassUID, clean.SOPInstanceUID = header.SOPClassUID, header.SOPInstanceUID
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID"):
            stated = text(header, keyword)
            usable = re.fullmatch(r"[!-\[\]-~]{1,64}", stated)
            setattr(clean, keyword, stated if usable else derived_uid(str(header.SOPInstanceUID), keyword))
        for keyword in (*REQUIRED_TEXT, "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"):
            setattr(clean, keyword, None)
        clean.Rows, clean.Columns = int(number(header, "Rows")), int(number(header, "Columns"))
        clean.Modality = "XA"
        clean.LossyImageCompression = "01" if self.lossy else "00"
        return clean

    def adopt(self, result: Dataset) -> Dataset:
        """Put a finished object into the source's patient and study."""
        header = self.header
        if character_set := text(header, "SpecificCharacterSet"):
            result.SpecificCharacterSet = character_set
        for keyword in REQUIRED_TEXT + OPTIONAL_TEXT:
            if (raw := header.get_item(keyword)) is not None and isinstance(raw.value, bytes):
                kind = dictionary_VR(keyword)
                value = PersonName(raw.value) if kind == "PN" else raw.value
                result[keyword] = DataElement(keyword, kind, value, already_converted=True)
            elif raw is not None:
                result[keyword] = raw  # a plugin has read it, so only the decoded text is left
        result.PatientBirthDate = _date(text(header, "PatientBirthDate"))
        result.StudyDate = _date(text(header, "StudyDate"))
        result.StudyTime = _time(text(header, "StudyTime"))
        sex = text(header, "PatientSex").upper()
        result.PatientSex = sex if sex in ("M", "F", "O") else ""
        return result
