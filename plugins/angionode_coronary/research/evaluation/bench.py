"""What every topic of `angionode evaluate` works with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from angionode.plugin import Run
from angionode_coronary.analysis import Analyser, Reading
from angionode_coronary.assemble import assemble
from angionode_coronary.frames.choose import choose
from angionode_coronary.images import Image
from angionode_coronary.models import Models
from angionode_coronary.options import Options
from angionode_coronary.render.record import masks
from angionode_coronary.research import datasets
from angionode_coronary.research.evaluation.runs import FRAME_RATE


def as_run(frames: Sequence[Image]) -> Run:
    return Run(frames, (frames[0].shape[0], frames[0].shape[1]), FRAME_RATE)


@dataclass(frozen=True)
class Bench:
    root: Path
    options: Options
    plot: Path

    @cached_property
    def analyser(self) -> Analyser:
        return Analyser(self.options)

    @property
    def models(self) -> Models:
        return Models(self.options.models)

    def read(self, *frames: Image) -> Reading | None:
        """As the node would; None if it would skip."""
        run = as_run(frames)
        reading = self.analyser.read(run, choose(run))
        return None if isinstance(reading, str) else reading

    def empty_frames(self) -> list[Image]:
        return [datasets.read_grey(f) for cine in datasets.cines(self.root) for f in cine.frames[: cine.last_empty]]


def mask_of(reading: Reading | None, name: str, shape: tuple[int, ...]) -> Image:
    """A skipped picture has empty masks, and so scores 0."""
    return (
        masks(assemble(reading, as_run([reading.look.source] * (reading.look.index + 1))))[name]
        if reading
        else np.zeros(shape, np.uint8)
    )
