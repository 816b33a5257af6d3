"""The binary Segmentation object.

highdicom refuses a multi-frame source without a frame of reference, which is every XA cine. It builds from a
one-frame stand-in with an invented spacing; afterwards the spacing goes and the frame number is filled in.
"""

import copy
from collections.abc import Sequence

import highdicom
import numpy as np
from pydicom import Dataset, uid

from angionode import about
from angionode.dicom.read.header import text
from angionode.dicom.write.source import Source
from angionode.plugin.findings import Code, Region
from angionode.run import Calibration

ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


def concept(code: Code) -> highdicom.sr.CodedConcept:
    return highdicom.sr.CodedConcept(*code)


def _describe(number: int, region: Region, source: Source) -> highdicom.seg.SegmentDescription:
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=region.label,
        segmented_property_category=concept(region.category),
        segmented_property_type=concept(region.kind),
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            source.algorithm, concept(ARTIFICIAL_INTELLIGENCE), source.plugin_version
        ),
        tracking_id=region.label,
        tracking_uid=source.uid(f"tracking {region.label}"),
        display_color=highdicom.color.CIELabColor.from_rgb(*region.colour),
    )


def build_seg(regions: Sequence[Region], source: Source, calibration: Calibration | None) -> Dataset:
    """Segment n is the nth region, and lies in the SEG's nth frame."""
    one_frame = copy.deepcopy(source.stand_in)
    one_frame.SOPClassUID = uid.SecondaryCaptureImageStorage
    one_frame.PixelSpacing = [1, 1]
    seg = highdicom.seg.Segmentation(
        source_images=[one_frame],
        pixel_array=np.stack([region.mask > 0 for region in regions], axis=-1)[None],
        segmentation_type="BINARY",
        segment_descriptions=[_describe(n, region, source) for n, region in enumerate(regions, 1)],
        content_label="RESEARCH_ONLY",
        content_description=about.NOTICE,
        **source.identity("SEG", 7000),
    )
    shared = seg.SharedFunctionalGroupsSequence[0]
    if calibration is None:
        del shared.PixelMeasuresSequence
    else:
        shared.PixelMeasuresSequence[0].PixelSpacing = [f"{mm:.6f}" for mm in calibration.mm_per_pixel]
        # highdicom reads no spacing back without a thickness, which a projection does not have: this one is nominal.
        shared.PixelMeasuresSequence[0].SliceThickness = 1
        # OHIF loads no SEG without a spacing and an orientation. With no frame of reference, this one places nothing.
        shared.PlaneOrientationSequence = [Dataset()]
        shared.PlaneOrientationSequence[0].ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    for frame in seg.PerFrameFunctionalGroupsSequence:
        frame.DerivationImageSequence[0].SourceImageSequence[0].update(source.reference())
    seg.SourceImageSequence = [source.reference()]
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = [source.reference(with_frame=False)]
    orientation = text(source.header, "PatientOrientation")
    seg.PatientOrientation = orientation if orientation.count("\\") == 1 and set(orientation) <= set("APRLHF\\") else ""
    return seg
