"""A result as the review page draws it: outlines, names, and the handles that a reader can drag."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from angionode.plugin import Handle, Item, Label, Line, Review, Scale
from angionode_coronary import curves
from angionode_coronary.arteries import SEGMENTS_OF, Artery
from angionode_coronary.images import Image
from angionode_coronary.render import outlines, words
from angionode_coronary.render.record import edges
from angionode_coronary.render.style import ARTERY_COLOURS, EDGE, REFERENCE, RULER, TEXT, severity_colour
from angionode_coronary.result import CoronaryResult, Lesion, LumenProfile
from angionode_coronary.segments.syntax import BY_ID


def _listed(points: Image) -> list[Any]:
    return np.round(np.asarray(points, float), 2).tolist()


def _lines(frame: int, profile: LumenProfile) -> Iterator[Line]:
    healthy = edges(profile.points, profile.reference)
    yield from (Line(frame, _listed(wall), REFERENCE, dashed=True) for wall in healthy)
    for wall in edges(profile.points, profile.diameters):
        yield from (Line(frame, _listed(wall[part]), EDGE) for part in curves.stretches(profile.measured > 0))
    yield from (Line(frame, _listed(np.array(healthy)[:, index]), TEXT) for index in (profile.start, profile.end))


def _handles(lesion: Lesion, profile: LumenProfile) -> Iterator[Handle]:
    """Beside the vessel, so that none hides the lumen: the ends on one side, and the reference on the other."""
    sides, (first, second) = edges(profile.points, profile.reference), profile.reference_marks
    places = {"start": profile.start, "end": profile.end, "first reference": first, "second reference": second}
    for name, index in places.items():
        is_end = name in ("start", "end")
        request = {"kind": "move", "lesion": lesion.id, "handle": name}
        yield Handle(name, lesion.frame, _listed(sides[is_end][index]), "square" if is_end else "diamond", request)


def _item(result: CoronaryResult, lesion: Lesion) -> Item:
    profile = lesion.profile
    return Item(
        lesion.id,
        words.figure(lesion),
        lesion.segment or lesion.artery.label,
        severity_colour(lesion),
        words.details(lesion, result.mm_per_pixel),
        lesion.frame,
        _listed(np.array(lesion.point)),
        tuple(_lines(lesion.frame, profile)) if profile else (),
        tuple(_handles(lesion, profile)) if profile else (),
        _listed(np.column_stack([profile.diameters, profile.reference])) if profile else (),
    )


def _scale(result: CoronaryResult) -> Scale:
    if (ruler := result.ruler) is None:
        return Scale(words.scale_sentence(result))
    ends = enumerate(zip(("start", "end"), ruler.points[[0, -1]], strict=True))
    return Scale(
        words.scale_sentence(result),
        [Line(ruler.frame, _listed(line), RULER) for line in outlines.ruler_lines(ruler)],
        [Handle(name, ruler.frame, _listed(at), "circle", {"kind": "move ruler", "end": n}) for n, (name, at) in ends],
    )


def _sites(side: str) -> dict[str, list[tuple[str, str]]]:
    """This side's arteries come first."""
    return {
        artery.label: [
            *((name, f"{BY_ID[name].name} ({name})") for name in SEGMENTS_OF[artery]),
            (artery.label, words.artery_name(artery)),
        ]
        for artery in sorted(Artery, key=lambda artery: artery.side not in (side, None))
    }


def review(result: CoronaryResult) -> Review:
    key, walls = result.key_frames[0], (*outlines.artery_walls(result), *outlines.segment_boundaries(result))
    names = outlines.names(result, 0.06 * max(result.vessels.shape))
    return Review(
        key,
        words.heading(result),
        [*([] if result.lesions else [words.NONE_DETECTED]), *words.cautions(result)],
        [_item(result, lesion) for lesion in result.worst_first],
        _scale(result),
        [Line(key, _listed(np.vstack([line[:-1:2], line[-1:]])), ARTERY_COLOURS[artery]) for artery, line in walls],
        [Label(key, _listed(point), text, ARTERY_COLOURS[artery]) for text, artery, point in names],
        _sites(result.side),
    )
