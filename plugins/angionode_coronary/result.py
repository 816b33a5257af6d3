"""The saved result of one run: all that reports, pictures, summaries and corrections may read.

Frames are indices from 0. Points are (x, y) and lengths are pixels, on the grid of `run.frames`, and masks have
that shape too. Millimetres are never stored: they follow from `calibration`, which can be replaced.
"""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from angionode.plugin import Calibration, Grid, Mask, Numbers, Pixels, Run, SavedResult
from angionode_coronary.arteries import Artery
from angionode_coronary.images import Image
from angionode_coronary.working import to_bytes

Point = tuple[float, float]
Share = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]
ReferenceMethod = Literal["both sides", "proximal side", "distal side", "branching law", "one side", "reader"]
"""Where the reference diameter comes from. "one side" is for a vessel whose direction of flow is not known."""
BY_EYE = "estimated by eye"
"""The note of a lesion whose percent a reader has typed."""


class FramePercent(NamedTuple):
    frame: int
    percent: float


class LumenProfile(SavedResult):
    """The vessel through a lesion and some way beyond each end, on the lesion's frame.

    `points` is (n, 2), from proximal to distal where that is known. `diameters`, `reference` and `measured` are
    (n,); `measured` is 0 where the diameter was only interpolated. `start`, `narrowest` and `end` index them.
    """

    points: Numbers
    diameters: Numbers
    reference: Numbers
    measured: Numbers
    start: int
    narrowest: int
    end: int
    marks: tuple[int, int] | None = None
    """The two places that a reader chose for the reference."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count = len(self.points)
        if count < 2 or not self.diameters.shape == self.reference.shape == self.measured.shape == (count,):
            raise ValueError("a profile needs two points or more, and one value of each kind for every point")
        if not 0 <= self.start <= self.narrowest <= self.end < count:
            raise ValueError("start, narrowest and end must lie on the profile, in that order")
        return self

    @property
    def reference_marks(self) -> tuple[int, int]:
        """The reader's marks; or else two measured points in the healthy lumen, on both sides if there is some."""
        measured = np.flatnonzero(self.measured)
        before, after = measured[measured < self.start - 2][-30:], measured[measured > self.end + 2][:30]
        if len(before) < 5 or len(after) < 5:
            before, after = np.array_split(max(before, after, key=len), 2)
        first = int(before[len(before) // 2]) if len(before) else 0
        return self.marks or (first, int(after[len(after) // 2]) if len(after) else len(self.points) - 1)


class Lesion(SavedResult):
    """A stenosis; or, if `percent_stenosis` is None, a suspicion that could not be measured, and `note` says why."""

    id: str
    """Unique in the run, and kept through every revision: "L1", "L2" and so on."""
    frame: int
    point: Point
    """The narrowest point, on `frame`."""
    artery: Artery
    segment: str | None = None
    """The SYNTAX id, where it is sure."""
    certainty: Share | None
    """That this is a true lesion. None for one that a reader added."""
    percent_stenosis: Percent | None = None
    """The figure that is reported, such as a median over frames. It is never derived from the lengths below."""
    at_least: bool = False
    """The lumen is too thin to measure, so `percent_stenosis` is a lower bound."""
    percent_by_frame: tuple[FramePercent, ...] = ()
    mld_px: float | None = None
    reference_px: float | None = None
    length_px: float | None = None
    reference_method: ReferenceMethod | None = None
    profile: LumenProfile | None = None
    mask: Mask | None = None
    """Its lumen on the run's first KEY frame, even if `frame` is another. None if it was not followed there."""
    key_point: Point | None = None
    """The narrowest point on the first key frame. Needed only if `frame` is another."""
    occlusion: bool = False
    note: str | None = None
    origin: Literal["automatic", "corrected", "added"] = "automatic"

    @property
    def percent(self) -> int | None:
        """The whole number that every output shows. A lower bound is rounded down."""
        if self.percent_stenosis is None:
            return None
        return math.floor(self.percent_stenosis) if self.at_least else round(self.percent_stenosis)

    @property
    def occluded(self) -> bool:
        """A reader has judged it so. An occlusion that the analysis finds is only a possible one."""
        return self.occlusion and self.origin != "automatic" and self.note == BY_EYE

    @property
    def rank(self) -> float:
        """Larger is worse. A possible occlusion comes before every stenosis, and any other suspicion after."""
        return 101 if self.occlusion else -1 if self.percent is None else self.percent + self.at_least / 2


class NamedSegment(SavedResult):
    id: str
    confidence: Share


class Ruler(SavedResult):
    """What a calibration was taken from: a catheter's centreline and width, or the two ends of a known length."""

    frame: int
    points: Numbers
    pixels: float
    mm: float
    french: float | None = None


class CoronaryResult(SavedResult):
    """The masks lie on the first of `key_frames`."""

    grid: Grid
    key_frames: tuple[int, ...]
    pictures: dict[int, Pixels]
    """The first key frame, and every frame that a lesion or the ruler lies on: see `pictures_of`."""
    side: Literal["left", "right"]
    side_certainty: Share
    ostium: Point | None = None
    """Where the tree begins."""
    vessels: Mask
    arteries: Pixels
    """0, or an `Artery`."""
    segments: Pixels
    """0, or ARCADE's category id of one of `named`."""
    named: tuple[NamedSegment, ...]
    not_assessed: dict[str, str]
    """For each main segment of this side that could not be read, why: "overlapped", "cut off", "not seen"..."""
    missing: tuple[Artery, ...] = ()
    """Main arteries that should be in this view, and are not."""
    lesions: tuple[Lesion, ...]
    """In any order: outputs use `worst_first`."""
    rejected: tuple[str, ...] = ()
    """The ids of lesions that a reader removed, which are not given out again."""
    calibration: Calibration | None
    ruler: Ruler | None = None
    catheter_missed: bool = False
    """The settings ask for a calibration on the catheter, and no clean stretch of it was found."""
    chart: Pixels | None = None
    """frames.png, in RGB."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not {self.key_frames[0], *(lesion.frame for lesion in self.lesions)} <= set(self.pictures):
            raise ValueError("the key frame and each lesion's frame need a picture")
        if len({lesion.id for lesion in self.lesions}) < len(self.lesions):
            raise ValueError("two lesions have one id")
        return self

    @property
    def worst_first(self) -> list[Lesion]:
        return sorted(self.lesions, key=lambda lesion: -lesion.rank)

    @property
    def mm_per_pixel(self) -> float | None:
        return float(np.mean(self.calibration.mm_per_pixel)) if self.calibration else None

    def changed(self, run: Run, **fields: Any) -> Self:
        """A copy with other values in these fields, and with the pictures that it then needs."""
        new = self.model_copy(update=fields)
        needed = {new.key_frames[0], *(each.frame for each in (*new.lesions, new.ruler) if each)}
        pictures = new.pictures | pictures_of(run, needed - set(new.pictures))
        return new.model_copy(update={"pictures": {index: pictures[index] for index in sorted(needed)}})

    def free_ids(self, count: int) -> list[str]:
        """So many lesion ids that this run has never had."""
        last = max((int(name[1:]) for name in (*self.rejected, *(each.id for each in self.lesions))), default=0)
        return [f"L{last + number}" for number in range(1, count + 1)]

    def on_key_frame(self, lesion: Lesion) -> Point | None:
        """Where a lesion lies on the first key frame, if that is known."""
        return lesion.point if lesion.frame == self.key_frames[0] else lesion.key_point


def pictures_of(run: Run, frames: Iterable[int]) -> dict[int, Image]:
    """These frames in 8 bits, black outside the field: a border is where systems burn in a patient's name."""
    return {index: to_bytes(run.frames[index], run.field) * run.field for index in sorted(set(frames))}
