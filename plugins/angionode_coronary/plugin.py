"""The coronary analysis, as the node calls it.

Each method imports what it needs: the pages correct and draw results, and must not load the analysis to do so.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from angionode.plugin import Demo, Findings, Plugin, Run, Skip, StudyFindings, StudyRun
from angionode_coronary.options import Options
from angionode_coronary.render import record
from angionode_coronary.result import CoronaryResult


class CoronaryPlugin(Plugin):
    blank_summary = record.BLANK
    result_type = CoronaryResult
    lesion_columns = record.LESION_COLUMNS

    def __init__(self, options: Mapping[str, Any]) -> None:
        from angionode_coronary.analysis import Analyser

        self._options = Options.parse(options)
        self._analyser = Analyser(self._options)
        self.version = self._analyser.version

    def _analyse(self, run: Run, options: Options) -> CoronaryResult | Skip:
        from angionode_coronary.assemble import analyse

        return analyse(self._analyser, run, options)

    def analyze(self, run: Run) -> CoronaryResult | Skip:
        return self._analyse(run, self._options)

    def analyze_anyway(self, run: Run) -> CoronaryResult | Skip:
        return self._analyse(run, self._options.model_copy(update={"gate": False}))

    def warm_up(self) -> None:
        from angionode_coronary.phantom import injection

        frames = injection(2)[1:]
        self._analyser.warm_up(Run(frames, frames.shape[1:]))

    @classmethod
    def render(cls, result: CoronaryResult) -> Findings:
        from angionode_coronary.render.findings import findings

        return findings(result)

    @classmethod
    def summarise(cls, runs: Sequence[StudyRun]) -> StudyFindings:
        from angionode_coronary.study.report import study_findings

        return study_findings(runs)

    @staticmethod
    def demo() -> Demo:
        from angionode_coronary.phantom import injection

        note = (
            "Sending a drawn run. It is no real angiogram, so the gate that skips such runs is off for it alone.\n"
            "For a real result: angionode demo FILE.dcm"
        )
        return Demo(injection(), {"gate": False}, note)
