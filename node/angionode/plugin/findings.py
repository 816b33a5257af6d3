"""What a plugin returns for a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray


class Code(NamedTuple):
    """A coded concept, as DICOM writes it."""

    value: str
    scheme: str
    meaning: str


@dataclass(frozen=True, eq=False)
class Region:
    """One segment of the SEG: a boolean mask, not empty, at the frame's own size. Regions may overlap."""

    label: str
    kind: Code
    mask: NDArray[Any]
    colour: tuple[int, int, int]
    category: Code = Code("91723000", "SCT", "Anatomical Structure")  # noqa: RUF009


@dataclass(frozen=True)
class Measurement:
    name: Code
    value: float
    unit: Code
    derivation: Code | None = None
    method: Code | None = None


@dataclass(frozen=True)
class Observation:
    """One measurement group of the SR. It points at a `line` of (column, row) points, a `region`, or the frame."""

    label: str
    finding: Code
    site: Code | None = None
    region: Region | None = None
    line: tuple[tuple[float, float], ...] = ()
    measurements: tuple[Measurement, ...] = ()
    notes: tuple[tuple[Code, Code | str], ...] = ()


@dataclass(frozen=True, eq=False)
class Findings:
    """A plugin's answer, all on one frame (an index from 0).

    `picture` is 8-bit RGB and becomes the key image. `analyze` also writes `summary` into result.json,
    and each of `images` as NAME.png. `statements` are the findings in a few sentences, for the status page.
    """

    frame: int
    procedure: Code
    regions: tuple[Region, ...]
    observations: tuple[Observation, ...]
    picture: NDArray[Any]
    summary: Mapping[str, Any] = field(default_factory=dict)
    images: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    statements: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.regions or not self.observations or not all(region.mask.any() for region in self.regions):
            raise ValueError("findings need an observation and a region, and no empty mask; otherwise return Skip")


@dataclass(frozen=True, eq=False)
class Skip:
    """Why a plugin has nothing to say. Nothing is sent. The reason is logged, so it must hold no patient data."""

    reason: str
    images: Mapping[str, NDArray[Any]] = field(default_factory=dict)
