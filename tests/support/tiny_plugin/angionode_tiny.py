"""A plugin from outside the tree. It marks the dark pixels of the darkest frame, and misbehaves on request."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from angionode.plugin import Code, Findings, Measurement, Observation, Plugin, Region, SavedResult, Skip, StudyFindings

DARK = Code("1", "99TINY", "Dark pixels")
AREA = Code("42798000", "SCT", "Area")
PIXELS = Code("{pixels}", "UCUM", "pixels")


class Tiny(Plugin):
    def __init__(self, options):
        self.version = options.get("version", "1")
        if "exit" in options:
            raise SystemExit(options["exit"])
        self.hold = options.get("hold")

    def analyze(self, run):
        if self.hold:
            Path(f"{self.hold}.reached").write_text(str(os.getpid()))
            while Path(self.hold).exists():
                time.sleep(0.01)
        if run.body_part == "CRASH":
            os.kill(os.getpid(), signal.SIGSEGV)
        if run.body_part == "GPU":
            raise SystemExit("the GPU has failed: CUDA failure 700")
        if run.body_part == "HANG":
            time.sleep(3600)
        if run.body_part == "RAISE":
            raise KeyError(str(run.header.PatientName))
        index = min(range(0, len(run.frames), 3 if run.body_part == "SKIM" else 1), key=lambda i: run.frames[i].mean())
        frame = run.frames[index]
        mask = frame < frame.max() / 2
        if not mask.any():
            return Skip("nothing is dark")
        region = Region("Dark", DARK, mask, (255, 0, 0))
        observations = (
            Observation("Dark", DARK, region=region, measurements=(Measurement(AREA, mask.sum(), PIXELS),)),
            Observation("Line", DARK, line=((1, 2), (30, 40))),
            Observation("Frame", DARK, notes=((Code("121106", "DCM", "Comment"), "a note"),)),
        )
        dark = int(mask.sum())
        picture = np.dstack([mask * np.uint8(255)] * 3)
        return Findings(index, DARK, (region,), observations, picture, {"dark": dark}, {}, (f"{dark} dark pixels",))


class Count(SavedResult):
    shape: tuple[int, int]
    dark: int


class Summing(Tiny):
    """The same, with a saved result that a reader can correct, and a summary that adds the runs up."""

    result_type = Count

    def analyze(self, run):
        return Skip("it is a leg") if run.body_part == "LEG" else self.analyze_anyway(run)

    def analyze_anyway(self, run):
        found = super().analyze(run)
        return found if isinstance(found, Skip) else Count(shape=run.shape, dark=found.summary["dark"])

    @classmethod
    def render(cls, result):
        region = Region("Dark", DARK, np.ones(result.shape, bool), (255, 0, 0))
        picture, summary = np.zeros((*result.shape, 3), np.uint8), {"worst_percent": result.dark / 10}
        return Findings(0, DARK, (region,), (Observation("Dark", DARK, region=region),), picture, summary)

    @classmethod
    def revise(cls, result, run, correction):
        return result.model_copy(update=correction), "Counted again."

    @classmethod
    def summarise(cls, runs):
        if any(run.source.series_number == 13 for run in runs):
            raise KeyError(runs[0].source.patient_name)
        counts = {number: run.result.dark for number, run in enumerate(runs) if run.result}
        observations = tuple(Observation(f"Run {number}", DARK, run=number) for number in counts)
        statement = f"{sum(counts.values())} dark pixels in {len(counts)} of {len(runs)} runs"
        return StudyFindings(DARK, observations, np.zeros((64, 64, 3), np.uint8), statements=(statement,))
