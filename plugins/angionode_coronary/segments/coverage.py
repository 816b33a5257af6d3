"""What could not be read. Silence about a segment means something only if its lumen was read along its length."""

from collections.abc import Collection

import cv2
import numpy as np

from angionode_coronary import curves
from angionode_coronary.arteries import ARTERY_OF, Artery
from angionode_coronary.images import Mask
from angionode_coronary.parameters import SEGMENTS
from angionode_coronary.segments.logic import Naming
from angionode_coronary.segments.syntax import BY_ID, MAIN


def missing_arteries(naming: Naming) -> tuple[Artery, ...]:
    """The main arteries that every injection of this side fills, and that were not found."""
    expected = (Artery.LAD, Artery.CIRCUMFLEX) if naming.artery == "left" else (Artery.RCA,)
    return tuple(a for a in expected if np.count_nonzero(naming.point_arteries == a) < SEGMENTS.shortest_artery)


def not_assessed(naming: Naming, field: Mask, unmeasured: Collection[str | None]) -> dict[str, str]:
    """For each main segment that was not read along its length, why.

    `field` is the working frame's. `unmeasured` are the SYNTAX ids of the segments with a lesion that has no figures.
    """
    tree, missing = naming.points.tree, missing_arteries(naming)
    inner = cv2.erode(field.view(np.uint8), np.ones((2 * SEGMENTS.edge + 1,) * 2, np.uint8), borderValue=(0,))
    reasons = {}
    for name in MAIN[naming.artery]:
        own = [
            (index, naming.point_labels[span] == BY_ID[name].label) for index, span in enumerate(naming.points.spans)
        ]
        own = [(index, chosen) for index, chosen in own if chosen.any()]
        if not own:
            reasons[name] = "not seen" if ARTERY_OF[name] in missing else "not shown well"
            continue
        points = np.vstack([tree.vessels[index].points[chosen] for index, chosen in own])
        hidden = curves.stretches(np.concatenate([~tree.clear(index)[chosen] for index, chosen in own]))
        if not curves.values_at(inner, points).all():
            reasons[name] = "cut off"
        elif any(each.stop - each.start >= SEGMENTS.longest_unread for each in hidden):
            reasons[name] = "overlapped"
        elif name in unmeasured:
            reasons[name] = "not measured"
    return reasons
