"""From LightGBM and scikit-learn forests to ONNX.

ONNX Runtime's tree operator has only a CPU kernel, so there is a second form made of plain tensor operators:
all samples step down all trees at once, one level for each round of gathers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import onnx

from angionode_coronary.images import Image
from angionode_coronary.research.training.graph import Graph

Form = Literal["operator", "tensor"]
FORMS: dict[str, Form] = {"": "operator", "-tensor": "tensor"}
"""By the ending of a model's name."""
LIGHTGBM_ZERO = float(np.float32(1e-35))


@dataclass(frozen=True)
class Tree:
    """One row for each node, the root first. A leaf is its own child. A value at or under the threshold goes left."""

    feature: Image
    threshold: Image
    missing_left: Image
    left: Image
    right: Image
    value: Image
    depth: int


@dataclass(frozen=True)
class Forest:
    """The sum of its trees' leaves, through a sigmoid if `logistic`."""

    trees: Sequence[Tree]
    logistic: bool


def _float32_at_most(thresholds: Any) -> Image:
    """Both libraries compare float32 inputs with float64 thresholds. Rounding down keeps every decision."""
    exact = np.clip(np.asarray(thresholds, np.float64), -3e38, 3e38)
    rounded = exact.astype(np.float32)
    return np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)


def _lightgbm_tree(root: Mapping[str, Any]) -> Tree:
    nodes, rows = [(root, 0)], []
    for index, (node, depth) in enumerate(nodes):
        if "leaf_value" in node:
            rows.append((0, 0.0, False, index, index, node["leaf_value"]))
            continue
        if node["decision_type"] != "<=" or node["missing_type"] == "Zero":
            raise ValueError("categorical splits and zero_as_missing cannot be compiled")
        # LightGBM reads anything within 1e-35 of zero as zero, and NaN too unless it trained on some.
        threshold = node["threshold"] * (1 + 1e-12 if node["threshold"] == -LIGHTGBM_ZERO else 1)
        missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        rows.append((node["split_feature"], threshold, missing_left, len(nodes), len(nodes) + 1, 0.0))
        nodes += [(node["left_child"], depth + 1), (node["right_child"], depth + 1)]
    feature, thresholds, missing, left, right, value = map(np.array, zip(*rows, strict=True))
    return Tree(feature, _float32_at_most(thresholds), missing, left, right, value, nodes[-1][1])


def from_lightgbm(booster: Any) -> Forest:
    """A binary `lightgbm.Booster`."""
    return Forest([_lightgbm_tree(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]], True)


def from_sklearn(forest: Any) -> Forest:
    """A two-class random forest or extra-trees classifier."""
    trees = []
    for tree in (estimator.tree_ for estimator in forest.estimators_):
        leaf, own = tree.children_left < 0, np.arange(tree.node_count)
        left, right = (np.where(leaf, own, children) for children in (tree.children_left, tree.children_right))
        value = leaf * tree.value[:, 0, 1] / tree.value[:, 0].sum(1) / len(forest.estimators_)
        thresholds, missing_left = _float32_at_most(tree.threshold), tree.missing_go_to_left > 0
        trees.append(Tree(np.maximum(tree.feature, 0), thresholds, missing_left, left, right, value, tree.max_depth))
    return Forest(trees, False)


def _joined(trees: Sequence[Tree], column: str) -> Image:
    return np.concatenate([getattr(tree, column) for tree in trees])


def _as_tensors(graph: Graph, features: str, trees: Sequence[Tree]) -> str:
    roots = np.cumsum([0] + [len(tree.left) for tree in trees[:-1]])
    trees = [replace(t, left=t.left + root, right=t.right + root) for t, root in zip(trees, roots, strict=True)]
    feature, left, right = (graph.constant(_joined(trees, c), np.int32) for c in ("feature", "left", "right"))
    threshold, value = (graph.constant(_joined(trees, c), np.float32) for c in ("threshold", "value"))
    if_missing = graph.constant(np.concatenate([np.where(t.missing_left, t.left, t.right) for t in trees]), np.int32)
    shape = graph.add("Concat", graph.add("Shape", features, end=1), graph.constant([1], np.int64), axis=0)
    node = graph.add("Expand", graph.constant(roots[None], np.int32), shape)
    for _ in range(max(tree.depth for tree in trees)):
        tested = graph.add("GatherElements", features, graph.add("Gather", feature, node), axis=1)
        goes_left = graph.add("LessOrEqual", tested, graph.add("Gather", threshold, node))
        child = graph.add("Where", goes_left, graph.add("Gather", left, node), graph.add("Gather", right, node))
        node = graph.add("Where", graph.add("IsNaN", tested), graph.add("Gather", if_missing, node), child)
    return graph.add("ReduceSum", graph.add("Gather", value, node), graph.constant([1], np.int64))


def _as_operator(graph: Graph, features: str, trees: Sequence[Tree]) -> str:
    tree_ids = np.concatenate([np.full(len(tree.left), number) for number, tree in enumerate(trees)])
    node_ids = np.concatenate([np.arange(len(tree.left)) for tree in trees])
    leaf = _joined(trees, "left") == node_ids
    return graph.add(
        "TreeEnsembleRegressor",
        features,
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=_joined(trees, "feature").tolist(),
        nodes_values=_joined(trees, "threshold").tolist(),
        nodes_missing_value_tracks_true=(_joined(trees, "missing_left") & ~leaf).astype(int).tolist(),
        nodes_truenodeids=(_joined(trees, "left") * ~leaf).tolist(),
        nodes_falsenodeids=(_joined(trees, "right") * ~leaf).tolist(),
        target_treeids=tree_ids[leaf].tolist(),
        target_nodeids=node_ids[leaf].tolist(),
        target_ids=[0] * int(leaf.sum()),
        target_weights=_joined(trees, "value")[leaf].astype(float).tolist(),
    )


def compile_forests(
    layers: Sequence[Sequence[Forest]], width: int, form: Form, threshold: float = 0.5
) -> onnx.ModelProto:
    """A graph from (sample, `width` features) to (sample, 1) probabilities.

    Each layer after the first also reads the outputs of the one before, as a Deep Forest does; the last one's are
    averaged. The odds are then scaled so that `threshold` comes out as 0.5.
    """
    graph = Graph()
    features = graph.input("features", ["samples", width])
    for layer in layers:
        sums = [(_as_tensors if form == "tensor" else _as_operator)(graph, features, each.trees) for each in layer]
        outputs = [graph.add("Sigmoid", s) if each.logistic else s for s, each in zip(sums, layer, strict=True)]
        if layer is not layers[-1]:
            features = graph.add("Concat", "features", *outputs, axis=1)
    mean = graph.add("ReduceMean", graph.add("Concat", *outputs, axis=1), axes=[1])
    yes = graph.add("Mul", mean, graph.constant(1 - threshold, np.float32))
    no = graph.add("Mul", graph.add("Sub", graph.constant(1, np.float32), mean), graph.constant(threshold, np.float32))
    result = graph.add("Div", yes, graph.add("Add", yes, no))
    return graph.model("trees", {result: ["samples", 1]})
