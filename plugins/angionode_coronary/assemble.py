"""From the analysis of a run to its saved result. No other module outside the analysis knows its types."""

import numpy as np

from angionode.plugin import InputError, Run, Skip
from angionode_coronary.analysis import Analyser, Analysis
from angionode_coronary.frames.choose import choose
from angionode_coronary.frames.gate import header_objection
from angionode_coronary.frames.plot import plot_choice
from angionode_coronary.images import Image
from angionode_coronary.lesions.decision import FoundLesion
from angionode_coronary.options import Options
from angionode_coronary.qca.figures import figures
from angionode_coronary.result import CoronaryResult, FramePercent, Lesion, NamedSegment, pictures_of
from angionode_coronary.segments.coverage import missing_arteries, not_assessed
from angionode_coronary.segments.syntax import SEGMENTS


def _lesion(number: int, lesion: FoundLesion, analysis: Analysis) -> Lesion:
    measured = {}
    if lesion.measurement and lesion.percent is not None:
        measured = figures(lesion.measurement.narrowing)
        # The percent draws on every frame and on the detector, so the smallest diameter is made to agree with it.
        measured["mld_px"] = measured["reference_px"] * (1 - lesion.percent / 100)
        measured |= {"percent_stenosis": lesion.percent, "reference_method": lesion.measurement.method}
    return Lesion(
        id=f"L{number}",
        frame=analysis.prediction.index,
        point=tuple(lesion.point),
        artery=lesion.artery,
        segment=lesion.segment,
        certainty=lesion.certainty,
        at_least=lesion.at_least,
        percent_by_frame=tuple(FramePercent(*each) for each in lesion.by_frame),
        mask=analysis.prediction.frame.mask_to_source(lesion.mask),
        occlusion=lesion.occlusion,
        note=lesion.note,
        **measured,
    )


def assemble(analysis: Analysis, run: Run, chart: Image | None = None) -> CoronaryResult:
    """The saved result, at the run's own size. `chart` is the picture of the frame choice."""
    frame, naming, left = analysis.prediction.frame, analysis.naming, analysis.prediction.anatomy.left_probability
    vessels, segments = frame.mask_to_source(analysis.vessels), frame.labels_to_source(naming.labels)
    areas = np.bincount(segments.ravel(), minlength=len(SEGMENTS) + 1)  # a sliver may vanish in a small picture
    named = [segment for segment in SEGMENTS if areas[segment.label]]
    arteries = frame.labels_to_source(naming.arteries)
    unmeasured = [lesion.segment for lesion in analysis.lesions if lesion.percent is None]
    return CoronaryResult(
        grid=run.grid,
        key_frames=analysis.key_frames,
        pictures=pictures_of(run, [analysis.prediction.index]),
        ostium=tuple(frame.points_to_source(naming.points.tree.vessels[0].points[0])),
        side=naming.artery,
        side_certainty=left if naming.artery == "left" else 1 - left,
        vessels=vessels,
        arteries=arteries * vessels,
        segments=segments,
        named=tuple(NamedSegment(id=s.id, confidence=naming.confidence[s.label]) for s in named),
        not_assessed=not_assessed(naming, frame.field, unmeasured),
        missing=missing_arteries(naming),
        lesions=tuple(_lesion(number, lesion, analysis) for number, lesion in enumerate(analysis.lesions, 1)),
        calibration=run.calibration,
        chart=chart,
    )


def analyse(analyser: Analyser, run: Run, options: Options) -> CoronaryResult | Skip:
    """The whole analysis. `options.gate` and `options.frame` may differ from run to run."""
    if options.gate and (objection := header_objection(run)):
        return Skip(objection)
    if options.frame and options.frame > len(run.frames):
        raise InputError(f"there is no frame {options.frame}: the run has {len(run.frames)}")
    choice = choose(run)
    if options.frame:
        choice = choice.with_key_frame(options.frame - 1)
    chart = plot_choice(choice) if len(run.frames) > 1 else None
    analysis = analyser.read(run, choice, options.gate)
    if isinstance(analysis, str):
        return Skip(analysis, {} if chart is None else {"frames": chart})
    return assemble(analysis, run, chart)
