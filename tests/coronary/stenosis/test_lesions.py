"""From candidates to figures, on simulated tubes."""

import numpy as np
import pytest

from angionode.plugin import Run
from angionode_coronary.lesions.candidates import Candidate
from angionode_coronary.lesions.decision import reconciled_percent
from angionode_coronary.lesions.measuring import measure_candidates
from angionode_coronary.measure import measure_run
from angionode_coronary.qca.sections import attenuation
from angionode_coronary.research.evaluation.tubes import Tube, healthy_tree
from angionode_coronary.research.narrowings import DrawnNarrowing, Site, draw_narrowing, plan_narrowing
from angionode_coronary.tree.rooted import root_tree
from angionode_coronary.working import working_frame
from tests.coronary.tubes import BACKGROUND, mask_of, picture, straight


def measured(joined, points, crossing=(), reach=25):
    image, tree = picture(joined, crossing), root_tree(mask_of([*joined, *crossing]), joined[0].points[0])
    sites = [(point, *tree.nearest(np.array(point))[:2]) for point in points]
    candidates = [Candidate(p, index, at, slice(max(at - reach, 0), at + reach), 0, None) for p, index, at in sites]
    return measure_candidates(attenuation(image), working_frame(image), tree, candidates)


@pytest.mark.parametrize("seed", range(6))
def test_tapers_branches_crossings_and_ends_are_no_narrowings(seed):
    *joined, crossing = healthy_tree(np.random.default_rng(seed))
    percents = [each.fitted_percent for each in measured(joined, joined[0].points[20:380:20], [crossing], reach=10)]
    assert np.isfinite(percents).sum() >= 8
    assert np.nanmax(percents) < 30


def branch(radius, row=200):
    return Tube(np.array([256, row]) + np.arange(150)[:, None] * (0.8, 0.6), np.full(150, float(radius)))


def test_the_reference_steps_down_at_a_branch():
    trunk = straight(50, radius=5.5)
    trunk.radii[:100] = 9
    (found,) = measured([trunk, branch(5)], [(256, 250)])
    assert found.narrowing.lengths()[1] == pytest.approx(11, abs=0.8)
    assert found.fitted_percent == pytest.approx(50, abs=6)


def test_an_ostial_lesion_takes_its_reference_from_beyond():
    (found,) = measured([straight(60, row=118)], [(256, 118)])
    assert (found.method, found.fitted_percent) == ("distal side", pytest.approx(60, abs=7))


def test_a_branch_that_is_diseased_throughout_gets_its_reference_by_the_branching_law():
    trunk, side = straight(radius=6), branch(2.5)
    trunk.radii[:100] = (2 * 6 ** (7 / 3)) ** (3 / 7)
    (found,) = measured([trunk, side], [side.points[60]], reach=200)
    assert (found.method, found.narrowing.lengths()[1]) == ("branching law", pytest.approx(12, abs=2))


@pytest.mark.parametrize(
    ("network", "fitted", "tight_point", "least", "most"),
    [
        (60, 66, 0.5, 60, 66),
        (90, 20, 0.6, 84, 85),
        (85, np.nan, 0.6, 85, 85),
        (15, 95, 0.01, 0, 49),
        (80, 10, 0.1, 0, 19),
        (85, np.nan, 0.2, 0, 0),
    ],
    ids=[
        "they agree",
        "the lumen fades out",
        "no edges were fitted",
        "the fit caught a streak",
        "a healthy lumen",
        "only a suspicion",
    ],
)
def test_a_tight_lesion_never_reads_as_mild_nor_a_streak_as_tight(network, fitted, tight_point, least, most):
    features = {"network percent": network, "fitted percent": fitted, "tight": tight_point}
    assert least <= reconciled_percent({**features, "frames": 5})[0] <= most


@pytest.mark.parametrize(("percent", "eccentricity"), [(5, 0), (40, 0), (60, 0), (60, 0.9)])
def test_a_drawn_narrowing_measures_as_its_percent(percent, eccentricity):
    image, mask = picture([straight(radius=9)]), mask_of([straight(radius=9)])
    tree = root_tree(mask, np.array([256, 100]))
    plan = DrawnNarrowing(tree.vessels[0], 150, percent, 25, 25, eccentricity, plateau=0.3)
    drawn, lumen = draw_narrowing(image, mask, tree, plan, np.random.default_rng(4))
    found = measure_run(Run([np.uint8(drawn)], (512, 512)), (256, 150), (256, 350))
    assert found["percent_stenosis"] == pytest.approx(percent, abs=7)
    assert (lumen[110:390] > 0.5).any(1).all()
    assert np.allclose(drawn[:200], image[:200], atol=0.01)


def test_a_drawn_occlusion_empties_all_that_lies_beyond():
    tubes = [straight(), branch(5, row=300)]
    tree, rng = root_tree(mask_of(tubes), np.array([256, 100])), np.random.default_rng(0)
    plan = plan_narrowing(tree, Site.PLAIN, 100, rng, allowed=np.indices((512, 512))[0] // 10 == 20)
    drawn, lumen = draw_narrowing(picture(tubes), mask_of(tubes), tree, plan, rng)
    assert not lumen[220:].any()
    assert np.abs((drawn - BACKGROUND)[230:][mask_of(tubes)[230:]].mean()) < 3
