"""Scores on narrowings of known percent, drawn into the arteries of validation patients."""

from collections import defaultdict

import numpy as np

from angionode.plugin import track
from angionode_coronary.research import datasets
from angionode_coronary.research.drawn_cases import DrawnCase, named_canvases, traced_canvases
from angionode_coronary.research.evaluation.context import Context
from angionode_coronary.research.evaluation.tables import percent_of, print_table
from angionode_coronary.research.narrowings import SHAM_PERCENT, Site
from angionode_coronary.result import CoronaryResult

PERCENTS = (60, 75, 92)
JUNCTIONS = (Site.OSTIUM, Site.BRANCH_POINT, Site.BRANCH_OSTIUM)


def read_percent(result: CoronaryResult | None, case: DrawnCase) -> float:
    """The worst stenosis that is reported at the drawn place: 0 for none, and 100 for an occlusion."""
    there = [lesion for lesion in (result.lesions if result else ()) if case.holds(np.array(lesion.point))]
    return max((100 if lesion.occlusion else lesion.percent_stenosis or 0 for lesion in there), default=0)


def drawn(context: Context) -> None:
    """Each picture gets, one at a time, each percent, one narrowing at a junction, a sham, and perhaps an occlusion."""
    rng, right, errors = np.random.default_rng(0), defaultdict(list), []
    canvases = traced_canvases(context.root, "val", context.some(datasets.ica_nj(context.root, "val")))
    canvases += named_canvases(context.some(datasets.arcade(context.root, "syntax", "val")[::4]))
    for number, canvas in enumerate(track(canvases, "Drawn narrowings")):
        junction = JUNCTIONS[number % 3 if canvas.rooted else 1 + number % 2]
        trials = [(f"Drawn at {percent}%: read within 20 points", Site.PLAIN, percent) for percent in PERCENTS]
        trials.append(("Drawn at an ostium or branch point: read within 20 points", junction, rng.choice(PERCENTS)))
        trials.append(("Total occlusions reported as that, or as 80% or more", Site.PLAIN, 100))
        for name, site, percent in trials:
            if case := canvas.narrowed(site, percent, rng):
                error = abs(read_percent(context.result(case.image), case) - percent)
                right[name].append(error <= 20)
                errors += [error] if percent < 100 else []
        if sham := canvas.narrowed((Site.PLAIN, junction)[number % 2], rng.uniform(0, SHAM_PERCENT), rng):
            invented = (
                read_percent(context.result(sham.image), sham) >= 50 > read_percent(context.result(canvas.image), sham)
            )
            right["Shams read as 50% or more, where the untouched picture was not"].append(invented)
    rows = [(name, percent_of(each)) for name, each in sorted(right.items())]
    rows.append(("Median error, points; a missed narrowing reads as 0%", f"{np.median(errors):.1f}"))
    print_table("Narrowings drawn into validation pictures", ("Score", "Value"), rows)
