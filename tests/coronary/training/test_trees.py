import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from angionode.plugin import Network
from angionode_coronary.research.training import classifiers
from angionode_coronary.research.training.tree_compiler import compile_forests, from_lightgbm, from_sklearn
from angionode_coronary.research.training.undersampling import CENTROIDS, STAGES, Pixels, undersample
from tests.models.cuda_kernels import KERNELS

WIDTH = 5
FORMS = ("operator", "tensor")


def problem(seed, count=300, missing=0.0):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((count, WIDTH), np.float32)
    features[:, 1] = features[:, 1].round()  # ties, and exact zeros
    labels = features[:, 0] * features[:, 2] + features[:, 1] + rng.normal(0, 0.5, count) > 0
    features[rng.random(features.shape) < missing] = np.nan
    return features, labels


def run(layers, form, features, threshold=0.5):
    return Network(compile_forests(layers, WIDTH, form, threshold).SerializeToString())(features)[0][:, 0]


def awkward_inputs(forest, seed):
    """Values exactly on thresholds, one float to either side of them, zeros, and missing values."""
    rng, (features, _) = np.random.default_rng(seed), problem(seed + 1, 400)
    for column in range(WIDTH):
        exact = np.concatenate([tree.threshold[tree.feature == column] for tree in forest.trees])
        exact = exact[np.abs(exact) < 1e30]
        pool = [*exact, *np.nextafter(exact, np.float32(np.inf)), *np.nextafter(exact, np.float32(-np.inf)), 0, np.nan]
        features[:300, column] = rng.choice(pool, 300)
    features[rng.random(features.shape) < 0.05] = np.nan
    return features


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 6), st.sampled_from([0, 0.1]))
def test_compiled_lightgbm_is_lightgbm(seed, depth, missing):
    parameters = {"objective": "binary", "max_depth": depth, "min_data_in_leaf": 3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(*problem(seed, missing=missing)), 8)
    forest = from_lightgbm(booster)
    features = awkward_inputs(forest, seed)
    for form in FORMS:
        assert np.allclose(run([[forest]], form, features), booster.predict(features), atol=1e-5)


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.integers(1, 12),
    st.sampled_from([0, 0.1]),
    st.sampled_from([RandomForestClassifier, ExtraTreesClassifier]),
)
def test_a_compiled_forest_is_scikit_learns(seed, depth, missing, kind):
    model = kind(4, max_depth=depth, random_state=seed).fit(*problem(seed, missing=missing))
    forest = from_sklearn(model)
    features = awkward_inputs(forest, seed)
    for form in FORMS:
        assert np.allclose(run([[forest]], form, features), model.predict_proba(features)[:, 1], atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_a_compiled_cascade_is_its_forests_in_turn(form):
    layers = classifiers.cascade(*problem(0, 2000), np.arange(2000) % 6, most_layers=2)
    assert len(layers) == 2
    inputs = features = problem(1)[0]
    for layer in layers:
        outputs = np.column_stack([forest.predict_proba(inputs)[:, 1] for forest in layer])
        inputs = np.hstack([features, outputs])
    compiled = [[from_sklearn(forest) for forest in layer] for layer in layers]
    assert np.allclose(run(compiled, form, features), outputs.mean(1), atol=1e-5)
    assert np.array_equal(run(compiled, form, features, threshold=0.7) > 0.5, outputs.mean(1) > 0.7)


def test_tuned_boosted_trees_learn_and_their_tensor_form_has_cuda_kernels():
    layers = classifiers.boosted_trees(*problem(0, 3000), np.arange(3000) % 6)
    features, labels = problem(1)
    assert np.mean((run(layers, "tensor", features) > 0.5) == labels) > 0.8
    assert {node.op_type for node in compile_forests(layers, WIDTH, "tensor").graph.node} <= set(KERNELS)


def test_each_undersampling_does_its_part():
    features, labels = problem(0, 8 * 512)
    pixels = Pixels(np.arange(8 * 512), features, labels, features[:, 3] > 0.5)
    kept = {stage: undersample(pixels, stage) for stage in STAGES}
    counts = {stage: np.bincount(labels) for stage, (_, labels) in kept.items()}
    assert counts["uniform"][1] == counts["none"][1] == labels.sum()
    assert counts["uniform"][0] / counts["none"][0] == pytest.approx(0.25, abs=0.03)
    assert kept["intensity"][0][:, 3].max() <= 0.5
    removed = counts["intensity"] - counts["tomek"]
    assert removed[0] == removed[1] > 0
    assert counts["centroids"][0] == counts["centroids"][1] <= CENTROIDS
