"""Finding the same lesion in several views.

Views share no geometry, so lesions are matched by name, and by how far along their artery they lie.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from angionode_coronary.arteries import SEGMENTS_OF, TRUNKS, Artery
from angionode_coronary.images import Image
from angionode_coronary.render import words
from angionode_coronary.result import CoronaryResult, Lesion
from angionode_coronary.segments.syntax import BY_ID, MAIN
from angionode_coronary.study.parameters import STUDY_PARAMETERS


@dataclass(frozen=True, eq=False)
class View:
    """A lesion as one run shows it. `run` is that run's position in the study.

    `place` is how far along its artery it lies, in segments: 1.5 is the middle of the second. It may be unknown.
    """

    run: int
    result: CoronaryResult
    lesion: Lesion
    place: float | None


@dataclass(eq=False)
class StudyLesion:
    """One lesion, with its `views` in the order of acquisition, and the runs that read its segment and saw nothing."""

    artery: Artery
    segment: str | None
    place: float | None
    views: list[View]
    contradicted_by: list[int] = field(default_factory=list)

    @property
    def worst(self) -> View:
        """Views are never averaged: a lesion looks milder from some angles, and may be treated between two runs."""
        return max(self.views, key=lambda view: view.lesion.rank)

    @property
    def site(self) -> str:
        """A study has both arteries, so an unnamed branch needs its side."""
        return f"unnamed {self.worst.result.side} branch" if self.artery is Artery.OTHER else words.site(self)

    @property
    def percents(self) -> list[int]:
        return [view.lesion.percent for view in self.views if view.lesion.percent is not None]


def has_read(result: CoronaryResult, segment: str) -> bool:
    """Whether a run assessed this segment."""
    if segment in MAIN[result.side]:
        return segment not in result.not_assessed
    return any(each.id == segment for each in result.named)


def _share_from(start: Image, vessel: Image, point: Image) -> float | None:
    """From 0 to 1: how far `point` lies from the mask `start`, against the farthest pixel of `vessel`."""
    if not start.any() or not vessel.any():
        return None
    away = cv2.distanceTransform((~start).view(np.uint8), cv2.DIST_L2, 3)
    x, y = np.clip(np.rint(point).astype(int), 0, np.subtract(start.shape[::-1], 1))
    return min(float(away[y, x] / max(away[vessel].max(), 1)), 1)


def _place(result: CoronaryResult, lesion: Lesion) -> float | None:
    order, point = SEGMENTS_OF[lesion.artery], np.array(result.on_key_frame(lesion) or lesion.point)
    if lesion.segment not in order:
        if lesion.artery not in (Artery.LAD, Artery.CIRCUMFLEX):
            return None
        share = _share_from(result.arteries == Artery.LEFT_MAIN, result.arteries == lesion.artery, point)
        return None if share is None else share * len(order)
    segment, position = BY_ID[lesion.segment], order.index(lesion.segment)
    own = result.segments == segment.label
    if segment.parents:
        share = _share_from(result.segments == BY_ID[segment.parents[0]].label, own, point)
    else:
        children = [each.label for each in BY_ID.values() if each.parents[:1] == (segment.id,)]
        share = _share_from(np.isin(result.segments, children), own, point)
        share = None if share is None else 1 - share
    return position + (0.5 if share is None else share)


def _mismatch(view: View, known: StudyLesion) -> float | None:
    """How unlike a view is to a lesion that other runs show; None if it cannot be that lesion."""
    lesion = view.lesion
    if lesion.artery is not known.artery or known.artery is Artery.OTHER or any(v.run == view.run for v in known.views):
        return None
    apart = None if view.place is None or known.place is None else abs(view.place - known.place)
    if lesion.segment and lesion.segment == known.segment:
        return (apart or 0) / 4
    if lesion.segment:
        near = known.artery in TRUNKS and apart is not None and apart <= STUDY_PARAMETERS.across_boundary
        return 0.25 + apart if near and apart is not None else None
    # Had it lain in a segment that its own view names, it would have got that name.
    if any(each.id == known.segment for each in view.result.named):
        return None
    if apart is None:
        return STUDY_PARAMETERS.unnumbered_reach + abs(lesion.rank - known.worst.lesion.rank) / 100
    return apart if apart <= STUDY_PARAMETERS.unnumbered_reach else None


def join_lesions(results: Sequence[CoronaryResult | None]) -> list[StudyLesion]:
    """Every lesion of a study once, the worst first. `results` are in order, with None for a run that has none."""
    analysed = {run: result for run, result in enumerate(results) if result}
    views = [View(run, r, lesion, _place(r, lesion)) for run, r in analysed.items() for lesion in r.lesions]
    joined: list[StudyLesion] = []
    for view in sorted(views, key=lambda view: (view.lesion.segment is None, -view.lesion.rank)):
        candidates = [(cost, n) for n, known in enumerate(joined) if (cost := _mismatch(view, known)) is not None]
        if candidates:
            joined[min(candidates)[1]].views.append(view)
        else:
            joined.append(StudyLesion(view.lesion.artery, view.lesion.segment, view.place, [view]))
    for each in joined:
        each.views.sort(key=lambda view: view.run)
        if each.segment:
            showing = {view.run for view in each.views}
            each.contradicted_by = [n for n, r in analysed.items() if n not in showing and has_read(r, each.segment)]
    return sorted(joined, key=lambda each: (-each.worst.lesion.rank, -len(each.views)))
