"""A run, as plugins see it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from angionode.field import field_of_view
from angionode.runtime.devices import usable_cores

if TYPE_CHECKING:
    from pydicom import Dataset

BLOCK = 128
T = TypeVar("T")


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

    def map(self, work: Callable[[NDArray[Any]], T], indices: Sequence[int]) -> Iterator[T]:
        """The results for these frames in order, decoded and computed on several cores where the file allows."""
        cores = 1 if getattr(self.frames, "in_order", False) else min(usable_cores(), 8)
        with ThreadPoolExecutor(cores) as pool:
            for start in range(0, len(indices), BLOCK):  # a block at a time, so that results cannot pile up
                yield from pool.map(lambda index: work(self.frames[index]), indices[start : start + BLOCK])

    @cached_property
    def field(self) -> NDArray[np.bool_]:
        """The pixels that show the patient: inside the shutters, the collimator and any untagged border."""
        count = len(self.frames)
        brightest = np.max([self.frames[i] for i in {count // 4, count // 2, 3 * count // 4}], axis=0)
        return field_of_view(brightest, self.shutter)
