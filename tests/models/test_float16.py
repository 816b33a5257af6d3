"""The networks that a GPU runs in float16, computed in float16."""

import numpy as np
import onnx
import onnxruntime
import pytest

from angionode.plugin import Network, Run, open_run
from angionode.runtime import devices
from angionode.runtime.half import in_half_precision
from angionode_coronary.plugin import CoronaryPlugin
from angionode_coronary.research.scores import dice
from tests.models.half_precision import Stepwise

OVERFLOWING = """
<ir_version: 8, opset_import: ["" : 17]>
square (float[1] x) => (float[1] y) { squared = Mul(x, x)  y = Sqrt(squared) }
"""


def test_a_value_that_float16_cannot_hold_overflows():
    stepwise = Stepwise(in_half_precision(onnx.parser.parse_model(OVERFLOWING).SerializeToString()))
    assert [stepwise({"x": np.float32([x])}, ["y"])[0].item() for x in (200, 300)] == [200, np.inf]


@pytest.fixture
def pretend_gpu(monkeypatch):
    """Call it, and each later Network says that it is on CUDA. Returns each float16 call's error against float32."""
    build, call, errors = Network.__init__, Network.__call__, []

    def load(self, model, half=False, side_by_side=1):
        build(self, model)
        self.device, self.stepwise = "CUDA", Stepwise(in_half_precision(model)) if half else None

    def run(self, inputs, *outputs, keep=()):
        names = outputs or self._outputs
        feeds = inputs if isinstance(inputs, dict) else {self._first_input: inputs}
        feeds = {name: value if isinstance(value, np.ndarray) else value.numpy() for name, value in feeds.items()}
        found = exact = call(self, feeds, *names)
        if getattr(self, "stepwise", None):
            found = self.stepwise(feeds, names)
            assert self.stepwise.halves
            errors.extend(np.abs(a - b).mean() / (np.abs(b).mean() + 1e-9) for a, b in zip(found, exact, strict=True))
        on_device = onnxruntime.OrtValue.ortvalue_from_numpy
        return [on_device(each) if name in keep else each for name, each in zip(names, found, strict=True)]

    def begin():
        monkeypatch.setattr(Network, "__init__", load)
        monkeypatch.setattr(Network, "__call__", run)
        return errors

    return begin


@pytest.mark.skipif(devices.try_cuda(), reason="there is a GPU")
def test_float16_gives_the_cpus_result(datasets, pretend_gpu):
    frame = open_run(datasets / "xa" / "siemens-right-coronary.dcm").frames[52]
    expected = CoronaryPlugin({}).analyze(Run([frame], frame.shape))
    errors = pretend_gpu()
    found = CoronaryPlugin({}).analyze(Run([frame], frame.shape))
    assert 1e-5 < max(errors) < 0.01
    assert (found.side, dice(found.vessels, expected.vessels) > 0.97) == (expected.side, True)
    assert np.mean((found.segments == expected.segments)[expected.segments > 0]) > 0.9
