"""Where this process runs its networks."""

import logging
import os
import re
import signal
import subprocess
import sys
from functools import cache
from typing import Literal

from angionode.errors import SetupError

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")
NO_GPU = "there is no NVIDIA GPU here"
TRIAL = (sys.executable, "-P", "-m", "angionode.runtime.trial")
TRIAL_SECONDS = 120

wanted: Device = "auto"
share_of_cores: int | None = None
"""Set in a process that works beside others."""


def usable_cores() -> int:
    """How many cores this process may use."""
    if share_of_cores:
        return share_of_cores
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_driver() -> bool:
    """Whether NVIDIA's driver is loaded. That is quick to tell, and no proof that the GPU works."""
    return any(map(os.path.exists, DRIVER_FILES))


def how_it_ended(code: int) -> str:
    """A process's return code in words."""
    return f"exit status {code}" if code >= 0 else signal.strsignal(-code) or f"signal {-code}"


def _trial_failure() -> str | None:
    """Why the trial inference fails, in one line; None if it succeeds."""
    try:
        trial = subprocess.run(TRIAL, capture_output=True, text=True, errors="replace", timeout=TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        return f"it took over {TRIAL_SECONDS} s"
    if trial.returncode == 0:
        return None
    last = trial.stderr.strip().rpartition("\n")[2]
    # The cause stands in the middle of long lines of C++ names.
    causes = re.findall(r"CU[A-Z]+ (?:failure|error) [^;\n]*|[\w.]+: cannot open shared object file", trial.stderr)
    return (causes[-1] if causes else last).strip()[:300] or how_it_ended(trial.returncode)


@cache
def _cuda_obstacle() -> str | None:
    """Why the GPU cannot be used; None if it can."""
    import onnxruntime

    if not has_driver():
        return NO_GPU
    if CUDA not in onnxruntime.get_available_providers():
        return "this build of ONNX Runtime is for the CPU"
    if failure := _trial_failure():
        return f"a trial inference on the GPU failed: {failure}"
    onnxruntime.preload_dlls()
    return None


def use(device: Device) -> None:
    """Choose the device for every network that is loaded from now on.

    "auto" takes the GPU if a trial inference succeeds on it. Where there is one that fails, it logs why.

    Raises:
        SetupError: The device is "cuda", and the GPU cannot be used.
    """
    global wanted
    obstacle = None if device == "cpu" else _cuda_obstacle()
    if obstacle and device == "cuda":
        raise SetupError(f'device = "cuda", but {obstacle}')
    if obstacle and obstacle != NO_GPU:
        log.warning("the networks run on the CPU, since %s", obstacle)
    wanted = device


def try_cuda() -> bool:
    """Whether a network that is loaded now should be put on the GPU."""
    return wanted != "cpu" and _cuda_obstacle() is None
