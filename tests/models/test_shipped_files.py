import shutil
from dataclasses import replace

import pytest

import angionode_models
from angionode.plugin import Network, SetupError
from angionode_coronary import parameters
from angionode_coronary.models import Models, checksum
from angionode_coronary.plugin import CoronaryPlugin

FILES = sorted(angionode_models.FOLDER.glob("*.onnx"))


def test_the_manifest_is_true_and_the_files_are_small():
    assert angionode_models.manifest() == {path.name: checksum(path) for path in FILES}
    assert max(path.stat().st_size for path in FILES) < 16e6
    assert sum(path.stat().st_size for path in FILES) < 35e6


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_each_file_has_a_card_and_holds_no_path(path):
    assert path.name in (path.parent / f"{path.stem.split('-')[0]}.md").read_text()
    assert b"site-packages" not in path.read_bytes()


@pytest.mark.parametrize("name", ["trees", "trees-tensor"])
def test_the_trees_were_fitted_on_the_shipped_network(name):
    assert Network(Models().path(name)).metadata["detail"] == angionode_models.manifest()["detail.onnx"]


@pytest.mark.parametrize("name", ["anatomy", "lesions"])
def test_a_users_model_of_another_release_is_named(name, tmp_path):
    shutil.copy(Models().path("detector"), tmp_path / f"{name}.onnx")
    with pytest.raises(SetupError, match=f"another release.*train {name}"):
        CoronaryPlugin({"models": tmp_path})


@pytest.mark.parametrize("device", ["CPU", "CUDA"])
def test_a_users_own_network_is_not_passed_over_for_the_shipped_int8_form(device, tmp_path):
    own = shutil.copy(Models().path("detector"), tmp_path / "detector.onnx")
    assert Models(tmp_path).form_for(device, cpu="detector-int8", cuda="detector") == own


def test_a_threshold_is_part_of_the_version(monkeypatch):
    before = Models().version
    monkeypatch.setattr(parameters, "LESIONS", replace(parameters.LESIONS, apart=99))
    assert Models().version != before


def test_a_damaged_file_is_refused(monkeypatch):
    monkeypatch.setattr(angionode_models, "manifest", lambda: {"detail.onnx": "0" * 64})
    with pytest.raises(SetupError, match="checksum"):
        Models().path("detail")
