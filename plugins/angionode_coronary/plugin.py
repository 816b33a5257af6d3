"""The coronary analysis, as the node calls it.

Each method imports what it needs: the pages correct and draw results, and must not load the analysis to do so.
"""

import hashlib
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from angionode.plugin import CorrectionError, Demo, Findings, Plugin, Review, Run, Sheet, Skip, StudyFindings, StudyRun
from angionode_coronary.calibration.parameters import CATHETER
from angionode_coronary.options import Options
from angionode_coronary.render import record
from angionode_coronary.result import CoronaryResult
from angionode_coronary.study.parameters import STUDY_PARAMETERS


class CoronaryPlugin(Plugin):
    blank_summary = record.BLANK
    result_type = CoronaryResult
    lesion_columns = record.LESION_COLUMNS

    def __init__(self, options: Mapping[str, Any]) -> None:
        from angionode_coronary.analysis import Analyser

        self._options = Options.parse(options)
        self._analyser = Analyser(self._options)
        self.version = hashlib.sha256(f"{self._analyser.version}{CATHETER}{STUDY_PARAMETERS}".encode()).hexdigest()[:12]

    def _analyse(self, run: Run, options: Options) -> CoronaryResult | Skip:
        from angionode_coronary.assemble import analyse

        result = analyse(self._analyser, run, options)
        if isinstance(result, Skip) or not (options.catheter or options.mm_per_pixel):
            return result
        from angionode_coronary.calibration.scale import by_options

        return by_options(result, run, options)

    def analyze(self, run: Run) -> CoronaryResult | Skip:
        return self._analyse(run, self._options)

    def analyze_anyway(self, run: Run) -> CoronaryResult | Skip:
        return self._analyse(run, self._options.model_copy(update={"gate": False}))

    def reread(self, result: CoronaryResult, run: Run, frame: int) -> CoronaryResult:
        from angionode_coronary.corrections.apply import carry_over

        changes = {"gate": False, "frame": frame + 1, "catheter": None}
        if isinstance(new := self._analyse(run, self._options.model_copy(update=changes)), Skip):
            raise CorrectionError(f"No artery was found on frame {frame + 1}.")
        return carry_over(result, new, run)

    def warm_up(self) -> None:
        from angionode_coronary.phantom import injection

        frames = injection(2)[[1, 1]]
        self._analyser.warm_up(Run(frames, frames.shape[1:]))

    @classmethod
    def render(cls, result: CoronaryResult) -> Findings:
        from angionode_coronary.render.findings import findings

        return findings(result)

    @classmethod
    def summarise(cls, runs: Sequence[StudyRun]) -> StudyFindings:
        from angionode_coronary.study.report import study_findings

        return study_findings(runs)

    @classmethod
    def warm_up_review(cls) -> None:
        for module in ("render.review", "corrections.apply", "render.sheet", "render.findings"):
            import_module(f"{__package__}.{module}")

    @classmethod
    def review(cls, result: CoronaryResult) -> Review:
        from angionode_coronary.render.review import review

        return review(result)

    @classmethod
    def revise(cls, result: CoronaryResult, run: Run, correction: Mapping[str, Any]) -> tuple[CoronaryResult, str]:
        from angionode_coronary.corrections.apply import revise

        return revise(result, run, correction)

    @classmethod
    def sheet(cls, result: CoronaryResult, finding: str) -> Sheet | None:
        from angionode_coronary.render.sheet import lesion_sheet

        return lesion_sheet(result, finding)

    @staticmethod
    def demo() -> Demo:
        from angionode_coronary.demo.drawing import cine
        from angionode_coronary.demo.views import MM_PER_PIXEL, VIEWS

        geometry = {"ImagerPixelSpacing": [1.25 * MM_PER_PIXEL] * 2, "EstimatedRadiographicMagnificationFactor": 1.25}
        angles = ("PositionerPrimaryAngle", "PositionerSecondaryAngle")
        runs = [(cine(v, seed=n), geometry | dict(zip(angles, v.angles, strict=True))) for n, v in enumerate(VIEWS)]
        note = (
            "Sending a drawn study. It is no real angiogram, so the gate that skips such runs is off for it alone.\n"
            "For a real result: angionode demo FILE.dcm"
        )
        return Demo(runs, {"gate": False}, note)
