"""Choosing the device, and saying why a process cannot start or has ended."""

import logging
import subprocess
import sys

import pytest

import angionode
from angionode.errors import SetupError
from angionode.runtime import devices, trial
from tests.support.files import save, xa

NO_CODE_FOR_THE_CARD = (
    "Non-zero status code returned while running Sqrt node. Name:'' Status Message: "
    "CUDA error cudaErrorNoKernelImageForDevice:no kernel image is available for execution on the device"
)


@pytest.fixture
def driver(monkeypatch):
    """As on a machine whose NVIDIA driver is loaded."""
    if devices.CUDA not in trial.onnxruntime.get_available_providers():
        pytest.skip("this build of ONNX Runtime is for the CPU")
    monkeypatch.setattr(devices, "DRIVER_FILES", ("/",))
    monkeypatch.setattr(devices, "wanted", "auto")
    devices._cuda_obstacle.cache_clear()
    yield
    devices._cuda_obstacle.cache_clear()


def test_the_trial_graph_computes():
    trial.compute(devices.CPU)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"raise SystemExit({NO_CODE_FOR_THE_CARD!r})", "failed: CUDA error cudaErrorNoKernelImageForDevice"),
        ("import os; os.write(2, b'Cannot load symbol cudnnCreate'); os.kill(os.getpid(), 9)", "cudnnCreate"),
        ("import os; os.kill(os.getpid(), 9)", "Killed"),
    ],
)
def test_a_gpu_that_cannot_compute_is_not_used(driver, monkeypatch, caplog, script, cause):
    monkeypatch.setattr(devices, "TRIAL", (sys.executable, "-c", script))
    with caplog.at_level(logging.WARNING):
        devices.use("auto")
    (line,) = caplog.messages
    assert line.startswith("the networks run on the CPU")
    assert cause in line
    assert not devices.try_cuda()
    with pytest.raises(SetupError, match=cause):
        devices.use("cuda")


@pytest.mark.skipif(devices.try_cuda(), reason="there is a GPU")
def test_the_real_trial_names_a_missing_library(driver):
    with pytest.raises(SetupError, match=r"trial inference on the GPU failed: lib\S+: cannot open shared object file$"):
        devices.use("cuda")


def test_a_gpu_that_computes_is_used(driver, monkeypatch):
    monkeypatch.setattr(devices, "TRIAL", (sys.executable, "-c", ""))
    monkeypatch.setattr(trial.onnxruntime, "preload_dlls", lambda: None)
    devices.use("auto")
    assert devices.try_cuda()


def test_the_cause_of_a_childs_death_is_kept(tiny, tmp_path):
    path = save(xa(BodyPartExamined="GPU"), tmp_path / "run")
    (result,) = angionode.analyze(path, tmp_path / "out", plugins=["tiny"])
    assert "the GPU has failed: CUDA failure 700" in result.reason
    with pytest.raises(SetupError, match=r"while it loaded the plugins \(no memory on the card\)"):
        angionode.analyze(path, tmp_path / "out", plugins=["tiny"], options={"tiny": {"exit": "no memory on the card"}})


def test_windows_is_refused_in_one_line():
    script = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None; import angionode.__main__"
    refused = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n"), "WSL 2" in refused.stderr) == (2, 1, True)
