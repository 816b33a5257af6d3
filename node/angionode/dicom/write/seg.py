"""The binary Segmentation object.

An XA run has no frame of reference, so each of the SEG's frames is placed by citing the source frame that it covers.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from pydicom import DataElement, Dataset, uid
from pydicom.tag import Tag

from angionode import about
from angionode.dicom.read.header import text
from angionode.dicom.write.elements import Citation, by_series, item, reference, standard
from angionode.dicom.write.instance import Maker
from angionode.plugin.findings import Region
from angionode.run import Calibration


def _describe(number: int, region: Region, maker: Maker) -> Dataset:
    lab = cv2.cvtColor(np.array([[region.colour]], np.float32) / 255, cv2.COLOR_RGB2Lab)[0, 0]
    lab = (lab + np.array([0, 128, 128])) * 0xFFFF / (100, 255, 255)
    return item(
        SegmentNumber=number,
        SegmentLabel=region.label[:64],
        SegmentedPropertyCategoryCodeSequence=region.category,
        SegmentedPropertyTypeCodeSequence=region.kind,
        SegmentAlgorithmType="SEMIAUTOMATIC" if region.by_reader else "AUTOMATIC",
        SegmentAlgorithmName=maker.algorithm,
        SegmentationAlgorithmIdentificationSequence=item(
            AlgorithmFamilyCodeSequence=standard("DCM", "ArtificialIntelligence"),
            AlgorithmName=maker.algorithm,
            AlgorithmVersion=maker.plugin_version,
        ),
        RecommendedDisplayCIELabValue=np.clip(lab.round(), 0, 0xFFFF).astype(int).tolist(),
        TrackingID=region.label,
        TrackingUID=maker.tracking_uid(region.label),
    )


def _frame(number: int, source: Citation) -> Dataset:
    purpose = standard("DCM", "SourceImageForImageProcessingOperation")
    return item(
        DerivationImageSequence=item(
            SourceImageSequence=reference(
                source, SpatialLocationsPreserved="YES", PurposeOfReferenceCodeSequence=purpose
            ),
            DerivationCodeSequence=standard("DCM", "Segmentation"),
        ),
        FrameContentSequence=item(DimensionIndexValues=number),
        SegmentIdentificationSequence=item(ReferencedSegmentNumber=number),
    )


def _geometry(calibration: Calibration | None) -> Dataset:
    """OHIF's page goes blank on a SEG without these two groups, or with an empty one.

    With no frame of reference the orientation places nothing, and a projection has no thickness: both are nominal.
    A run with no calibration gets no Pixel Spacing.
    """
    spacing = calibration and [f"{mm:.6f}" for mm in calibration.mm_per_pixel]
    return item(
        PixelMeasuresSequence=item(PixelSpacing=spacing, SliceThickness=1),
        PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
    )


def build_seg(
    regions: Sequence[Region],
    sources: Sequence[Citation],
    maker: Maker,
    series_number: int,
    calibration: Calibration | None,
) -> Dataset:
    """Segment n is the nth region. It lies in the SEG's nth frame, which covers the nth of `sources`."""
    masks = np.stack([region.mask for region in regions]).astype(bool, copy=False)
    orientation, dimensions = text(maker.header, "PatientOrientation"), maker.uid("dimensions")
    well_formed = orientation.count("\\") == 1 and set(orientation) <= set("APRLHF\\")
    seg = maker.new(
        uid.SegmentationStorage,
        "SEG",
        "SEG",
        series_number,
        ImageType=["DERIVED", "PRIMARY"],
        ContentLabel="RESEARCH_ONLY",
        ContentDescription=about.NOTICE,
        ContentCreatorName="",
        PatientOrientation=orientation if well_formed else "",
        SourceImageSequence=[reference(each) for each in dict.fromkeys(sources)],
        ReferencedSeriesSequence=by_series(sources, "ReferencedInstanceSequence"),
        DimensionOrganizationSequence=item(DimensionOrganizationUID=dimensions),
        DimensionIndexSequence=item(
            DimensionOrganizationUID=dimensions,
            DimensionIndexPointer=Tag("ReferencedSegmentNumber"),
            FunctionalGroupPointer=Tag("SegmentIdentificationSequence"),
            DimensionDescriptionLabel="Referenced Segment Number",
        ),
        SegmentationType="BINARY",
        SegmentsOverlap="YES" if np.count_nonzero(masks) > np.count_nonzero(masks.any(axis=0)) else "NO",
        SegmentSequence=[_describe(number, region, maker) for number, region in enumerate(regions, 1)],
        SharedFunctionalGroupsSequence=_geometry(calibration),
        PerFrameFunctionalGroupsSequence=[_frame(number, source) for number, source in enumerate(sources, 1)],
        NumberOfFrames=masks.shape[0],
        Rows=masks.shape[1],
        Columns=masks.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        PresentationLUTShape="IDENTITY",
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
        **maker.lossy_compression(),
    )
    seg.add(DataElement("PixelData", "OB", np.packbits(masks, bitorder="little").tobytes()))
    return seg
