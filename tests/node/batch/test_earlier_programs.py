"""What the manual of release 0.2.0 printed runs unchanged, and its folders of results stay whole."""

import json
import os
import subprocess
import sys

import cv2
import pytest
from pydicom import dcmread

import angionode
from angionode import about
from tests.support.files import real_cine, save, small_frames, xa
from tests.support.needs import dciodvfy_errors

PLUGIN = """\
import numpy as np

from angionode.plugin import Code, Findings, Observation, Plugin, Region, Skip

DARK = Code("1", "99EXAMPLE", "Dark pixels")


class Dark(Plugin):
    version = "1"

    def analyze(self, run):
        frame = run.frames[0]
        mask = run.field & (frame < frame.max() / 4)
        if not mask.any():
            return Skip("nothing is dark")
        region = Region("Dark", DARK, mask, colour=(255, 0, 0))
        picture = np.dstack([mask * np.uint8(255)] * 3)
        return Findings(0, DARK, (region,), (Observation("Dark", DARK, region=region),), picture)
"""
CALL = """\
import angionode

for result in angionode.analyze(["study/", "still.png"], "results"):
    print(result.input.name, result.status, result.reason, result.folder)
    for lesion in result.data["lesions"]:
        print(lesion["segment"], lesion["percent_stenosis"])
"""


def test_the_plugin_and_the_call(datasets, tmp_path, install_plugin):
    install_plugin(PLUGIN, dark="Dark")
    (tmp_path / "study").mkdir()
    frames = real_cine(datasets)
    frames[0, 200:220, 200:220] = 0
    save(xa(frames), tmp_path / "study/run.dcm")
    cv2.imwrite(str(tmp_path / "still.png"), frames[20])
    printed = subprocess.run([sys.executable, "-c", CALL], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [line for line in printed.stdout.splitlines() if os.sep in line] == [
        f"run.dcm analyzed None {tmp_path}/results/run",
        f"still.png analyzed None {tmp_path}/results/still",
    ]
    objects = list((tmp_path / "results/run/dark").glob("*.dcm"))
    assert sorted(dcmread(path).Modality for path in objects) == ["OT", "SEG", "SR"]
    assert [error for path in objects for error in dciodvfy_errors(path)] == []


@pytest.mark.usefixtures("tiny")
def test_a_folder_of_its_results_is_kept_and_tabulated(tmp_path):
    source, old = save(xa(small_frames()), tmp_path / "run.dcm"), tmp_path / "out/run"
    lesion = {"segment": "6", "frame": 4, "x": 1, "y": 2, "percent_stenosis": 61.5, "occlusion": False, "note": None}
    record = {"status": "analyzed", "reason": None, "calibration": None, "key_frames": [4], "artery": "left"}
    record |= {"segments": [], "not_assessed": [], "lesions": [lesion], "statements": [], "input": str(source)}
    record |= {"algorithm": {"name": "angionode coronary", "version": "0.2.0", "model": "1"}, "notice": about.NOTICE}
    old.mkdir(parents=True)
    (old / "result.json").write_text(json.dumps(record))
    assert angionode.analyze(source, tmp_path / "out", plugins=["tiny"])[0].folder.name == "run-2"
    assert json.loads((old / "result.json").read_text()) == record
    assert ",61.5," in (tmp_path / "out/lesions.csv").read_text(encoding="utf-8")
