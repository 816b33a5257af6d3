import json
import subprocess

import cv2
import numpy as np
import pytest
import torch

from angionode.plugin import Network, Run
from angionode_coronary import commands
from angionode_coronary.lesions.strips import FACTS
from angionode_coronary.models import Models
from angionode_coronary.phantom import _thickness, injection
from angionode_coronary.plugin import CoronaryPlugin
from angionode_coronary.research.training.anatomy_network import AnatomyNetwork
from angionode_coronary.research.training.detail import generalised_dice_loss
from angionode_coronary.research.training.detail_networks import ARCHITECTURES, detail_network, export_detail
from angionode_coronary.research.training.export import load_weights
from angionode_coronary.research.training.lesion_network import LesionNetwork
from angionode_coronary.research.training.loop import Budget, fit
from angionode_coronary.vessels.network import DetailNetwork
from tests.support.network import ANGIONODE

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
    export_detail(model, tmp_path / "detail.onnx")
    detail = DetailNetwork(tmp_path / "detail.onnx")(injection(2)[1])
    (tmp_path / "detail.onnx").unlink()
    assert (detail.logits.shape, detail.features.shape()[1]) == ((512, 512), 16)
    assert np.isfinite(detail.logits).all()


@pytest.mark.parametrize(
    ("name", "build", "shape"),
    [
        ("detail", detail_network, (1, 1, 512, 512)),
        ("anatomy", AnatomyNetwork, (1, 3, 256, 256)),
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


def drawn_data_sets(root):
    """Every data set, in its published layout, with a few drawn pictures."""

    def put(path, picture):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), picture)

    frames = injection(12)
    for split, patients in (("train", (1, 5, 17)), ("val", (2,))):
        for patient in patients:
            put(root / f"ica-nj/{split}/images/nj_{patient}_RCA_LAO.png", frames[0] - np.uint8(4 * _thickness(1.1)))
            put(root / f"ica-nj/{split}/masks/nj_{patient}_RCA_LAO.png", np.uint8(255) * (_thickness(1.1) > 3))
        for task, category in (("syntax", 2), ("stenosis", 26)):
            put(root / f"arcade/{task}/{split}/images/1.png", frames[6])
            note = {"image_id": 7, "category_id": category, "segmentation": [[110, 200, 140, 200, 140, 320, 110, 320]]}
            coco = {"images": [{"id": 7, "file_name": "1.png", "width": 512, "height": 512}], "annotations": [note]}
            (root / f"arcade/{task}/{split}/annotations").mkdir()
            (root / f"arcade/{task}/{split}/annotations/{split}.json").write_text(json.dumps(coco))
    for number, frame in enumerate(frames, 1):
        put(root / f"cines/p1-run1/{number:03}.png", frame)
    (root / "cines/labels.csv").write_text("run,artery,first_filled,last_filled,last_empty\np1-run1,right,6,10,1\n")
    put(root / "not-coronary/renal-drawn-01.png", frames[6][::-1])


def test_the_commands_make_a_folder_that_the_plugin_loads(tmp_path):
    drawn_data_sets(tmp_path / "data")
    data, out = f"--data={tmp_path}/data", tmp_path / "models"
    for arguments in (
        ["detail", "--minutes=0.001"],
        ["trees"],
        ["yolo", "--minutes=0.001"],
        ["anatomy", "--minutes=0.001"],
        ["lesions", "--minutes=0.001"],
    ):
        subprocess.run([*ANGIONODE, "train", *arguments, data, f"--out={out}"], check=True)
    assert set(json.loads((out / "manifest.json").read_text())) == {
        f"{name}.onnx" for name in ("detail", "trees", "trees-tensor", "yolo", "anatomy", "lesions")
    }
    own = CoronaryPlugin({"models": out, "gate": False, "method": "fused"})
    assert own.version != CoronaryPlugin({"method": "fused"}).version
    assert own.analyze(Run([injection(12)[6]], (512, 512))).images["vessels"].any()
    command = [*ANGIONODE, "evaluate", "vessels", "importance", "detectors", data, f"--models={out}"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True, cwd=tmp_path).stdout
    assert all(word in printed for word in ("AUROC", "Specificity", "YOLO ensemble with logic"))
    assert cv2.imread(str(tmp_path / "importance.png")) is not None
