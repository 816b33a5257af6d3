"""The TID 1500 measurement report."""

from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset

from angionode import about
from angionode.dicom.write.seg import concept
from angionode.dicom.write.source import Source, derived_uid
from angionode.plugin.findings import Code, Findings, Measurement, Observation, Region

Group = (
    sr.PlanarROIMeasurementsAndQualitativeEvaluations
    | sr.VolumetricROIMeasurementsAndQualitativeEvaluations
    | sr.MeasurementsAndQualitativeEvaluations
)

COMMENT = Code("121106", "DCM", "Comment")
DEVICE = Code("121007", "DCM", "Device")


def _measurement(measurement: Measurement) -> sr.Measurement:
    return sr.Measurement(
        concept(measurement.name),
        float(measurement.value),
        concept(measurement.unit),
        derivation=measurement.derivation and concept(measurement.derivation),
        method=measurement.method and concept(measurement.method),
    )


def _add_point(measurement: sr.ContentItem, region: Region, image: sr.SourceImageForRegion) -> None:
    """OHIF shows no report at all if one group has no coordinates. TID 1419 has no row for them, but is extensible."""
    row, column = divmod(int(region.mask.argmax()), region.mask.shape[1])
    point = sr.CoordinatesForMeasurement("POINT", np.array([[column, row]]) + 0.5, image)
    measurement.ContentSequence = sr.ContentSequence([*measurement.get("ContentSequence", []), point])


def _note(name: Code, value: Code | str) -> sr.ContentItem:
    if isinstance(value, Code):
        return sr.CodeContentItem(concept(name), concept(value), "CONTAINS")
    return sr.TextContentItem(concept(name), value, "CONTAINS")


def _group(observation: Observation, findings: Findings, source: Source, seg: Dataset) -> Group:
    image = (source.stand_in.SOPClassUID, source.stand_in.SOPInstanceUID, source.frame_numbers)
    shared: dict[str, Any] = {
        "tracking_identifier": sr.TrackingIdentifier(source.uid(f"tracking {observation.label}"), observation.label),
        "finding_type": concept(observation.finding),
        "finding_sites": observation.site and [sr.FindingSite(concept(observation.site))],
        "measurements": [_measurement(m) for m in observation.measurements] or None,
    }
    group: Group
    if observation.line:
        # DICOM's coordinates start at the corner of the first pixel, ours at its centre.
        line = sr.ImageRegion("POLYLINE", np.add(observation.line, 0.5), sr.SourceImageForRegion(*image))
        group = sr.PlanarROIMeasurementsAndQualitativeEvaluations(referenced_region=line, **shared)
    elif observation.region:
        # highdicom's from_segmentation would cite the SEG's own frame number as the source's.
        number = findings.regions.index(observation.region) + 1
        segment = sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, number, source_images=[sr.SourceImageForSegmentation(*image)]
        )
        group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=segment, **shared)
        for number_item in [item for item in group[0].ContentSequence if item.ValueType == "NUM"][:1]:
            _add_point(number_item, observation.region, sr.SourceImageForRegion(*image))
    else:
        frame = [sr.SourceImageForMeasurementGroup(*image)]
        group = sr.MeasurementsAndQualitativeEvaluations(source_images=frame, **shared)
    group[0].ContentSequence.extend([_note(*note) for note in observation.notes])
    return group


def build_sr(findings: Findings, source: Source, seg: Dataset) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid(about.NAME), about.NAME)
    groups = [_group(observation, findings, source, seg) for observation in findings.observations]
    groups[0][0].ContentSequence.append(_note(COMMENT, about.NOTICE))
    report = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(concept(DEVICE), device)),
        concept(findings.procedure),
        imaging_measurements=groups,
    )
    # At the head of the Imaging Measurements container, the algorithm applies to every group.
    measurements = report[0].ContentSequence[-1].ContentSequence
    for item in reversed(sr.AlgorithmIdentification(source.algorithm, source.plugin_version)):
        measurements.insert(0, item)
    # The constructor copies and searches its content several times over, which takes longer than building it.
    # All that it needs from the content is what is cited, so it gets a stub, and the report goes in afterwards.
    evidence, stub = [source.stand_in, seg], sr.ContainerContentItem(report[0].name)
    stub.ContentSequence = sr.ContentSequence(
        [
            sr.ImageContentItem(concept(COMMENT), each.SOPClassUID, each.SOPInstanceUID, relationship_type="CONTAINS")
            for each in evidence
        ]
    )
    document = sr.ComprehensiveSR(evidence=evidence, content=stub, is_complete=True, **source.identity("SR", 8000))
    document.update(report[0])
    return document
