import numpy as np
import pytest
import torch

from angionode.plugin import Network
from angionode_coronary import commands
from angionode_coronary.lesions.strips import FACTS
from angionode_coronary.models import Models
from angionode_coronary.phantom import injection
from angionode_coronary.research.training.anatomy_network import AnatomyNetwork
from angionode_coronary.research.training.detector_network import DetectorNetwork
from angionode_coronary.research.training.export import load_weights
from angionode_coronary.research.training.lesion_network import LesionNetwork
from angionode_coronary.research.training.loop import Budget, fit
from angionode_coronary.research.training.vessel_networks import ARCHITECTURES, export_vessel_network, vessel_network
from angionode_coronary.research.training.vessels import generalised_dice_loss
from angionode_coronary.vessels.network import VesselNetwork

ONE_STEP = 1e-9


def test_the_command_offers_every_architecture():
    assert {each.value for each in commands.Architecture} == set(ARCHITECTURES)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_trains_a_step_and_exports(name, tmp_path):
    torch.manual_seed(0)
    model, image = ARCHITECTURES[name](False), torch.randn(2, 1, 64, 64)
    before = next(model.segmentation_head.parameters()).detach().clone()
    optimiser = torch.optim.Adam(model.parameters())
    generalised_dice_loss(model(image), (image > 1).float(), torch.ones_like(image)).backward()
    optimiser.step()
    assert not torch.equal(before, next(model.segmentation_head.parameters()))
    export_vessel_network(model, tmp_path / "detail.onnx")
    detail = VesselNetwork(tmp_path / "detail.onnx")(injection(2)[1])
    (tmp_path / "detail.onnx").unlink()
    assert (detail.logits.shape, detail.features.shape()[1]) == ((512, 512), 16)
    assert np.isfinite(detail.logits).all()


@pytest.mark.parametrize(
    ("name", "build", "shape"),
    [
        ("detail", vessel_network, (1, 1, 512, 512)),
        ("anatomy", lambda _: AnatomyNetwork(False, commands.Backbone.RESNET), (1, 3, 256, 256)),
        ("detector", DetectorNetwork, (1, 1, 512, 512)),
        ("lesions", lambda _: LesionNetwork(), (1, 512, 49 + FACTS)),
    ],
)
def test_shipped_weights_go_back_into_torch(name, build, shape):
    image, path = torch.randn(shape), Models().path(name)
    output = load_weights(build(False), path).eval()(image)
    assert np.allclose(Network(path)(image.numpy())[0], output[0].detach().numpy(), atol=0.02)


def test_training_resumes_and_stops_early(tmp_path):
    model, steps, scores = torch.nn.Linear(16, 16), [], iter([1, 3, 2, 2, 9])

    def loss(model, spent):
        steps.append(spent)
        return model(torch.ones(1, 16)).square().sum()

    budget = Budget(10, tmp_path / "checkpoint.pt", check_minutes=ONE_STEP, patience=2)
    best = fit(model, loss, lambda model: next(scores), budget)
    assert len(steps) == 4
    again = fit(torch.nn.Linear(16, 16), loss, lambda model: 0, budget)
    assert len(steps) == 4
    assert torch.equal(best.weight, again.weight)
    assert not torch.equal(best.weight, model.weight)
