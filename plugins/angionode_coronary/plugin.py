"""The coronary analysis, as the node calls it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from angionode.plugin import Demo, Findings, Plugin, Run, Skip
from angionode_coronary.analysis import Analyser, Reading
from angionode_coronary.frames.choose import choose
from angionode_coronary.frames.gate import header_objection
from angionode_coronary.frames.plot import plot_choice
from angionode_coronary.images import Image
from angionode_coronary.options import Options
from angionode_coronary.render import report
from angionode_coronary.render.overlay import draw_overlay


def masks(reading: Reading) -> dict[str, Image]:
    """The three masks at the source's size."""
    frame, lesions = reading.look.frame, np.zeros(reading.vessels.shape, np.uint8)
    for number, lesion in enumerate(reading.lesions, 1):
        lesions[lesion.mask] = number
    return {
        "vessels": frame.mask_to_source(reading.vessels).view(np.uint8) * 255,
        "segments": frame.labels_to_source(reading.naming.labels),
        "lesions": frame.labels_to_source(lesions),
    }


def findings(reading: Reading, run: Run, chart: dict[str, Image]) -> Findings:
    images = masks(reading)
    summary = report.summarise(reading, images["segments"], run.calibration)
    regions = report.regions(summary, images["vessels"] > 0, images["segments"], images["lesions"])
    return Findings(
        reading.look.index,
        report.PROCEDURE,
        tuple(regions.values()),
        tuple(report.observations(reading, summary, regions, run.calibration)),
        draw_overlay(reading, summary, run.field),
        summary,
        images | chart,
        report.statements(summary),
    )


class CoronaryPlugin(Plugin):
    blank_summary = report.BLANK

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = Options.parse(options)
        self._analyser = Analyser(self._options)
        self.version = self._analyser.version

    def analyze(self, run: Run) -> Findings | Skip:
        if self._options.gate and (objection := header_objection(run)):
            return Skip(objection)
        choice = choose(run)
        chart = {"frames": plot_choice(choice)} if len(run.frames) > 1 else {}
        reading = self._analyser.read(run, choice)
        if isinstance(reading, str):
            return Skip(reading, chart)
        return findings(reading, run, chart)

    def warm_up(self) -> None:
        from angionode_coronary.phantom import injection

        frames = injection(2)[1:]
        self._analyser.warm_up(Run(frames, frames.shape[1:]))

    @staticmethod
    def demo() -> Demo:
        from angionode_coronary.phantom import injection

        note = (
            "Sending a drawn run. It is no real angiogram, so the gate that skips such runs is off for it alone.\n"
            "For a real result: angionode demo FILE.dcm"
        )
        return Demo(injection(), {"gate": False}, note)
