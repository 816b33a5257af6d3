"""The secondary capture, which is all that many PACS will show."""

from typing import Any

import highdicom
from numpy.typing import NDArray
from pydicom import Dataset

from angionode import about
from angionode.dicom.read.header import text
from angionode.dicom.write.source import Source


def build_key_image(picture: NDArray[Any], source: Source) -> Dataset:
    image = highdicom.sc.SCImage(
        picture,
        "RGB",
        8,
        "PATIENT",
        source.stand_in.StudyInstanceUID,
        patient_orientation=("L", "F"),
        **source.identity("key image", 9000),
    )
    image.PatientOrientation = []  # highdicom demands one, but an oblique view has none to give
    image.Laterality = ""
    image.ImageComments = about.NOTICE
    image.DerivationDescription = f"Frame {source.frame + 1} with the overlay of {source.algorithm}"
    image.LossyImageCompression = source.stand_in.LossyImageCompression
    if (burned_in := text(source.header, "BurnedInAnnotation")) in ("YES", "NO"):
        image.BurnedInAnnotation = burned_in
    image.SourceImageSequence = [source.reference()]
    return image
