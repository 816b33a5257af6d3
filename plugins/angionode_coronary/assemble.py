"""From the analysis of a run to its saved result. No other module outside the analysis knows its types."""

from dataclasses import replace

import cv2
import numpy as np

from angionode.plugin import InputError, Run, Skip
from angionode_coronary.analysis import Analyser, Reading
from angionode_coronary.arteries import ARTERY_OF, Artery
from angionode_coronary.frames.choose import choose
from angionode_coronary.frames.gate import header_objection
from angionode_coronary.frames.plot import plot_choice
from angionode_coronary.images import Image
from angionode_coronary.lesions import lesions as found
from angionode_coronary.options import Options
from angionode_coronary.qca.figures import figures
from angionode_coronary.result import CoronaryResult, FramePercent, Lesion, NamedSegment, pictures_of
from angionode_coronary.segments.syntax import BY_ID, BY_LABEL, MAIN, SEGMENTS

SHOWN_PERCENT = 20
"""Another frame confirms a lesion if it shows this much."""


def _segment_of(lesion: found.Lesion, reading: Reading) -> str | None:
    """The label round its narrowest point, if most of the lesion's lumen there has one."""
    rows, columns = np.nonzero(lesion.mask)
    x, y = reading.look.frame.points_from_source(lesion.centre + reading.look.frame.corner)
    nearest = np.argsort(np.hypot(columns - x, rows - y))[:80]
    votes = np.bincount(reading.naming.labels[rows[nearest], columns[nearest]], minlength=2)
    return BY_LABEL[int(votes[1:].argmax()) + 1].id if votes[1:].sum() > 0.3 * len(nearest) else None


def _lesion(number: int, lesion: found.Lesion, reading: Reading) -> Lesion:
    segment, frame = _segment_of(lesion, reading), reading.look.index
    measured = figures(lesion.narrowing) if lesion.narrowing else {}
    corner = reading.look.frame.corner  # lesions are measured within the working frame's window
    if profile := measured.get("profile"):
        measured["profile"] = profile.model_copy(update={"points": profile.points + corner})
    others = zip((reading.key_frames[place] for place in lesion.other_places), lesion.others, strict=True)
    by_frame = [(frame, lesion.narrowing.percent), *others] if lesion.narrowing else []
    alone = "seen on only one key frame" if lesion.checked else "measured on one frame only"
    confirmed = any(percent >= SHOWN_PERCENT for percent in lesion.others)
    return Lesion(
        id=f"L{number}",
        frame=frame,
        point=tuple(lesion.centre + corner),
        artery=ARTERY_OF[segment] if segment else Artery.OTHER,
        segment=segment,
        certainty=None if lesion.occlusion else min(lesion.belief, 1),
        percent_by_frame=tuple(FramePercent(*each) for each in by_frame),
        mask=reading.look.frame.mask_to_source(lesion.mask),
        occlusion=lesion.occlusion,
        note=lesion.note or (None if confirmed else alone),
        **measured,
    )


def _arteries(vessels: Image, segments: Image) -> Image:
    by_label = np.zeros(256, np.uint8)
    by_label[[segment.label for segment in SEGMENTS]] = [ARTERY_OF[segment.id] for segment in SEGMENTS]
    named = by_label[segments]
    near = np.where(named > 0, named, cv2.dilate(named, np.ones((5, 5), np.uint8)))
    return np.where(near > 0, near, np.uint8(Artery.OTHER)) * vessels


def assemble(reading: Reading, run: Run, chart: Image | None = None) -> CoronaryResult:
    frame, naming, left = reading.look.frame, reading.naming, reading.look.anatomy.left_probability
    assert naming.artery is not None
    vessels, segments = frame.mask_to_source(reading.vessels), frame.labels_to_source(naming.labels)
    areas = np.bincount(segments.ravel(), minlength=len(SEGMENTS) + 1)  # a sliver may vanish in a small picture
    named = [segment for segment in SEGMENTS if areas[segment.label]]
    return CoronaryResult(
        grid=run.grid,
        key_frames=reading.key_frames,
        pictures=pictures_of(run, [reading.look.index]),
        side=naming.artery,
        side_certainty=left if naming.artery == "left" else 1 - left,
        vessels=vessels,
        arteries=_arteries(vessels, segments),
        segments=segments,
        named=tuple(NamedSegment(id=s.id, confidence=min(naming.confidence[s.label], 1)) for s in named),
        not_assessed={name: "not seen" for name in MAIN[naming.artery] if BY_ID[name] not in named},
        lesions=tuple(_lesion(number, lesion, reading) for number, lesion in enumerate(reading.lesions, 1)),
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
        choice = replace(choice, frames=(options.frame - 1,))
    chart = plot_choice(choice) if len(run.frames) > 1 else None
    reading = analyser.read(run, choice, options.gate)
    if isinstance(reading, str):
        return Skip(reading, {} if chart is None else {"frames": chart})
    return assemble(reading, run, chart)
