"""A study's summary as the node's findings: the keys of study.json, the SR's groups and the picture."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from angionode.plugin import Observation, StudyFindings, StudyRun
from angionode_coronary.render import codes
from angionode_coronary.render.findings import lesion_figures, lesion_line
from angionode_coronary.render.record import lesion_record, worst_percent
from angionode_coronary.segments.syntax import BY_ID
from angionode_coronary.study.lesions import StudyLesion, View
from angionode_coronary.study.picture import draw_study
from angionode_coronary.study.summary import MAIN_SEGMENTS, Summary


def _view_record(summary: Summary, view: View) -> dict[str, Any]:
    run = summary.runs[view.run]
    where = {"run": run.name, "view": run.source.view, "acquired": run.source.acquired}
    where["sop_instance_uid"] = run.source.sop_instance_uid
    return where | lesion_record(view.lesion, view.result.grid, view.result.mm_per_pixel)


def _lesion_record(summary: Summary, lesion: StudyLesion) -> dict[str, Any]:
    worst = lesion.worst.lesion
    return {
        "artery": lesion.artery.label,
        "segment": lesion.segment,
        "percent_stenosis": float(max(lesion.percents)) if lesion.percents else None,
        "at_least": worst.at_least,
        "occlusion": worst.occlusion,
        "worst_run": summary.runs[lesion.worst.run].name,
        "views": [_view_record(summary, view) for view in lesion.views],
        "contradicted_by": [summary.runs[run].name for run in lesion.contradicted_by],
        "note": " ".join(summary.doubts(lesion)) or None,
    }


def _record(summary: Summary) -> dict[str, Any]:
    return {
        "worst_percent": worst_percent(lesion.worst.lesion for lesion in summary.lesions),
        "headline": summary.headline,
        "dominance": summary.dominance,
        "lesions": [_lesion_record(summary, lesion) for lesion in summary.lesions],
        "segments": [
            {"id": name, "name": BY_ID[name].name, "read_by": [summary.runs[run].name for run in runs]}
            for name, runs in summary.read_by.items()
            if runs or name in MAIN_SEGMENTS
        ],
        "not_assessed": summary.not_assessed,
        "missing_arteries": [artery.label for artery in summary.missing],
    }


def _overview(summary: Summary) -> Iterator[Observation]:
    """The study as a whole. It points at the first analysed run's artery, since OHIF needs a place for every group."""
    for run, result in [(run, result) for run, result in enumerate(summary.results) if result][:1]:
        read = [f"{BY_ID[name].name} {len(summary.read_by[name])}" for name in MAIN_SEGMENTS]
        comments = [summary.statements[0], *summary.nothing_found, f"Runs that read each segment: {', '.join(read)}."]
        comments += summary.unread_runs
        dominance = (codes.DOMINANCE_NAME, codes.DOMINANCE[summary.dominance])
        top = cv2.findNonZero(result.vessels.view(np.uint8)).reshape(-1, 2)[:1].astype(float)
        yield Observation(
            "Study",
            codes.CORONARY_ARTERY,
            line=tuple(map(tuple, result.grid.points_to_stored(top + np.array([[0, 0], [3, 0]])).tolist())),
            notes=(*((codes.COMMENT, comment) for comment in comments), dominance),
            run=run,
        )


def _lesion_group(summary: Summary, number: int, lesion: StudyLesion) -> Observation:
    """On its worst view, with that view's figures."""
    worst = lesion.worst
    measurements, methods = lesion_figures(worst.lesion, worst.result)
    return Observation(
        f"Lesion {number}: {lesion.site}",
        codes.SUSPICION if worst.lesion.percent is None else codes.STENOSIS,
        codes.site_code(lesion),
        line=tuple(map(tuple, worst.result.grid.points_to_stored(lesion_line(worst.lesion)).tolist())),
        measurements=tuple(measurements),
        notes=((codes.COMMENT, summary.lesion_sentence(lesion)), *methods),
        frame=worst.lesion.frame,
        run=worst.run,
    )


def study_findings(runs: Sequence[StudyRun]) -> StudyFindings:
    """`runs` are in the order of acquisition."""
    summary = Summary(runs)
    groups = (*_overview(summary), *(_lesion_group(summary, n, each) for n, each in enumerate(summary.lesions, 1)))
    return StudyFindings(codes.PROCEDURE, groups, draw_study(summary), _record(summary), summary.statements)
