"""The plugin author's tutorial runs as it is printed, and the reference leaves nothing out."""

import dataclasses
import inspect
import json
import os
import re
import subprocess

import angionode
from angionode import plugin
from tests.support.files import save, small_frames, xa
from tests.support.manual import code_blocks, page
from tests.support.needs import dciodvfy_errors
from tests.support.network import ANGIONODE


def test_the_tutorial(install_plugin, tmp_path):
    install_plugin("\n\n".join(code_blocks("plugins.md")), dark="Dark", shadows="Shadows")
    save(xa(small_frames(6)), tmp_path / "run.dcm")
    variable, _, *arguments = code_blocks("plugins.md", "sh")[-1].split()
    subprocess.run([*ANGIONODE, *arguments], cwd=tmp_path, env=os.environ | dict([variable.split("=")]), check=True)
    assert json.loads((tmp_path / "results/run/result.json").read_text())["area"] == 400
    (study,) = tmp_path.glob("results/studies/*")
    assert json.loads((study / "study.json").read_text())["darkest"] == "run 1"
    assert [dciodvfy_errors(path) for path in study.glob("*.dcm")] == [[], []]


def test_the_reference_has_every_name():
    names = [*plugin.__all__, *inspect.signature(angionode.analyze).parameters]
    names += [name for name in (*vars(plugin.Plugin), *plugin.Plugin.__annotations__) if not name.startswith("_")]
    kinds = angionode.Result, plugin.Findings, plugin.Region, plugin.Observation, plugin.StudyRun, plugin.StudyFindings
    names += [field.name for kind in kinds for field in dataclasses.fields(kind)]
    assert [name for name in names if not re.search(rf"`{name}[`(]", page("api.md"))] == []
