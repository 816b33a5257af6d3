"""All of the GPU's path that can be tried without one."""

import subprocess

import numpy as np
import onnx
import pytest

import angionode
import angionode_models
from angionode.errors import SetupError
from angionode.plugin import Run
from angionode.runtime import devices, network
from angionode.runtime.audit import describe, recorded_inputs
from angionode.runtime.half import in_half_precision
from angionode_coronary.analysis import Analyser
from angionode_coronary.frames.choose import Choice
from angionode_coronary.options import Options
from angionode_coronary.phantom import injection
from angionode_coronary.research.scores import dice
from angionode_coronary.research.training.feature_graph import feature_graph
from tests.models.cuda_kernels import KERNELS
from tests.support.network import ANGIONODE

FOR_THE_GPU = sorted(
    {path.stem for path in angionode_models.FOLDER.glob("*.onnx")}
    - {"trees", "certainty", "anatomy-int8", "detector-int8"}
)
IN_FLOAT32 = {"features": set(), "certainty-tensor": {"float"}}
without_a_gpu = pytest.mark.skipif(devices.try_cuda(), reason="there is a GPU")


@pytest.mark.parametrize("name", FOR_THE_GPU)
def test_cuda_has_a_kernel_for_every_operator_and_type(name):
    path = angionode_models.FOLDER / f"{name}.onnx"
    model = onnx.load(path) if name in IN_FLOAT32 else in_half_precision(path)
    assert {each.version for each in model.opset_import if not each.domain} == {17}
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.value_info, *graph.output)}
    types |= {each.name: each.data_type for each in graph.initializer}
    missing, heavy = set(), set()
    for node in graph.node:
        data = node.input[1] if node.op_type == "Where" else node.input[0]
        kind = onnx.TensorProto.DataType.Name(types[data]).lower()
        if node.domain or kind not in KERNELS.get(node.op_type, ()):
            missing.add((node.op_type, kind))
        if node.op_type in ("Conv", "MatMul", "GatherElements"):
            heavy.add(kind)
    assert missing == set()
    assert heavy == IN_FLOAT32.get(name, {"float16"})


def test_the_shipped_feature_graph_is_the_one_in_the_code():
    assert onnx.load(angionode_models.FOLDER / "features.onnx") == feature_graph()


@without_a_gpu
def test_the_gpus_graphs_give_the_cpus_answer(monkeypatch):
    """The float16 graphs, the networks without int8 and the trees as tensors all run, but on the CPU's kernels."""
    frames = injection(12)[[0, 0, 6]]
    run, choice = Run(frames, (512, 512)), Choice((0, 1, 2), np.ones(3), np.zeros(3))
    usual = Analyser(Options(gate=False))
    expected = usual.read(run, choice)
    build = network.Network.__init__

    def in_half(self, model, half=False, side_by_side=1):
        build(self, in_half_precision(model).SerializeToString() if half else model)

    monkeypatch.setattr(network.Network, "__init__", in_half)
    monkeypatch.setattr("angionode_coronary.vessels.network.VesselNetwork.device", "CUDA")
    as_gpu = Analyser(Options(gate=False))
    assert as_gpu.version == usual.version
    with recorded_inputs() as seen:
        found = as_gpu.read(run, choice)
    assert found.prediction.index == expected.prediction.index == 2
    assert dice(found.vessels, expected.vessels) > 0.99
    assert np.mean((found.naming.labels == expected.naming.labels)[expected.naming.labels > 0]) > 0.98
    assert found.lesions[0].percent == pytest.approx(expected.lesions[0].percent, abs=3)
    assert "runs on the CPU, with 0 of" in describe(*next(iter(seen.items())))


@without_a_gpu
def test_demanding_a_gpu_fails_at_the_start(tmp_path, monkeypatch):
    with pytest.raises(SetupError, match="no NVIDIA GPU"):
        angionode.analyze(tmp_path, tmp_path, device="cuda")
    monkeypatch.setenv("ANGIONODE_DEVICE", "cuda")
    command = [*ANGIONODE, "serve", "--port=0", "--http-port=0", f"--data-dir={tmp_path}/data"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (refused.returncode, "no NVIDIA GPU" in refused.stderr) == (2, True)


@without_a_gpu
def test_a_driver_that_does_not_work_is_no_silent_cpu(monkeypatch):
    monkeypatch.setattr(devices, "_cuda_obstacle", lambda: None)
    path = angionode_models.FOLDER / "lesions.onnx"
    fallen_back = network.Network(path, half=True)
    assert (fallen_back.device, fallen_back.half) == ("CPU", False)
    monkeypatch.setattr(devices, "wanted", "cuda")
    with pytest.raises(SetupError, match="cannot start CUDA"):
        network.Network(path, half=True)


def test_check_names_every_model(tmp_path):
    command = [*ANGIONODE, "check", f"--data-dir={tmp_path}"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    models = {line.split()[2].split(".")[0].split("-")[0] for line in lines if "from the CPU's" in line}
    assert models == {"detail", "anatomy", "features", "trees", "lesions", "detector", "certainty"}
