"""A graph rewritten to compute in float16. Its inputs and outputs stay float32."""

import tempfile
import warnings
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16

from angionode.runtime.devices import CPU


def in_half_precision(model: Path | bytes) -> onnx.ModelProto:
    """Batch normalisation is folded into the convolutions first: its small variances would not survive float16."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = f"{scratch}/folded.onnx", 3
        onnxruntime.InferenceSession(model, options, providers=[CPU])
        folded = onnx.load(options.optimized_model_filepath)
    blocked = [name for name in DEFAULT_OP_BLOCK_LIST if name != "Resize"]  # CUDA has that one in float16
    with warnings.catch_warnings(action="ignore"):  # of each value that is too small or too large
        half: onnx.ModelProto = convert_float_to_float16(folded, keep_io_types=True, op_block_list=blocked)
    return half
