"""Where this process runs its networks."""

import os
from functools import cache
from typing import Literal

from angionode.errors import SetupError

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

wanted: Device = "auto"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _cuda_obstacle() -> str | None:
    """CUDA is listed even on a machine with no GPU, and trying it there prints a page of errors."""
    import onnxruntime

    if not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg"))):
        return "there is no NVIDIA GPU here"
    if CUDA not in onnxruntime.get_available_providers():
        return "this build of ONNX Runtime is for the CPU"
    onnxruntime.preload_dlls()
    return None


def use(device: Device) -> None:
    """For every network that is loaded from now on."""
    global wanted
    if device == "cuda" and (obstacle := _cuda_obstacle()):
        raise SetupError(f'device = "cuda", but {obstacle}')
    wanted = device


def try_cuda() -> bool:
    return wanted != "cpu" and _cuda_obstacle() is None
