"""What a plugin returns for a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from angionode.run import Calibration


class Code(NamedTuple):
    """A coded concept, as DICOM writes it."""

    value: str
    scheme: str
    meaning: str


@dataclass(frozen=True, eq=False)
class Region:
    """One segment of the SEG: a boolean mask, not empty, at the frame's own size. Regions may overlap.

    `frame` is an index from 0; by default it is the findings' own. `by_reader` marks what a person drew or moved.
    """

    label: str
    kind: Code
    mask: NDArray[Any]
    colour: tuple[int, int, int]
    category: Code = Code("91723000", "SCT", "Anatomical Structure")  # noqa: RUF009
    frame: int | None = None
    by_reader: bool = False


@dataclass(frozen=True)
class Measurement:
    """A number in the SR."""

    name: Code
    value: float
    unit: Code
    derivation: Code | None = None
    method: Code | None = None


@dataclass(frozen=True)
class Observation:
    """One measurement group of the SR. It points at a `line` of (column, row) points, a `region`, or the frame.

    `frame` is an index from 0; by default it is the findings' own. `identity` keeps a finding's Tracking UID from one
    revision to the next; by default the label does. `run` is for a study's summary alone.
    """

    label: str
    finding: Code
    site: Code | None = None
    region: Region | None = None
    line: tuple[tuple[float, float], ...] = ()
    measurements: tuple[Measurement, ...] = ()
    notes: tuple[tuple[Code, Code | str], ...] = ()
    frame: int | None = None
    identity: str | None = None
    run: int = 0


@dataclass(frozen=True, eq=False)
class Findings:
    """What a plugin found in a run. `frame` is the key frame, as an index from 0.

    `picture` is 8-bit RGB and becomes the key image. `analyze` also writes `summary` into result.json,
    and each of `images` as NAME.png. `statements` are the findings in a few sentences, for the status page.
    `calibration` is the scale that the figures use, where that is not the run's own.
    """

    frame: int
    procedure: Code
    regions: tuple[Region, ...]
    observations: tuple[Observation, ...]
    picture: NDArray[Any]
    summary: Mapping[str, Any] = field(default_factory=dict)
    images: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    statements: tuple[str, ...] = ()
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if not self.regions or not self.observations or not all(region.mask.any() for region in self.regions):
            raise ValueError("findings need an observation and a region, and no empty mask; otherwise return Skip")


@dataclass(frozen=True, eq=False)
class Skip:
    """Why a plugin has nothing to say. Nothing is sent. The reason is logged, so it must hold no patient data."""

    reason: str
    images: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Sheet:
    """One finding in detail: an 8-bit RGB picture, and the numbers behind it as rows under a header row."""

    picture: NDArray[Any]
    table: tuple[tuple[Any, ...], ...]

    def save(self, path: Path) -> None:
        """Write the picture, with the research notice under it, as a PNG; and the table as a CSV beside it."""
        from angionode import about
        from angionode.batch.tables import as_csv
        from angionode.results.caption import with_caption
        from angionode.results.render import encode_png

        picture = with_caption(self.picture, [], f"{about.NAME} {about.VERSION}")
        path.with_suffix(".png").write_bytes(encode_png(picture))
        path.with_suffix(".csv").write_bytes(as_csv(self.table))
