"""A measured narrowing as the fields of a saved lesion."""

from typing import Any

from angionode_coronary.qca.narrowing import Narrowing
from angionode_coronary.result import LumenProfile

FLANK = 45
"""How many points of the profile are kept beyond each end of the lesion."""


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
