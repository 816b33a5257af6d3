"""Compiled trees beside LightGBM's own `predict`, on the same pixels and cores."""

import numpy as np

from angionode.plugin import Network, usable_cores
from angionode_coronary.research.evaluation.tables import print_table
from angionode_coronary.research.training.tree_compiler import compile_forests, from_lightgbm
from benchmarks.plain import FEATURES, plain_booster
from benchmarks.timing import median_seconds


def report():
    booster, rows = plain_booster(), []
    compiled = Network(compile_forests([[from_lightgbm(booster)]], FEATURES, "operator").SerializeToString())
    for count in (10_000, 512 * 512):
        pixels = np.random.default_rng(0).standard_normal((count, FEATURES), np.float32)
        theirs = median_seconds(3, booster.predict, pixels, num_threads=usable_cores())
        ours = median_seconds(3, compiled, pixels)
        rows.append((f"{count:,}", round(1000 * theirs), round(1000 * ours), f"{ours / theirs:.2f}"))
    print_table("500 boosted trees of depth 5", ("Pixels", "LightGBM, ms", "Compiled, ms", "Ratio"), rows)
