"""The TID 1500 measurement report, of one run or of a study."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pydicom import Dataset, uid

from angionode import about
from angionode.dicom.identity import derived_uid
from angionode.dicom.write.content import (
    ACQUISITION,
    CONTAINS,
    CONTEXT,
    MODIFIES,
    container,
    coordinates,
    image,
    numeric,
    value,
)
from angionode.dicom.write.elements import Citation, by_series, item, standard
from angionode.dicom.write.instance import Maker
from angionode.plugin.findings import Code, Measurement, Observation
from angionode.provenance import Provenance

dcm = partial(standard, "DCM")
ENGLISH, DEGREES = Code("en-US", "RFC5646", "English (United States)"), Code("deg", "UCUM", "deg")


@dataclass(frozen=True)
class Group:
    """An observation with the frame that it lies on, and the SEG's segment if it has a region."""

    observation: Observation
    frame: Citation
    segment: tuple[Citation, int] | None = None


@dataclass(frozen=True)
class Signature:
    """A reader's name, and when they signed."""

    reader: str
    time: datetime.datetime


def _group(group: Group, maker: Maker, comments: Sequence[str]) -> Dataset:
    observation, frame = group.observation, group.frame
    anchor, template = [], 1501
    if observation.line:
        place, template = [coordinates(CONTAINS, dcm("ImageRegion"), observation.line, frame)], 1410
    elif observation.region and group.segment:
        seg, number = group.segment
        source = image(CONTAINS, dcm("SourceImageForSegmentation"), frame)
        place, template = [image(CONTAINS, dcm("ReferencedSegment"), seg, number), source], 1411
        # OHIF shows no report at all if one group has no coordinates. TID 1419 has no row for them, but is extensible.
        row, column = divmod(int(observation.region.mask.argmax()), observation.region.mask.shape[1])
        anchor = [coordinates("INFERRED FROM", standard("SCT", "Source"), [(column, row)], frame)]
    else:
        place = [image(CONTAINS, standard("SCT", "Source"), frame)]
    tracking = maker.tracking_uid(observation.identity or observation.label)
    children = [
        value(CONTEXT, dcm("TrackingIdentifier"), observation.label),
        value(CONTEXT, dcm("TrackingUniqueIdentifier"), tracking, "UIDREF"),
        value(CONTAINS, dcm("Finding"), observation.finding),
        *([value(MODIFIES, standard("SCT", "FindingSite"), observation.site)] if observation.site else []),
        *(numeric(CONTAINS, each, [] if n else anchor) for n, each in enumerate(observation.measurements)),
        *place,
        *(value(CONTAINS, *note) for note in observation.notes),
        *(value(CONTAINS, dcm("Comment"), comment) for comment in comments),
    ]
    return container(CONTAINS, dcm("MeasurementGroup"), children, template)


def _acquisition(source: Provenance) -> Iterator[Dataset]:
    yield value(ACQUISITION, dcm("Modality"), dcm("XRayAngiography"))
    if source.series_number is not None:
        yield value(ACQUISITION, dcm("SeriesNumber"), str(source.series_number))
    if source.acquired:
        date, time = source.acquired.replace("-", "").replace(":", "").split("T")
        yield value(ACQUISITION, dcm("AcquisitionDate"), date, "DATE")
        yield value(ACQUISITION, dcm("AcquisitionTime"), time, "TIME")
    for name, angle in (("Primary", source.primary_angle), ("Secondary", source.secondary_angle)):
        if angle is not None:
            yield numeric(ACQUISITION, Measurement(dcm(f"Positioner{name}Angle"), angle, DEGREES))


def _library(runs: Sequence[tuple[Citation, Provenance]]) -> Dataset:
    """TID 1600: each run, with its series, time and angles."""
    groups = [
        [*_acquisition(source), image(CONTAINS, standard("SCT", "Source"), cited._replace(frame=None))]
        for cited, source in runs
    ]
    return container(CONTAINS, dcm("ImageLibrary"), [container(CONTAINS, dcm("ImageLibraryGroup"), g) for g in groups])


def _observers(signature: Signature | None) -> Iterator[Dataset]:
    if signature:
        yield value(CONTEXT, dcm("ObserverType"), dcm("Person"))
        yield value(CONTEXT, dcm("PersonObserverName"), signature.reader, "PNAME")
    yield value(CONTEXT, dcm("ObserverType"), dcm("Device"))
    yield value(CONTEXT, dcm("DeviceObserverUID"), derived_uid(about.NAME), "UIDREF")
    yield value(CONTEXT, dcm("DeviceObserverName"), about.NAME)


def _in_study(cited: Sequence[Citation], maker: Maker) -> Dataset:
    return item(StudyInstanceUID=maker.study_uid, ReferencedSeriesSequence=by_series(cited, "ReferencedSOPSequence"))


def build_sr(
    procedure: Code,
    groups: Sequence[Group],
    runs: Sequence[tuple[Citation, Provenance]],
    maker: Maker,
    role: str,
    series_number: int,
    comments: Sequence[str] = (),
    predecessor: Citation | None = None,
    signature: Signature | None = None,
) -> Dataset:
    """A Comprehensive SR that cites each of `runs`. The `comments` and the research notice go into the first group.

    It replaces the report `predecessor`, if one is given, and is verified if it has a `signature`.
    """
    measurements = [
        value(MODIFIES, dcm("AlgorithmName"), maker.algorithm),
        value(MODIFIES, dcm("AlgorithmVersion"), maker.plugin_version),
        *(_group(group, maker, [] if n else [*comments, about.NOTICE]) for n, group in enumerate(groups)),
    ]
    content = [
        value(MODIFIES, dcm("LanguageOfContentItemAndDescendants"), ENGLISH),
        *_observers(signature),
        value(MODIFIES, dcm("ProcedureReported"), procedure),
        _library(runs),
        container(CONTAINS, dcm("ImagingMeasurements"), measurements),
    ]
    evidence = [cited for cited, _ in runs] + [group.frame for group in groups]
    evidence += [group.segment[0] for group in groups if group.segment]
    verifier = signature and item(
        VerifyingObserverName=signature.reader,
        VerifyingOrganization="Not recorded",
        VerificationDateTime=f"{signature.time:%Y%m%d%H%M%S%z}",
        VerifyingObserverIdentificationCodeSequence=[],
    )
    report = maker.new(
        uid.ComprehensiveSRStorage,
        "SR",
        role,
        series_number,
        ReferencedPerformedProcedureStepSequence=[],
        PerformedProcedureCodeSequence=[],
        CurrentRequestedProcedureEvidenceSequence=_in_study(evidence, maker),
        PredecessorDocumentsSequence=predecessor and _in_study([predecessor], maker),
        CompletionFlag="COMPLETE",
        VerificationFlag="VERIFIED" if signature else "UNVERIFIED",
        PreliminaryFlag="FINAL" if signature else "PRELIMINARY",
        VerifyingObserverSequence=verifier,
    )
    report.update(container(None, dcm("ImagingMeasurementReport"), content, 1500))
    return report
