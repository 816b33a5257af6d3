"""A trial inference on the GPU, as a program: it exits with 0 if CUDA computes, and else says why not.

A session on CUDA opens without cuDNN, and on a card that ONNX Runtime has no code for. Only computing shows either
fault, and a missing part of cuDNN aborts the process, so `devices` runs this in a process of its own.
"""

import sys

import numpy as np
import onnx
import onnxruntime

from angionode.runtime.devices import CUDA

# cuDNN computes the first, cuBLAS the second, and ONNX Runtime's own code the third.
GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
trial (float[1, 1, 4, 4] ones) => (float[1, 1, 4, 4] sixes)
<float[1, 1, 1, 1] weight = {3}>
{
    threes = Conv(ones, weight)
    squares = MatMul(threes, threes)
    sixes = Sqrt(squares)
}
"""


def compute(provider: str) -> None:
    """Run the small graph on this execution provider alone. Raises if that fails or gives a wrong answer."""
    model = onnx.parser.parse_model(GRAPH).SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=[provider], enable_fallback=False)
    if provider not in session.get_providers():
        raise RuntimeError("its libraries cannot be loaded: install the gpu extra")
    if not np.allclose(session.run(None, {"ones": np.ones((1, 1, 4, 4), np.float32)})[0], 6, rtol=0.01):
        raise RuntimeError("it gave a wrong answer")


if __name__ == "__main__":
    onnxruntime.preload_dlls()
    try:
        compute(CUDA)
    except Exception as error:  # ONNX Runtime's errors have no common class
        sys.exit(" ".join(str(error).split()))
