"""A run, as plugins see it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from angionode.field import field_of_view

if TYPE_CHECKING:
    from pydicom import Dataset


class Frames(Protocol):
    """Grey frames, decoded when asked for, as unsigned integers. Contrast agent is always dark."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Calibration:
    """Millimetres at the patient from one row to the next and from one column to the next."""

    mm_per_pixel: tuple[float, float]
    method: Literal["object", "calibrated", "isocenter"]


@dataclass(frozen=True, eq=False)
class Run:
    """A cine run or a still. Frame indices, those of `r_waves` too, count from 0."""

    frames: Frames
    shape: tuple[int, int]
    frame_rate: float | None = None
    r_waves: tuple[int, ...] = ()
    calibration: Calibration | None = None
    shutter: NDArray[np.bool_] | None = None
    body_part: str | None = None
    header: Dataset | None = None

    @cached_property
    def field(self) -> NDArray[np.bool_]:
        """The pixels that show the patient: inside the shutters, the collimator and any untagged border."""
        count = len(self.frames)
        brightest = np.max([self.frames[i] for i in {count // 4, count // 2, 3 * count // 4}], axis=0)
        return field_of_view(brightest, self.shutter)
