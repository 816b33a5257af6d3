"""Writing ONNX graphs by hand."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Shape = Sequence[int | str]


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Shape, kind: int = TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, values: Any, dtype: type) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self._constants)}"))
        return self._constants[-1].name

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output or name], f"{operator}_{name}", **attributes))
        return output or name

    def model(self, name: str, outputs: Mapping[str, Shape]) -> onnx.ModelProto:
        ends = [helper.make_tensor_value_info(each, TensorProto.FLOAT, shape) for each, shape in outputs.items()]
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
        body = helper.make_graph(self._nodes, name, self._inputs, ends, self._constants)
        return helper.make_model(body, opset_imports=opsets, ir_version=8)
