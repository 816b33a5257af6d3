"""The three DICOM objects of one answer."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from angionode.dicom.write.key_image import build_key_image
from angionode.dicom.write.seg import build_seg
from angionode.dicom.write.source import Source
from angionode.dicom.write.sr import build_sr
from angionode.dicom.write.xa import xa_instance
from angionode.plugin.findings import Code, Findings, Observation, Region
from angionode.run import Calibration


def _build(
    findings: Findings, picture: NDArray[Any], source: Source, calibration: Calibration | None
) -> dict[str, Dataset]:
    seg = build_seg(findings.regions, source, calibration)
    return {"seg": seg, "sr": build_sr(findings, source, seg), "key-image": build_key_image(picture, source)}


def write_objects(
    findings: Findings, picture: NDArray[Any], source: Source, calibration: Calibration | None, folder: Path
) -> None:
    for name, dataset in _build(findings, picture, source, calibration).items():
        source.adopt(dataset).save_as(folder / f"{name}.dcm")


def warm_up() -> None:
    """highdicom reads the standard's tables when it first builds each kind of object."""
    code, frames = Code("1", "99WARM", "Warm-up"), np.ones((1, 64, 64), np.uint8)
    region, picture = Region("Warm-up", code, frames[0] > 0, (0, 0, 0)), np.dstack([frames[0]] * 3)
    findings = Findings(0, code, (region,), (Observation(region.label, code, region=region),), picture)
    _build(findings, picture, Source(xa_instance(frames), 0, "warm-up", "0", "{}"), None)
