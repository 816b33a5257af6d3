"""What the lesion trees know of a candidate: its scores, its profile, its place in the tree, and the other frames."""

import numpy as np

from angionode_coronary import curves
from angionode_coronary.arteries import TRUNKS, Artery
from angionode_coronary.lesions.candidates import Candidate
from angionode_coronary.lesions.detector import Head
from angionode_coronary.lesions.measuring import Measurement
from angionode_coronary.segments.anatomy import Anatomy
from angionode_coronary.segments.logic import Naming
from angionode_coronary.tree.tracing import Tracing

FEATURES = {
    "tight": 1,
    "tight on the best frames": 1,
    "tight on the worst frames": 1,
    "stretch": 1,
    "belief": 1,
    "strength": 1,
    "strength against the strongest": 1,
    "network percent": 1,
    "fitted percent": 1,
    "mask dip": 1,
    "gap": 1,
    "calibre": 1,
    "lumen downstream": 1,
    "trunk": 1,
    "other branch": -1,
    "clear": 1,
    "off the centreline": -1,
    "from the tip": 1,
    "catheter tip": -1,
    "attached": 1,
    "on the tree": 1,
    "frames": 0,
}
"""Each feature's name, and whether more of it can only raise the certainty (1), only lower it (-1), or either (0)."""


def describe(
    candidate: Candidate, measurement: Measurement, tracing: Tracing, naming: Naming, anatomy: Anatomy, strongest: float
) -> dict[str, float]:
    """The value of each of `FEATURES`. Lengths and areas are in working pixels; NaN stands for not measured.

    `strongest` is the greatest strength among the run's candidates.
    """
    vessel, at, values = tracing.tree.vessels[candidate.vessel], candidate.at, candidate.sighting.values
    near, tight = slice(max(at - 6, 0), at + 7), values[:, Head.TIGHT]
    arteries = naming.point_arteries[naming.points.spans[candidate.vessel][near]]
    return {
        "tight": float(tight.mean()),
        "tight on the best frames": float(np.percentile(tight, 80)),
        "tight on the worst frames": float(np.percentile(tight, 20)),
        "stretch": float(values[:, Head.STRETCH].mean()),
        "belief": candidate.belief,
        "strength": candidate.strength,
        "strength against the strongest": candidate.strength / strongest,
        "network percent": float(np.median(list(candidate.sighting.percents.values()))),
        "fitted percent": measurement.fitted_percent,
        "mask dip": float(np.max(1 - vessel.radii[near] / vessel.calibre[near])),
        "gap": float(curves.values_at(tracing.gaps, vessel.points[near]).mean()),
        "calibre": float(np.percentile(vessel.calibre[max(at - 25, 0) : at + 26], 60)),
        "lumen downstream": float(vessel.downstream[at]),
        "trunk": float(np.isin(arteries, TRUNKS).mean()),
        "other branch": float(np.mean(arteries == Artery.OTHER)),
        "clear": float(tracing.tree.clear(candidate.vessel)[near].mean()),
        "off the centreline": float(np.hypot(*(vessel.points[at] - candidate.point))),
        "from the tip": len(vessel.points) - at,
        "catheter tip": float(values[:, Head.OSTIUM].mean()),
        "attached": float(vessel.attached),
        "on the tree": float(curves.values_at(anatomy.on_tree, vessel.points[near]).mean()),
        "frames": len(tight),
    }
