"""Coronary results made from the drawn study's own geometry, with no network."""

from functools import cache

import numpy as np

from angionode.plugin import Provenance, Run, StudyRun
from angionode_coronary.arteries import ARTERY_OF, Artery
from angionode_coronary.demo.drawing import cine, courses, tube_depth
from angionode_coronary.demo.views import CAUDAL, CRANIAL, RIGHT
from angionode_coronary.qca.figures import figures
from angionode_coronary.qca.two_point import measure_between
from angionode_coronary.render.record import lumen_mask
from angionode_coronary.result import CoronaryResult, Lesion, NamedSegment, pictures_of
from angionode_coronary.segments.syntax import BY_ID, MAIN

KEY = 24
"""The heart rests on this frame, so its vessels lie where the view says."""
NAMES = {
    CRANIAL: ("5", "6 7 8", "11", "9", "10"),
    CAUDAL: ("5", "6 7 8", "11 13", "12a", "12b", "9"),
    RIGHT: ("1 2 3", "16", "4"),
}
"""The segments along each of a view's first vessels, in equal parts."""


@cache
def drawn_run(view):
    return Run(cine(view, 30), (512, 512), 15)


@cache
def course(view, segment):
    """The points and radii of a segment."""
    for names, (points, radii) in zip(NAMES[view], courses(view, np.random.default_rng(0)), strict=False):
        if segment in (names := names.split()):
            part = np.array_split(np.arange(len(points)), len(names))[names.index(segment)]
            return points[part], radii[part]
    raise KeyError(segment)


def along(view, segment, share):
    points = course(view, segment)[0]
    return tuple(points[round(share * (len(points) - 1))].tolist())


def round_the_stenosis(view, reach=45):
    """Two points in healthy lumen on each side of the view's stenosis."""
    points = courses(view, np.random.default_rng(0))[view.stenoses[0].vessel][0]
    middle = np.hypot(*(points - view.stenoses[0].point).T).argmin()
    return points[[middle - reach, middle + reach]]


@cache
def clean_result(view):
    """Every segment named, and no lesion."""
    run, segments, arteries = drawn_run(view), np.zeros((512, 512), np.uint8), np.zeros((512, 512), np.uint8)
    names = " ".join(NAMES[view]).split()
    for points, radii in courses(view, np.random.default_rng(0))[: len(view.vessels)]:
        arteries[tube_depth(points, radii) > 0] = Artery.OTHER
    for name in reversed(names):
        mask = tube_depth(*course(view, name)) > 0
        segments[mask], arteries[mask] = BY_ID[name].label, ARTERY_OF[name]
    side = BY_ID[names[0]].artery
    return CoronaryResult(
        grid=run.grid,
        key_frames=(KEY,),
        pictures=pictures_of(run, [KEY]),
        side=side,
        side_certainty=0.99,
        ostium=view.vessels[0].points[0],
        vessels=arteries > 0,
        arteries=arteries,
        segments=segments,
        named=tuple(NamedSegment(id=name, confidence=0.9) for name in names),
        not_assessed={name: "not seen" for name in MAIN[side] if name not in names},
        lesions=(),
        calibration=None,
    )


@cache
def measured_result(view=CRANIAL):
    """The same with its drawn stenosis as L1, measured as the analysis would."""
    run, result = drawn_run(view), clean_result(view)
    narrowing = measure_between(run, KEY, *round_the_stenosis(view, 70)).narrowing
    found, (x, y) = figures(narrowing), np.rint(narrowing.centre).astype(int)
    segment = next(name for name, each in BY_ID.items() if each.label == result.segments[y, x])
    fields = {"segment": segment, "artery": ARTERY_OF[segment], "mask": lumen_mask(found["profile"], run.shape)}
    lesion = Lesion(id="L1", frame=KEY, point=tuple(narrowing.centre), certainty=0.9, **found, **fields)
    return result.changed(run, lesions=(lesion,))


def with_lesions(view, *lesions, unnamed=(), **fields):
    """A result with a lesion for each (segment, share of its length, percent[, further fields]).

    The segments in `unnamed` have no number in this view, and are not assessed.
    """
    result, made = clean_result(view), []
    for number, (segment, share, percent, *more) in enumerate(lesions, 1):
        own = {"artery": ARTERY_OF[segment], "segment": None if segment in unnamed else segment, "certainty": 0.9}
        point = along(view, segment, share)
        made.append(Lesion(id=f"L{number}", frame=KEY, point=point, percent_stenosis=percent, **own | dict(*more)))
    hidden = {
        "named": tuple(each for each in result.named if each.id not in unnamed),
        "segments": result.segments * ~np.isin(result.segments, [BY_ID[name].label for name in unnamed]),
        "not_assessed": result.not_assessed | {name: "overlapped" for name in unnamed if name in MAIN[result.side]},
    }
    return result.model_copy(update={"lesions": tuple(made), **hidden, **fields})


def study_of(*results):
    """Runs five minutes apart. A string stands for a run that was skipped, for that reason."""
    sources = [Provenance(series_number=n, acquired=f"2026-03-02T10:{5 * n:02}:00") for n in range(1, len(results) + 1)]
    return [
        StudyRun(
            f"series {s.series_number}", s, *(("skipped", r, None) if isinstance(r, str) else ("analyzed", None, r))
        )
        for s, r in zip(sources, results, strict=True)
    ]
