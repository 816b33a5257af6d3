"""Torch to ONNX and back. Weights keep their names, so training can go on from a shipped file."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

HALF = ".fp16"


def export(
    model: nn.Module,
    example: Tensor,
    outputs: Sequence[str],
    path: Path,
    free_axis: int = 0,
    notes: Mapping[str, str] | None = None,
) -> None:
    """Write the graph with its large weights stored as float16. ONNX Runtime widens and folds them on loading."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.cpu().eval(),
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=list(outputs),
            dynamic_axes={"image": {free_axis: "rows" if free_axis else "batch"}},
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    proto = onnx.load_from_string(buffer.getvalue())
    for tensor in proto.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.ndim > 1:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + HALF))
            proto.graph.node.insert(0, helper.make_node("Cast", [name + HALF], [name], to=onnx.TensorProto.FLOAT))
    for node in proto.graph.node:
        node.doc_string = ""  # holds the trainer's file paths
    helper.set_model_props(proto, dict(notes or {}))
    onnx.checker.check_model(proto)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(proto, path)


def load_weights(model: nn.Module, path: Path) -> nn.Module:
    """Put an exported file's weights back into the torch model that it was made from."""
    graph = onnx.load(path).graph
    stored = {t.name.removesuffix(HALF): torch.tensor(numpy_helper.to_array(t)) for t in graph.initializer}
    # The exporter stores equal tensors once and aliases the rest.
    stored |= {n.output[0]: stored[n.input[0]] for n in graph.node if n.op_type == "Identity" and n.input[0] in stored}
    unexpected = model.load_state_dict(stored, strict=False).unexpected_keys
    if unexpected:
        raise ValueError(f"{path} was made from another architecture: it has {unexpected[0]}")
    return model
