"""The secondary capture, which is all that many PACS will show."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray
from pydicom import DataElement, Dataset, uid

from angionode import about
from angionode.dicom.read.header import text
from angionode.dicom.write.elements import Citation, reference
from angionode.dicom.write.instance import Maker


def build_capture(
    picture: NDArray[Any], maker: Maker, role: str, series_number: int, sources: Sequence[Citation]
) -> Dataset:
    """An 8-bit RGB picture, drawn from the frames `sources`, as a Secondary Capture image."""
    # The strip under the picture has the Patient ID. Without one, only the source can say what its own pixels show.
    stated = "YES" if text(maker.header[:], "PatientID") else text(maker.header, "BurnedInAnnotation")
    image = maker.new(
        uid.SecondaryCaptureImageStorage,
        "OT",
        role,
        series_number,
        ImageType=["DERIVED", "SECONDARY", "OTHER"],
        ConversionType="DI",
        DerivationDescription=f"Findings of {maker.algorithm}, drawn on the source's frames",
        SourceImageSequence=[reference(each) for each in dict.fromkeys(sources)],
        ImageComments=about.NOTICE,
        BurnedInAnnotation=stated if stated in ("YES", "NO") else None,
        PatientOrientation="",
        Laterality="",
        Rows=picture.shape[0],
        Columns=picture.shape[1],
        SamplesPerPixel=3,
        PhotometricInterpretation="RGB",
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
        **maker.lossy_compression(),
    )
    image.add(DataElement("PixelData", "OB", picture.tobytes()))
    return image
