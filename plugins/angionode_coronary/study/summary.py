"""What a study's runs say together, as data and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from angionode.plugin import StudyRun
from angionode_coronary.arteries import SEGMENTS_OF, Artery
from angionode_coronary.render import words
from angionode_coronary.result import CoronaryResult
from angionode_coronary.segments.syntax import BY_ID, MAIN
from angionode_coronary.study.lesions import StudyLesion, View, has_read, join_lesions
from angionode_coronary.study.parameters import STUDY_PARAMETERS

MAIN_SEGMENTS = (*MAIN["right"], *MAIN["left"])
DESCENDING = {"4": "right", "15": "left"}
"""The posterior descending artery's SYNTAX id under each dominance."""


@dataclass(frozen=True, eq=False)
class Summary:
    """`runs` are in the order of acquisition, and are referred to by their position."""

    runs: Sequence[StudyRun]

    @cached_property
    def results(self) -> list[CoronaryResult | None]:
        return [run.result if isinstance(run.result, CoronaryResult) else None for run in self.runs]

    @cached_property
    def lesions(self) -> list[StudyLesion]:
        return join_lesions(self.results)

    @cached_property
    def read_by(self) -> dict[str, list[int]]:
        """For every SYNTAX id, the runs that assessed it."""
        return {name: [n for n, r in enumerate(self.results) if r and has_read(r, name)] for name in BY_ID}

    @property
    def not_assessed(self) -> list[str]:
        return [name for name in MAIN_SEGMENTS if not self.read_by[name]]

    @property
    def missing(self) -> list[Artery]:
        """Arteries that some view should have shown, and that no view read any part of."""
        missed = {artery for result in self.results if result for artery in result.missing}
        return sorted(artery for artery in missed if not any(self.read_by[name] for name in SEGMENTS_OF[artery]))

    @cached_property
    def dominance(self) -> str:
        """The side that gives the posterior descending artery; "undetermined" if neither does, or both."""
        named = [each for result in self.results if result for each in result.named if each.id in DESCENDING]
        sides = {DESCENDING[each.id] for each in named if each.confidence >= STUDY_PARAMETERS.dominance_confidence}
        return sides.pop() if len(sides) == 1 else "undetermined"

    def run_label(self, run: int) -> str:
        """Such as "series 4 (10:32, RAO 30 CAU 20)"."""
        source = self.runs[run].source
        details = ", ".join(filter(None, (source.acquired[11:16], source.view)))
        return f"{self.runs[run].name} ({details})" if details else self.runs[run].name

    def view_phrase(self, view: View) -> str:
        return f"{words.figure(view.lesion)} in {self.run_label(view.run)}"

    def doubts(self, lesion: StudyLesion) -> list[str]:
        """What speaks against the worst figure."""
        found = []
        if against := lesion.contradicted_by:
            names = ", ".join(self.runs[run].name for run in against)
            later = against[0] > lesion.views[-1].run and self.runs[against[0]].source.acquired
            cause = ": taken later, so it may have been treated" if later and lesion.worst.lesion.rank >= 50 else ""
            found.append(f"Not seen in {names}, which read this segment{cause}.")
        if lesion.percents and max(lesion.percents) - min(lesion.percents) >= STUDY_PARAMETERS.disagreement:
            found.append("The views disagree.")
        return found

    def lesion_sentence(self, lesion: StudyLesion) -> str:
        worst = lesion.worst.lesion
        figure = words.figure(worst) + " diameter stenosis" * (worst.percent is not None and not worst.occlusion)
        views = "; ".join(map(self.view_phrase, lesion.views))
        return " ".join([f"{lesion.site}, {figure}. Views: {views}.", *self.doubts(lesion)])

    @property
    def headline(self) -> str:
        """The study's answer in a few words: up to three lesions of 50% or more, or that none was detected."""
        tight = [each for each in self.lesions if each.worst.lesion.rank >= 50]
        said = [f"{each.site} {words.figure(each.worst.lesion)}" for each in tight[:3]]
        said += [f"and {len(tight) - 3} more"] * (len(tight) > 3) + [f"{each.label} not seen" for each in self.missing]
        if said:
            return (text := ", ".join(said))[0].upper() + text[1:]
        if not any(self.results):
            return "No run could be analysed"
        if suspected := sum(not each.percents for each in self.lesions):
            return f"{suspected} suspected lesion{'s' * (suspected > 1)} could not be measured"
        return f"No stenosis{' of 50% or more' * bool(self.lesions)} detected in the segments assessed"

    @property
    def coverage(self) -> str:
        analysed = sum(result is not None for result in self.results)
        return f"{analysed} of {len(self.runs)} run{'s' * (len(self.runs) != 1)} analysed. Dominance: {self.dominance}."

    @property
    def cautions(self) -> list[str]:
        """What the study says nothing about."""
        sides = {result.side for result in self.results if result}
        found = [f"No run of the {side} coronary artery was analysed." for side in MAIN if side not in sides]
        found += [
            f"The {artery.label} is seen in no run: it may be occluded, or not filled." for artery in self.missing
        ]
        if names := [BY_ID[name].name for name in self.not_assessed if BY_ID[name].artery in sides]:
            found.append(f"Not assessed in any run: {', '.join(names)}.")
        return found

    @property
    def unread_runs(self) -> list[str]:
        return [f"{self.run_label(n)} {r.status}: {r.reason}." for n, r in enumerate(self.runs) if r.result is None]

    @property
    def nothing_found(self) -> list[str]:
        return [words.NONE_DETECTED] if any(self.results) and not self.lesions else []

    @property
    def statements(self) -> tuple[str, ...]:
        lesions = [f"Lesion {n}: {self.lesion_sentence(each)}" for n, each in enumerate(self.lesions, 1)]
        return " ".join([self.coverage, *self.cautions]), *lesions, *self.nothing_found, *self.unread_runs
