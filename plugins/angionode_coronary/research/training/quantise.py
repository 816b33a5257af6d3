"""Static int8 for the CPU, from the same weights that a GPU runs in float16."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization

from angionode_coronary.images import Plane


class _Inputs(quantization.CalibrationDataReader):
    def __init__(self, inputs: Iterable[Plane]) -> None:
        self._feeds = ({"image": each} for each in inputs)

    def get_next(self) -> dict[str, Plane] | None:
        return next(self._feeds, None)


def quantise(model: Path, inputs: Iterable[Plane], path: Path, parts: tuple[str, ...] = ("",)) -> None:
    """Write an int8 form of a network, with the range of each layer taken from these batches.

    Weights get seven bits, so that processors without VNNI do not saturate. Only the layers whose names begin
    with one of `parts` are converted, and never the last convolution.
    """
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = folded = f"{scratch}/folded.onnx"
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        layers = onnx.load(folded).graph.node
        last = [layer.name for layer in layers if layer.op_type == "Conv"][-1]
        logging.disable(logging.WARNING)  # it advises the folding that has just been done
        try:
            quantization.quantize_static(
                folded,
                path,
                _Inputs(inputs),
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_exclude=[last, *(layer.name for layer in layers if not layer.name.startswith(parts))],
                extra_options={"CalibMovingAverage": True},
            )
        finally:
            logging.disable(logging.NOTSET)
