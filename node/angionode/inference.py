"""ONNX Runtime sessions: on CUDA where it works, else on the CPU."""

import logging
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its own builds report to Microsoft otherwise; read once, on import

import onnxruntime
from numpy.typing import NDArray

log = logging.getLogger(__name__)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _providers() -> list[str]:
    """CUDA is listed even on a machine with no GPU, and trying it there prints a page of errors."""
    has_driver = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg")))
    if has_driver and CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        return [CUDA, CPU]
    return [CPU]


class Network:
    """One loaded ONNX graph. `device` says where the created session really runs."""

    def __init__(self, model: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(usable_cores(), 8)
        options.log_severity_level = 3
        # Idle threads that keep spinning would take the cores from OpenCV and from the next network.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, providers=_providers())
        self.device = "CUDA" if CUDA in self._session.get_providers() else "CPU"
        if isinstance(model, Path):
            log.info("%s runs on the %s", model.name, "GPU (CUDA)" if self.device == "CUDA" else "CPU")

    @property
    def metadata(self) -> Mapping[str, str]:
        return dict(self._session.get_modelmeta().custom_metadata_map)

    def __call__(self, array: NDArray[Any], *outputs: str) -> list[NDArray[Any]]:
        """Run the graph on its one input and return the named outputs, or all of them."""
        return list(self._session.run(list(outputs) or None, {self._session.get_inputs()[0].name: array}))
