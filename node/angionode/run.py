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
from angionode.grid import Grid
from angionode.runtime.devices import usable_cores

if TYPE_CHECKING:
    from pydicom import Dataset

BLOCK = 128
T = TypeVar("T")


def sample_indices(count: int) -> list[int]:
    """Up to three frames that stand for a run of `count`. The first and last are often blank."""
    return sorted({count // 4, count // 2, 3 * count // 4})


def plausible_rate(rate: float) -> float | None:
    """`rate` if an angiography system could take that many frames a second, else None."""
    return rate if 0.5 <= rate <= 120 else None


class Frames(Protocol):
    """Grey frames, decoded when asked for, as unsigned integers. Contrast agent is always dark."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Calibration:
    """Millimetres at the patient from one row to the next and from one column to the next."""

    mm_per_pixel: tuple[float, float]
    method: Literal["object", "calibrated", "isocenter", "catheter", "distance", "given"]


@dataclass(frozen=True, eq=False)
class Run:
    """A cine run or a still, with square pixels. Frame indices count from 0.

    Attributes:
        frames: The frames, each of `shape`.
        shape: Rows and columns.
        frame_rate: Frames a second, if known.
        r_waves: The indices of the frames at the ECG's R waves, if known.
        calibration: The size of a pixel at the patient, if known.
        shutter: The pixels that the header's shutters and collimator leave open, if it names any.
        body_part: Body Part Examined, or else the anatomic region.
        header: The DICOM header, without Pixel Data; the first instance's for a series. None for other files.
        logarithmic: Whether values fall in proportion to attenuation, as in a subtracted run, and not exponentially.
        stored_shape: Rows and columns in the file, where its pixels are not square. See `grid`.
        series: Each frame's own header, where the run came as one instance for each frame.
    """

    frames: Frames
    shape: tuple[int, int]
    frame_rate: float | None = None
    r_waves: tuple[int, ...] = ()
    calibration: Calibration | None = None
    shutter: NDArray[np.bool_] | None = None
    body_part: str | None = None
    header: Dataset | None = None
    logarithmic: bool = False
    stored_shape: tuple[int, int] | None = None
    series: tuple[Dataset, ...] = ()

    @property
    def grid(self) -> Grid:
        """Converts masks, points and spacing between these frames and the file's own pixels."""
        return Grid(self.shape, self.stored_shape or self.shape)

    @property
    def instances(self) -> tuple[Dataset, ...]:
        """The header of every DICOM instance that the run is made of, in frame order."""
        return self.series or (() if self.header is None else (self.header,))

    def instance_of(self, index: int) -> tuple[Dataset, int]:
        """The header of the DICOM instance that holds this frame, and the frame's index within that instance."""
        return (self.series[index], 0) if self.series else (self.instances[0], index)

    def map(self, work: Callable[[NDArray[Any]], T], indices: Sequence[int]) -> Iterator[T]:
        """The results for these frames in order, decoded and computed on several cores where the file allows."""
        cores = 1 if getattr(self.frames, "in_order", False) else min(usable_cores(), 8)
        with ThreadPoolExecutor(cores) as pool:
            for start in range(0, len(indices), BLOCK):  # a block at a time, so that results cannot pile up
                yield from pool.map(lambda index: work(self.frames[index]), indices[start : start + BLOCK])

    @cached_property
    def field(self) -> NDArray[np.bool_]:
        """The pixels that show the patient: inside the shutters, the collimator and any untagged border."""
        brightest = np.max([self.frames[i] for i in sample_indices(len(self.frames))], axis=0)
        return field_of_view(brightest, self.shutter)
