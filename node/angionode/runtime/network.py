"""One loaded ONNX graph."""

import logging
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from angionode.errors import SetupError
from angionode.runtime import devices
from angionode.runtime.devices import CPU, CUDA

log = logging.getLogger(__name__)

OnDevice: TypeAlias = onnxruntime.OrtValue
"""An output that has stayed where it was computed. Another network can take it, and `.numpy()` fetches it."""
Tensor: TypeAlias = NDArray[Any] | OnDevice


def open_session(
    model: Path | bytes, cuda: bool, half: bool, profile: Path | None = None, side_by_side: int = 1
) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(max(devices.usable_cores() // side_by_side, 1), 8)
    options.log_severity_level = 3
    # Idle threads that keep spinning would take the cores from OpenCV and from the next network.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    if half:
        from angionode.runtime.half import in_half_precision  # only the GPU's build comes with onnx

        model = in_half_precision(model).SerializeToString()
    # By default cuDNN times every algorithm for each new shape, which takes seconds.
    providers: list[Any] = [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}), CPU] if cuda else [CPU]
    session = onnxruntime.InferenceSession(model, options, providers=providers)
    session.disable_fallback()  # or a fault on the GPU would move the session to the CPU, unnoticed
    return session


class Network:
    """`device` says where the created session really runs. With `half`, a GPU computes in float16.

    On the CPU it takes only its share of the cores, if `side_by_side` networks are to run at one time.
    """

    observer: ClassVar[Callable[["Network", Mapping[str, Tensor]], None] | None] = None
    """Sees every call: `angionode check` sets it."""

    def __init__(self, model: Path | bytes, half: bool = False, side_by_side: int = 1) -> None:
        session: Any = open_session(model, True, half) if devices.try_cuda() else None
        self.device = "CUDA" if session and CUDA in session.get_providers() else "CPU"
        if self.device == "CPU" and devices.wanted == "cuda":
            raise SetupError('device = "cuda", but ONNX Runtime cannot start CUDA: see its message, and the gpu extra')
        self.model, self.half = model, half and self.device == "CUDA"
        self._session = session if self.device == "CUDA" else open_session(model, False, False, None, side_by_side)
        self._first_input = self._session.get_inputs()[0].name
        self._outputs = tuple(output.name for output in self._session.get_outputs())
        if isinstance(model, Path):
            log.info("%s runs on the %s", model.name, self.place)

    @property
    def place(self) -> str:
        return "CPU" if self.device == "CPU" else f"GPU (CUDA, float{16 if self.half else 32})"

    @property
    def metadata(self) -> Mapping[str, str]:
        return dict(self._session.get_modelmeta().custom_metadata_map)

    @property
    def shapes(self) -> Mapping[str, list[Any]]:
        """The shape of each input and output, by name. A free axis has its name in place of a number."""
        return {each.name: each.shape for each in (*self._session.get_inputs(), *self._session.get_outputs())}

    def __call__(self, inputs: Tensor | Mapping[str, Tensor], *outputs: str, keep: Collection[str] = ()) -> list[Any]:
        """Run the graph on its one input, or on several by name. Returns the named outputs, or all of them.

        They are arrays, but for those in `keep`, which stay on the device.
        """
        feeds = inputs if isinstance(inputs, Mapping) else {self._first_input: inputs}
        if Network.observer:
            Network.observer(self, feeds)
        binding, names = self._session.io_binding(), outputs or self._outputs
        for name, value in feeds.items():
            if isinstance(value, np.ndarray):
                binding.bind_cpu_input(name, np.ascontiguousarray(value))
            else:
                binding.bind_ortvalue_input(name, value)
        for name in names:
            binding.bind_output(name, self.device.lower() if name in keep else "cpu")
        try:
            self._session.run_with_iobinding(binding)
        except RuntimeError as error:
            if self.device == "CUDA":  # its context would fail every later run too; the node starts a new process
                raise SystemExit(f"the GPU has failed: {error}") from None
            raise
        return [each if name in keep else each.numpy() for name, each in zip(names, binding.get_outputs(), strict=True)]
