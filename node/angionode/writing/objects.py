"""The three DICOM objects of one answer."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from angionode.findings import Findings
from angionode.run import Calibration
from angionode.writing.key_image import build_key_image
from angionode.writing.seg import build_seg
from angionode.writing.source import Source
from angionode.writing.sr import build_sr


def write_objects(
    findings: Findings, picture: NDArray[Any], source: Source, calibration: Calibration | None, folder: Path
) -> None:
    seg = build_seg(findings.regions, source, calibration)
    objects = {"seg": seg, "sr": build_sr(findings, source, seg), "key-image": build_key_image(picture, source)}
    for name, dataset in objects.items():
        source.adopt(dataset).save_as(folder / f"{name}.dcm")
