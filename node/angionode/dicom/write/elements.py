"""Small pieces that every object is built from: items, codes and references."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pydicom import DataElement, Dataset, config
from pydicom.charset import default_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence_item
from pydicom.sr.codedict import codes
from pydicom.tag import BaseTag, Tag

from angionode.plugin.findings import Code


class Citation(NamedTuple):
    """An instance, or one frame of it. `frame` counts from 1; DICOM forbids it for a single-frame image."""

    sop_class: str
    sop_instance: str
    series: str
    frame: int | None = None


@cache
def standard(scheme: str, name: str) -> Code:
    """A concept from pydicom's dictionary, such as standard("DCM", "Comment")."""
    return Code(*getattr(getattr(codes, scheme), name)[:3])


@cache
def _entry(keyword: str) -> tuple[BaseTag, str]:
    return Tag(keyword), dictionary_VR(keyword)


def _code_item(code: Code) -> Dataset:
    value = "CodeValue" if len(code.value) <= 16 else "LongCodeValue"
    return item(**{value: code.value}, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning[:64])


@lru_cache(1024)
def _encoded(tag: BaseTag, code: Code) -> RawDataElement:
    """Code sequences are most of a report. Encoding each only once halves the time to write it."""
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    write_sequence_item(buffer, _code_item(code), [default_encoding])
    return RawDataElement(tag, "SQ", buffer.tell(), buffer.getvalue(), 0, False, True)


def _element(keyword: str, value: Any) -> DataElement | RawDataElement:
    tag, kind = _entry(keyword)
    if isinstance(value, Code):
        return _encoded(tag, value) if "".join(value).isascii() else DataElement(tag, kind, [_code_item(value)])
    return DataElement(tag, kind, [value] if isinstance(value, Dataset) else value, validation_mode=config.IGNORE)


def item(**values: Any) -> Dataset:
    """A data set from keywords. A Code or a Dataset becomes a sequence of one item, and None is left out."""
    elements = [_element(keyword, value) for keyword, value in values.items() if value is not None]
    dataset = Dataset({element.tag: element for element in elements})
    dataset.set_original_encoding(False, True, default_encoding)  # or pydicom would decode the cached codes again
    return dataset


def reference(cited: Citation, **more: Any) -> Dataset:
    """The SOP Instance Reference macro, with the frame number if there is one."""
    return item(
        ReferencedSOPClassUID=cited.sop_class,
        ReferencedSOPInstanceUID=cited.sop_instance,
        ReferencedFrameNumber=cited.frame,
        **more,
    )


def by_series(cited: Sequence[Citation], keyword: str) -> list[Dataset]:
    """One item for each series, which lists each of its instances once, in the sequence `keyword`."""
    series: dict[str, list[Dataset]] = {}
    for each in dict.fromkeys(citation._replace(frame=None) for citation in cited):
        series.setdefault(each.series, []).append(reference(each))
    return [item(SeriesInstanceUID=uid, **{keyword: instances}) for uid, instances in series.items()]
