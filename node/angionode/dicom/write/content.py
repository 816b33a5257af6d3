"""The content items of a structured report, one function for each value type."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from angionode.dicom.write.elements import Citation, item, reference, standard
from angionode.plugin.findings import Code, Measurement

CONTAINS, MODIFIES, CONTEXT, ACQUISITION = "CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT", "HAS ACQ CONTEXT"
_ATTRIBUTES = {"TEXT": "TextValue", "UIDREF": "UID", "PNAME": "PersonName", "DATE": "Date", "TIME": "Time"}


def _content(relation: str | None, kind: str, name: Code | None, children: Sequence[Dataset], **values: Any) -> Dataset:
    return item(
        RelationshipType=relation,
        ValueType=kind,
        ConceptNameCodeSequence=name,
        ContentSequence=list(children) or None,
        **values,
    )


def container(relation: str | None, name: Code, children: Sequence[Dataset], template: int | None = None) -> Dataset:
    identification = template and item(MappingResource="DCMR", TemplateIdentifier=str(template))
    return _content(
        relation, "CONTAINER", name, children, ContinuityOfContent="CONTINUOUS", ContentTemplateSequence=identification
    )


def value(relation: str, name: Code, content: Code | str, kind: str = "TEXT") -> Dataset:
    """A CODE item for a code; for a string, an item of the value type `kind`."""
    if isinstance(content, Code):
        return _content(relation, "CODE", name, (), ConceptCodeSequence=content)
    return _content(relation, kind, name, (), **{_ATTRIBUTES[kind]: content})


def numeric(relation: str, measurement: Measurement, children: Sequence[Dataset] = ()) -> Dataset:
    number = float(measurement.value)
    if not math.isfinite(number):
        raise ValueError("a measurement is not a finite number")
    modifiers = (
        (standard("SCT", "MeasurementMethod"), measurement.method),
        (standard("DCM", "Derivation"), measurement.derivation),
    )
    measured = item(
        MeasurementUnitsCodeSequence=measurement.unit,
        NumericValue=format_number_as_ds(number),
        FloatingPointValue=number,
    )
    children = [*(value(MODIFIES, name, code) for name, code in modifiers if code), *children]
    return _content(relation, "NUM", measurement.name, children, MeasuredValueSequence=measured)


def image(
    relation: str, name: Code, cited: Citation, segment: int | None = None, children: Sequence[Dataset] = ()
) -> Dataset:
    cited_item = reference(cited, ReferencedSegmentNumber=segment)
    return _content(relation, "IMAGE", name, children, ReferencedSOPSequence=cited_item)


def coordinates(relation: str, name: Code, points: Sequence[tuple[float, float]], cited: Citation) -> Dataset:
    """A point or a line on a frame. `points` count from the first pixel's centre, and DICOM's from its corner."""
    return _content(
        relation,
        "SCOORD",
        name,
        [image("SELECTED FROM", standard("SCT", "Source"), cited)],
        GraphicType="POLYLINE" if len(points) > 1 else "POINT",
        GraphicData=np.add(points, 0.5).ravel().tolist(),
    )
