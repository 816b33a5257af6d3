"""A measured narrowing as the fields of a saved lesion."""

from typing import Any

from angionode_coronary.qca.narrowing import Narrowing
from angionode_coronary.result import LumenProfile

FLANK = 45
"""How many points of the profile are kept beyond each end of the lesion."""
THINNEST = 1.5
"""In working pixels. Between two points, with no network to help, a thinner lumen cannot be told from none."""


def figures(narrowing: Narrowing, flank: int = FLANK) -> dict[str, Any]:
    """Keyword arguments for `Lesion`: the percent, the three lengths, the reference method and the profile."""
    profile, first = narrowing.profile, max(narrowing.start - flank, 0)
    kept = slice(first, narrowing.end + flank + 1)
    mld, reference, length = narrowing.lengths()
    return {
        "percent_stenosis": narrowing.percent,
        "mld_px": mld,
        "reference_px": reference,
        "length_px": length,
        "reference_method": "one side" if narrowing.reference.min() == narrowing.reference.max() else "both sides",
        "profile": LumenProfile(
            points=profile.points[kept],
            diameters=profile.diameters[kept],
            reference=narrowing.reference[kept],
            measured=profile.valid[kept],
            start=narrowing.start - first,
            narrowest=narrowing.narrowest - first,
            end=narrowing.end - first,
        ),
    }


def two_point_figures(narrowing: Narrowing, scale: float) -> dict[str, Any]:
    """`figures` with the whole profile, at this `working_scale`. A lumen too thin to measure gives a lower bound."""
    found, thinnest = figures(narrowing, len(narrowing.reference)), THINNEST * scale
    if found["mld_px"] >= thinnest:
        return found
    percent = max(100 * (1 - thinnest / found["reference_px"]), 0)
    return found | {"mld_px": thinnest, "percent_stenosis": percent, "at_least": True}
