"""What a plugin gives the review page to draw. Frames are indices from 0, and points are (x, y) on `run.frames`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Colour = tuple[int, int, int]
Point = Sequence[float]


@dataclass(frozen=True)
class Line:
    """A polyline over one frame."""

    frame: int
    points: Sequence[Point]
    colour: Colour
    dashed: bool = False


@dataclass(frozen=True)
class Label:
    """A few words beside a point of one frame."""

    frame: int
    point: Point
    text: str
    colour: Colour


@dataclass(frozen=True)
class Handle:
    """A point that a reader can drag. The page then sends `correction`, with the new place under the key "to"."""

    name: str
    frame: int
    point: Point
    shape: Literal["square", "diamond", "circle"]
    correction: Mapping[str, Any]


@dataclass(frozen=True)
class Item:
    """One finding in the page's list. `site` is a key of the review's `sites`.

    `lines` and `handles` show while it is selected. `curve` has a (value, reference) pair for each point along it;
    with one, the page also offers the plugin's `sheet`.
    """

    id: str
    figure: str
    site: str
    colour: Colour
    details: Sequence[str]
    frame: int
    point: Point
    lines: Sequence[Line] = ()
    handles: Sequence[Handle] = ()
    curve: Sequence[tuple[float, float]] = ()


@dataclass(frozen=True)
class Scale:
    """The calibration in a sentence, and what it was taken from, if that lies on a frame."""

    words: str
    lines: Sequence[Line] = ()
    handles: Sequence[Handle] = ()


@dataclass(frozen=True)
class Review:
    """A result as the review page shows it. `frame` is the key frame.

    `notes` say what the result is silent on. `sites` has, under each heading, the names that an item can be given.
    """

    frame: int
    heading: str
    notes: Sequence[str]
    items: Sequence[Item]
    scale: Scale
    lines: Sequence[Line] = ()
    labels: Sequence[Label] = ()
    sites: Mapping[str, Sequence[tuple[str, str]]] = field(default_factory=dict)
