"""ONNX Runtime: on CUDA where it works, else on the CPU."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its own builds report to Microsoft otherwise; read once, on import
