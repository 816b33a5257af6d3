"""What all result objects share: the source's patient and study, their own UIDs, and who made them."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom import DataElement, Dataset, FileMetaDataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import PersonName, format_number_as_ds

from angionode import about
from angionode.dicom.identity import clean_date, clean_time, derived_uid, is_lossy, usable_uid
from angionode.dicom.read.header import number, numbers, text, values
from angionode.dicom.write.elements import Citation, item

REQUIRED_TEXT = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName")
OPTIONAL_TEXT = ("IssuerOfPatientID", "StudyDescription")
UTF_8, LATIN_1 = "ISO_IR 192", "ISO_IR 100"
LOSSY_METHODS = {
    uid.JPEGBaseline8Bit: "ISO_10918_1",
    uid.JPEGExtended12Bit: "ISO_10918_1",
    uid.JPEGLSNearLossless: "ISO_14495_1",
    uid.JPEG2000: "ISO_15444_1",
    uid.HTJ2K: "ISO_15444_15",
}


def cite(header: Dataset, index: int | None = None) -> Citation:
    """An instance, or its frame of this index from 0."""
    frame = index + 1 if index is not None and number(header, "NumberOfFrames") > 1 else None
    uids = text(header, "SOPClassUID"), text(header, "SOPInstanceUID"), usable_uid(header, "SeriesInstanceUID")
    return Citation(*uids, frame)


@dataclass(frozen=True)
class Maker:
    """Makes the objects of one result, in the patient and study of `header`.

    Their UIDs follow from `digest` and `revision`, so that a retry makes no duplicate. `revision` is empty for an
    automatic result, and `label` then is too; otherwise it ends the Series Description's first part.
    """

    header: Dataset
    plugin: str
    plugin_version: str
    digest: str
    revision: str = ""
    label: str = ""

    @property
    def algorithm(self) -> str:
        return f"{about.NAME} {self.plugin}"[:64]

    @property
    def study_uid(self) -> str:
        return usable_uid(self.header, "StudyInstanceUID")

    def uid(self, role: str) -> str:
        return derived_uid(self.digest, self.revision, role)

    def tracking_uid(self, finding: str) -> str:
        """The same in every revision."""
        return derived_uid(self.digest, "tracking", finding)

    def new(self, sop_class: str, modality: str, role: str, series_number: int, **elements: Any) -> Dataset:
        """An instance in a series of its own, with these further elements and no patient yet."""
        now = datetime.datetime.now()
        date, time = f"{now:%Y%m%d}", f"{now:%H%M%S.%f}"
        kind = f"{role} {self.label}".strip()
        return item(
            SOPClassUID=sop_class,
            SOPInstanceUID=self.uid(role),
            SeriesInstanceUID=self.uid(f"{role} series"),
            StudyInstanceUID=self.study_uid,
            Modality=modality,
            SeriesNumber=series_number,
            InstanceNumber=1,
            SeriesDescription=f"{self.algorithm[: 43 - len(kind)]} {kind} (research use only)",
            InstanceCreationDate=date,
            InstanceCreationTime=time,
            ContentDate=date,
            ContentTime=time,
            Manufacturer=about.NAME,
            ManufacturerModelName=self.algorithm,
            SoftwareVersions=[about.VERSION, self.plugin_version],
            DeviceSerialNumber="0",
            **elements,
        )

    def lossy_compression(self) -> dict[str, Any]:
        """The source's history of lossy compression, which every image derived from it must carry."""
        header = self.header
        if not is_lossy(header):
            return {"LossyImageCompression": "00"}
        ratios = [format_number_as_ds(ratio) for ratio in numbers(header, "LossyImageCompressionRatio")]
        methods = [str(each) for each in values(header, "LossyImageCompressionMethod") if str(each).isascii()]
        return {
            "LossyImageCompression": "01",
            "LossyImageCompressionRatio": ratios or None,
            "LossyImageCompressionMethod": methods or LOSSY_METHODS.get(header.file_meta.get("TransferSyntaxUID")),
        }

    def save(self, result: Dataset, path: Path, own_text: Iterable[str] = ()) -> None:
        """Put an object into the source's patient, and write it.

        The patient's and study's text is copied byte for byte, unless the source's character set may not hold
        `own_text`, the words that the object adds. Then all of it is written in UTF-8.
        """
        header, words = self.header[:], "".join(own_text)
        character_set = text(header, "SpecificCharacterSet")
        fits = words.isascii() or character_set == UTF_8 or (character_set == LATIN_1 and max(words) <= "\xff")
        if character_set or not fits:
            result.SpecificCharacterSet = character_set if fits else UTF_8
        for keyword in REQUIRED_TEXT + OPTIONAL_TEXT:
            raw, kind = header.get_item(keyword), dictionary_VR(keyword)
            if fits and raw is not None and isinstance(raw.value, bytes):
                value = PersonName(raw.value) if kind == "PN" else raw.value
                result[keyword] = DataElement(keyword, kind, value, already_converted=True)
            elif raw is not None or keyword in REQUIRED_TEXT:
                result.update(item(**{keyword: text(header, keyword)}))
        result.PatientBirthDate = clean_date(text(header, "PatientBirthDate"))
        result.StudyDate = clean_date(text(header, "StudyDate"))
        result.StudyTime = clean_time(text(header, "StudyTime"))
        sex = text(header, "PatientSex").upper()
        result.PatientSex = sex if sex in ("M", "F", "O") else ""
        result.set_original_encoding(False, True, result._character_set)
        result.file_meta = FileMetaDataset()
        result.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        result.save_as(path, enforce_file_format=True)
