"""Computing in float16 on a CPU.

ONNX Runtime's CPU provider turns a float16 graph back into float32, and drops the casts between its operators. Here
each operator has a session of its own, so every value between two is rounded to float16, as on a GPU.
"""

from graphlib import TopologicalSorter

import onnxruntime
from onnx import helper, numpy_helper


class Stepwise:
    """`halves` counts the float16 values that it has computed."""

    def __init__(self, model):
        self._model, self._sessions, self.halves = model, {}, 0
        self._weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        makers = {name: place for place, node in enumerate(model.graph.node) for name in node.output}
        needs = {place: {makers[n] for n in node.input if n in makers} for place, node in enumerate(model.graph.node)}
        self._nodes = [model.graph.node[place] for place in TopologicalSorter(needs).static_order()]
        self._last_use = {name: place for place, node in enumerate(self._nodes) for name in node.input}

    def _session(self, node, feeds):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)
            for name, value in feeds.items()
        ]
        graph = helper.make_graph([node], "step", inputs, list(map(helper.make_empty_tensor_value_info, node.output)))
        model = helper.make_model(graph, opset_imports=self._model.opset_import, ir_version=self._model.ir_version)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])

    def __call__(self, inputs, names):
        values = self._weights | inputs
        for place, node in enumerate(self._nodes):
            feeds = {name: values[name] for name in node.input if name}
            if place not in self._sessions:
                self._sessions[place] = self._session(node, feeds)
            computed = self._sessions[place].run(None, feeds)
            self.halves += sum(each.size for each in computed if each.dtype == "float16")
            values.update(zip(node.output, computed, strict=True))
            for name in feeds:
                if self._last_use[name] == place and name not in names:
                    del values[name]
        return [values[name] for name in names]
