"""A lesion as its object in result.json."""

from typing import Any

import numpy as np

from angionode.plugin import Calibration
from angionode_coronary.images import Image
from angionode_coronary.qca.narrowing import Narrowing


def figures(
    narrowing: Narrowing | None, centre: Image, frame: int, calibration: Calibration | None, segment: str | None = None
) -> dict[str, Any]:
    x, y = (int(value) for value in np.rint(centre))
    record: dict[str, Any] = {"segment": segment, "frame": frame + 1, "x": x, "y": y}
    record["percent_stenosis"] = narrowing and round(narrowing.percent, 1)
    pixels = narrowing.lengths() if narrowing else None
    millimetres = narrowing.lengths(calibration) if narrowing and calibration else None
    for unit, values in (("px", pixels), ("mm", millimetres)):
        for place, name in enumerate(("mld", "reference", "length")):
            record[f"{name}_{unit}"] = values and round(values[place], 2)
    return record
