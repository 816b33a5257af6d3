"""`angionode evaluate`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from angionode.plugin import SetupError
from angionode_coronary.options import Options
from angionode_coronary.research.evaluation import frames, segments, stenosis, vessels
from angionode_coronary.research.evaluation.bench import Bench

TOPICS: dict[str, Callable[[Bench], None]] = {
    "vessels": vessels.vessels,
    "robustness": vessels.robustness,
    "importance": vessels.importance,
    "segments": segments.segments,
    "detectors": segments.detectors,
    "frames": frames.frames,
    "gate": frames.gate,
    "lesions": stenosis.lesions,
    "diameters": stenosis.diameters,
}


def evaluate(topics: Sequence[str], root: Path, options: Mapping[str, Any], plot: Path) -> None:
    try:
        bench = Bench(root, Options.parse(options), plot)
    except ValueError as error:
        raise SetupError(str(error)) from None
    for topic in topics:
        TOPICS[topic](bench)
