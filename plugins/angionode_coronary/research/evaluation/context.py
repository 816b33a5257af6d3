"""What every topic of `angionode evaluate` works with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from angionode.plugin import Run
from angionode_coronary.analysis import Analyser
from angionode_coronary.assemble import analyse
from angionode_coronary.frames.choose import choose
from angionode_coronary.images import Image
from angionode_coronary.lesions.decision import Assessment
from angionode_coronary.looking import FramePrediction
from angionode_coronary.models import Models
from angionode_coronary.options import Options
from angionode_coronary.render.record import masks
from angionode_coronary.research import datasets
from angionode_coronary.research.evaluation.runs import FRAME_RATE
from angionode_coronary.result import CoronaryResult

T = TypeVar("T")


def as_run(frames: Sequence[Image], frame_rate: float = FRAME_RATE) -> Run:
    """Grey frames as a run with no header."""
    return Run(frames, (frames[0].shape[0], frames[0].shape[1]), frame_rate)


def assessed(analyser: Analyser, frames: Sequence[Image]) -> tuple[int, list[Assessment]]:
    """The index of the key frame among these grey frames, and all its candidate lesions, with the gate off."""
    run = as_run(frames)
    analysis = analyser.read(run, choose(run), gated=False)
    return (0, []) if isinstance(analysis, str) else (analysis.prediction.index, analysis.assessments)


@dataclass(frozen=True)
class Context:
    """`root` is the folder of data sets, and `plot` where a chart goes. `most` limits the samples of each kind."""

    root: Path
    options: Options
    plot: Path
    most: int | None = None

    @cached_property
    def analyser(self) -> Analyser:
        return Analyser(self.options)

    @property
    def models(self) -> Models:
        return Models(self.options.models)

    def some(self, samples: Sequence[T]) -> Sequence[T]:
        """The samples, or `most` of them spread evenly."""
        return samples[:: max(len(samples) // self.most, 1)][: self.most] if self.most else samples

    def outcome(self, run: Run, gate: bool = True, frame: int | None = None) -> CoronaryResult | str:
        """The result that the node would give, or its reason for skipping. `frame`, from 1, sets the key frame."""
        outcome = analyse(self.analyser, run, self.options.model_copy(update={"gate": gate, "frame": frame}))
        return outcome if isinstance(outcome, CoronaryResult) else outcome.reason

    def result(self, *frames: Image, gate: bool = True) -> CoronaryResult | None:
        """The result that the node would give for these frames; None if it would skip them."""
        outcome = self.outcome(as_run(frames), gate)
        return None if isinstance(outcome, str) else outcome

    def predict(self, image: Image) -> FramePrediction:
        """A still through the vessel and anatomy networks."""
        return self.analyser.networks.predict(as_run([image]), 0)

    def empty_frames(self) -> list[Image]:
        """The cines' frames from before the injection."""
        return [datasets.read_grey(f) for cine in datasets.cines(self.root) for f in cine.frames[: cine.last_empty]]


def mask_of(result: CoronaryResult | None, name: str, shape: tuple[int, ...]) -> Image:
    """The picture NAME.png of a result. A skipped picture has empty masks, and so scores 0."""
    return masks(result)[name] if result else np.zeros(shape, np.uint8)
