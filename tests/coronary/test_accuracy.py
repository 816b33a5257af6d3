"""The shipped models on real pictures. The floors are for a part of each set: docs/accuracy.md has the full figures."""

from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
import pytest

from angionode.plugin import open_run
from angionode_coronary.arteries import Artery
from angionode_coronary.options import Options
from angionode_coronary.research import datasets as data
from angionode_coronary.research import scores
from angionode_coronary.research.drawn_cases import named_canvases
from angionode_coronary.research.evaluation.context import Context, as_run, mask_of
from angionode_coronary.research.evaluation.drawn import read_percent
from angionode_coronary.research.evaluation.lesions import boxed_lesions
from angionode_coronary.research.narrowings import Site
from tests.support.files import xa
from tests.support.network import store, wait_for


@pytest.fixture(scope="module")
def context(datasets):
    return Context(datasets, Options(), Path())


def mean_score(context, samples, name, score):
    masks = (mask_of(context.result(data.read_grey(sample.image)), name, (512, 512)) for sample in samples)
    return np.mean([score(mask, sample) for mask, sample in zip(masks, samples, strict=True)], axis=0)


def test_vessels(context):
    def score(mask, sample):
        return scores.dice(mask, sample.truth()), scores.unbroken(mask, sample.truth())

    dice, unbroken = mean_score(context, data.ica_nj(context.root, "val")[::4], "vessels", score)
    assert (dice > 0.87, unbroken > 0.8) == (True, True)


def test_names(context):
    unseen = data.arcade(context.root, "syntax", "val")[::10]
    assert mean_score(context, unseen, "segments", lambda mask, s: scores.segment_f1(mask, s.truth())) > 0.5
    left = data.branches(context.root, "val")[::2]
    assert mean_score(context, left, "arteries", lambda mask, s: scores.arteries_named(mask, s.truth())[0]) > 0.82


def test_marked_lesions(context):
    def score(mask, sample):
        return scores.lesion_f1(mask, [replace(sample, polygons=(each,)).truth() for each in sample.polygons])

    assert mean_score(context, data.arcade(context.root, "stenosis", "val")[::8], "lesions", score) > 0.4


def test_plainly_tight_lesions_read_as_tight(context):
    runs = [run for run in data.danilov(context.root, "val") if run.plainly_tight]
    found = [boxed_lesions(context.result(*map(data.read_grey, run.frames)), run.boxes) for run in runs]
    assert sum(any((lesion.percent or 0) >= 50 for lesion in each) for each in found) >= 12


@pytest.mark.parametrize("percent", [60, 92])
def test_drawn_narrowings_are_read_within_20_points(context, percent):
    rng, canvases = np.random.default_rng(0), named_canvases(data.arcade(context.root, "syntax", "val")[::25])
    cases = [case for canvas in canvases if (case := canvas.narrowed(Site.PLAIN, percent, rng))]
    assert np.mean([abs(read_percent(context.result(case.image), case) - percent) <= 20 for case in cases]) >= 0.7


def lesions_of(context, number):
    (sample,) = [s for s in data.arcade(context.root, "stenosis", "val") if s.image.stem == str(number)]
    return context.result(data.read_grey(sample.image)).worst_first


@pytest.mark.parametrize(("number", "place"), [(138, (178, 89)), (132, (285, 215)), (120, (198, 72))])
def test_tight_lesions_at_an_ostium_or_a_branch_point_get_figures(context, number, place):
    lesion = min(lesions_of(context, number), key=lambda each: np.hypot(*np.subtract(each.point, place)))
    assert np.hypot(*np.subtract(lesion.point, place)) < 20
    assert lesion.percent >= 50
    assert lesion.artery == Artery.LAD or number == 120, "that one is at the origin of an intermediate branch"


def test_a_streak_is_no_tight_lesion(context):
    assert lesions_of(context, 160)[0].percent < 70


def test_a_dark_run_with_clips_is_read_and_a_ventriculogram_is_skipped_as_such(context):
    (cine,) = [cine for cine in data.cines(context.root) if cine.name == "p6-run2"]
    assert context.result(*map(data.read_grey, cine.frames)).side == cine.artery
    (path,) = (context.root / "one-study").glob("RAO32.*")
    assert context.outcome(open_run(path)).startswith("not coronary")


@pytest.mark.parametrize("frame", [12, 16])
def test_an_ecg_clip_that_touches_an_artery_has_no_lesion(context, frame):
    (cine,) = [cine for cine in data.cines(context.root) if cine.name == "p6-run6"]
    result = context.outcome(as_run([data.read_grey(path) for path in cine.frames]), frame=frame)
    clip = np.zeros(result.vessels.shape, bool)
    clip[295:375, 305:385] = True
    assert not any(clip[round(y), round(x)] for x, y in (lesion.point for lesion in result.lesions))


def test_an_artery_that_is_occluded_near_its_ostium_is_not_skipped(context):
    rng, samples = np.random.default_rng(0), data.arcade(context.root, "syntax", "val")[::40]
    cases = [
        canvas.narrowed(Site.PLAIN, 100, rng, allowed=np.isin(sample.truth(), (1, 6)))
        for sample, canvas in zip(samples, named_canvases(samples), strict=True)
    ]
    results = [context.result(case.image) for case in cases if case]
    assert len(results) >= 3
    assert None not in results


def test_a_tight_lesion_goes_from_c_store_to_the_report_and_the_key_image(datasets, start_node, make_pacs):
    (run,) = [run for run in data.danilov(datasets, "val") if run.name == "p96-run4"]
    pacs = make_pacs().start()
    store(start_node(f"--to={pacs.address}").port, xa(np.stack([data.read_grey(path) for path in run.frames])))
    wait_for(lambda: len(pacs.received) == 3)
    objects = {each.Modality: each for each in pacs.received}
    report = highdicom.sr.ComprehensiveSR.from_dataset(objects["SR"])
    worst = report.content.get_planar_roi_measurement_groups()[0]
    frame = int(worst.roi.ContentSequence[0].ReferencedSOPSequence[0].ReferencedFrameNumber)
    assert worst.get_measurements()[0].value >= 60
    assert scores.in_box(worst.roi.value.mean(0), run.boxes[frame - 1])
    assert np.ptp(objects["OT"].pixel_array.astype(int), axis=2).max() > 150, "the overlay is drawn, in colour"
