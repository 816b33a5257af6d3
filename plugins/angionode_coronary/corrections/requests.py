"""The corrections, as the review page sends them. Frames count from 1, as in result.json; points are (x, y)."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from angionode.plugin import CorrectionError
from angionode_coronary.options import French, MmPerPixel
from angionode_coronary.result import Point


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Reject(_Request):
    kind: Literal["reject"]
    lesion: str


class Rename(_Request):
    kind: Literal["rename"]
    lesion: str
    site: str
    """A SYNTAX id, or an artery's label."""


class Estimate(_Request):
    kind: Literal["estimate"]
    lesion: str
    percent: Annotated[int, Field(ge=1, le=100)]


class Move(_Request):
    kind: Literal["move"]
    lesion: str
    handle: Literal["start", "end", "first reference", "second reference"]
    to: Point


class Remeasure(_Request):
    kind: Literal["remeasure"]
    lesion: str
    frame: int


class Add(_Request):
    kind: Literal["add"]
    frame: int
    points: tuple[Point, Point]


class Mark(_Request):
    kind: Literal["mark"]
    frame: int
    points: tuple[Point]


class Catheter(_Request):
    kind: Literal["catheter"]
    french: French
    frame: int = 1
    points: tuple[Point, Point] | None = None
    """With none, the catheter is sought."""


class Distance(_Request):
    kind: Literal["distance"]
    mm: Annotated[float, Field(gt=0)]
    frame: int
    points: tuple[Point, Point]


class MoveRuler(_Request):
    kind: Literal["move ruler"]
    end: Literal[0, 1]
    to: Point


class PixelSize(_Request):
    kind: Literal["pixel size"]
    mm: MmPerPixel


LesionRequest = Reject | Rename | Estimate | Move | Remeasure
ScaleRequest = Catheter | Distance | MoveRuler | PixelSize
Request = LesionRequest | Add | Mark | ScaleRequest
_ADAPTER: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])


def parse(correction: Mapping[str, Any]) -> Request:
    """Raises CorrectionError, which names what is wrong."""
    try:
        return _ADAPTER.validate_python(correction)
    except ValidationError as error:
        first = error.errors()[0]
        if len(first["loc"]) < 2:
            raise CorrectionError("There is no such kind of correction.") from None
        raise CorrectionError(f"The value of '{first['loc'][1]}' cannot be used. {first['msg']}.") from None
