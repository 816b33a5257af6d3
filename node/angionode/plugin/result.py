"""A plugin's saved result: typed, written as JSON, and enough to draw everything again without a network."""

import base64
from typing import Annotated, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

DECIMALS = 3


class SavedResult(BaseModel):
    """The base of a result and of its parts. They cannot be changed: use `model_copy(update=...)`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _to_png(pixels: NDArray[Any]) -> str:
    return base64.b64encode(cv2.imencode(".png", pixels.view(np.uint8))[1].tobytes()).decode()


def _pixels(value: Any) -> NDArray[np.uint8]:
    if isinstance(value, str):
        value = cv2.imdecode(np.frombuffer(base64.b64decode(value), np.uint8), cv2.IMREAD_UNCHANGED)
    if not isinstance(value, np.ndarray) or value.ndim not in (2, 3):
        raise ValueError("not a picture")
    return np.ascontiguousarray(value, np.uint8)


def _numbers(value: Any) -> NDArray[np.float64]:
    # Rounded on the way in, so that a result draws the same before and after it is saved.
    numbers = np.round(np.asarray(value, float), DECIMALS)
    if not np.isfinite(numbers).all():
        raise ValueError("holds NaN or infinity")
    return numbers


Pixels = Annotated[NDArray[Any], PlainValidator(_pixels), PlainSerializer(_to_png, when_used="json")]
"""An 8-bit picture or label map, (rows, columns) or (rows, columns, 3). Saved as a PNG."""

Mask = Annotated[NDArray[Any], PlainValidator(lambda v: _pixels(v) > 0), PlainSerializer(_to_png, when_used="json")]
"""A boolean (rows, columns) array. Saved as a PNG."""

Numbers = Annotated[NDArray[Any], PlainValidator(_numbers), PlainSerializer(lambda v: v.tolist(), when_used="json")]
"""A small array of any shape, such as the (n, 2) points of a line. Kept to three decimals."""
