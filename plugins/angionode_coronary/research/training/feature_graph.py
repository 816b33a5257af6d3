"""features.onnx, which has no weights: python -m angionode_coronary.research.training.feature_graph FILE writes it.

It samples the decoder's maps and standardises the features where the vessel network left them, so that on a GPU they
reach the trees without a trip through main memory.
"""

import sys

import numpy as np
import onnx

from angionode_coronary.research.training.graph import Graph
from angionode_coronary.vessels.features import FILTER_NAMES, NAMES


def feature_graph() -> onnx.ModelProto:
    graph = Graph()
    maps = graph.input("maps", [1, 16, "rows", "columns"])

    def values(kind: str) -> str:
        points = graph.input(f"{kind}_points", [1, 1, kind, 2])
        sampled = graph.add("GridSample", maps, points, padding_mode="border")
        decoder = graph.add("Transpose", graph.add("Reshape", sampled, graph.constant([16, -1], np.int64)))
        return graph.add("Concat", graph.input(f"{kind}_filters", [kind, len(FILTER_NAMES)]), decoder, axis=1)

    usual, wanted = values("usual"), values("wanted")
    mean = graph.add("ReduceMean", usual, axes=[0])
    deviation = graph.add("Sub", usual, mean)
    spread = graph.add("Sqrt", graph.add("ReduceMean", graph.add("Mul", deviation, deviation), axes=[0]))
    unit = graph.add("Add", spread, graph.constant(1e-6, np.float32))
    standard = graph.add("Div", graph.add("Sub", wanted, mean), unit)
    graph.add("Concat", standard, graph.input("logits", ["wanted", 1]), axis=1, output="features")
    return graph.model("features", {"features": ["wanted", len(NAMES)]})


if __name__ == "__main__":
    onnx.save(feature_graph(), sys.argv[1])
