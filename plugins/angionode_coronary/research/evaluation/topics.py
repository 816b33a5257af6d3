"""`angionode evaluate`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from angionode.plugin import SetupError
from angionode_coronary.options import Options
from angionode_coronary.research.evaluation import diameters, drawn, frames, lesions, repeatability, segments, vessels
from angionode_coronary.research.evaluation.context import Context

TOPICS: dict[str, Callable[[Context], None]] = {
    "vessels": vessels.vessels,
    "robustness": vessels.robustness,
    "importance": vessels.importance,
    "segments": segments.segments,
    "arteries": segments.arteries,
    "detectors": segments.detectors,
    "frames": frames.frames,
    "gate": frames.gate,
    "lesions": lesions.lesions,
    "boxes": lesions.boxes,
    "drawn": drawn.drawn,
    "repeatability": repeatability.repeatability,
    "diameters": diameters.diameters,
}


def evaluate(topics: Sequence[str], root: Path, options: Mapping[str, Any], plot: Path, most: int | None) -> None:
    """Print each topic's tables, on at most `most` samples of each kind from the data sets under `root`."""
    try:
        context = Context(root, Options.parse(options), plot, most)
    except ValueError as error:
        raise SetupError(str(error)) from None
    for topic in topics:
        TOPICS[topic](context)
