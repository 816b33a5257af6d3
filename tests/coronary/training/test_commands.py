"""Every training command on drawn data sets, and every topic of `evaluate` on a few real pictures."""

import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from angionode.plugin import Run
from angionode_coronary import commands
from angionode_coronary.phantom import NARROWEST, _thickness, injection
from angionode_coronary.plugin import CoronaryPlugin
from angionode_coronary.research.evaluation.topics import TOPICS
from angionode_coronary.research.training import anatomy_data
from angionode_coronary.segments.anatomy import saw_validation


def run_command(*arguments):
    return CliRunner().invoke(commands.app, list(map(str, arguments)), catch_exceptions=False).output


def drawn_data_sets(root):
    """Every data set, in its published layout, with a few drawn pictures."""

    def put(path, picture):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / path), picture)

    frames, mask = injection(12), np.uint8(_thickness(1.1) > 3)
    still = frames[0] - np.uint8(4 * _thickness(1.1))
    for split, patients in (("train", (1, 5, 17)), ("val", (2,))):
        for patient in patients:
            put(f"ica-nj/{split}/images/nj_{patient}_RCA_LAO.png", still)
            put(f"ica-nj/{split}/masks/nj_{patient}_RCA_LAO.png", 255 * mask)
            put(f"xcad/images/{patient}.png", still)
            put(f"xcad/masks/{patient}.png", 255 * mask)
        put(f"branches/{split}/images/1.png", still)
        put(f"branches/{split}/names/1.png", 2 * mask)
        for task, category in (("syntax", 2), ("stenosis", 26)):
            put(f"arcade/{task}/{split}/images/1.png", frames[6])
            note = {"image_id": 7, "category_id": category, "segmentation": [[110, 200, 140, 200, 140, 320, 110, 320]]}
            coco = {"images": [{"id": 7, "file_name": "1.png", "width": 512, "height": 512}], "annotations": [note]}
            (root / f"arcade/{task}/{split}/annotations").mkdir()
            (root / f"arcade/{task}/{split}/annotations/{split}.json").write_text(json.dumps(coco))
        boxes = ["run,file,left,top,width,height"]
        for run in ("p1-run1", "p2-run1"):
            put(f"danilov/{split}/{run}/1.png", still)
            boxes.append(f"{run},1.png,{NARROWEST[0] - 15},{NARROWEST[1] - 15},30,30")
        (root / f"danilov/{split}/boxes.csv").write_text("\n".join(boxes))
    for number, frame in enumerate(frames, 1):
        put(f"cines/p1-run1/{number:03}.png", frame)
    (root / "cines/labels.csv").write_text("run,artery,first_filled,last_filled,last_empty\np1-run1,right,6,10,1\n")
    put("not-coronary/renal-drawn-01.png", frames[6][::-1])


def test_the_commands_make_a_folder_that_the_plugin_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(anatomy_data, "COMPOSITES", 2)
    monkeypatch.setattr(anatomy_data, "DRAWN", 2)
    drawn_data_sets(tmp_path / "data")
    data, out, one_step = f"--data={tmp_path}/data", tmp_path / "models", "--minutes=0.001"
    for arguments in (
        ["detail", one_step],
        ["trees"],
        ["yolo", one_step],
        ["anatomy", one_step, "--with-validation"],
        ["detector", one_step],
        ["lesions", one_step],
        ["certainty"],
    ):
        run_command("train", *arguments, data, f"--out={out}")
    networks = ("detail", "yolo", "anatomy", "anatomy-int8", "detector", "detector-int8", "lesions")
    trees = ("trees", "trees-tensor", "certainty", "certainty-tensor")
    assert set(json.loads((out / "manifest.json").read_text())) == {f"{name}.onnx" for name in networks + trees}
    assert saw_validation(out / "anatomy.onnx")
    own = CoronaryPlugin({"models": out, "gate": False, "method": "fused"})
    assert own.version != CoronaryPlugin({"method": "fused"}).version
    assert own.analyze(Run([injection(12)[6]], (512, 512))).vessels.any()


def test_the_command_offers_every_topic():
    assert [topic.value for topic in commands.Topic] == list(TOPICS)


ROWS = {
    "vessels": "Specificity",
    "robustness": "edge-enhanced",
    "importance": "network log-odds",
    "segments": "Strict segment F1",
    "arteries": "Swapped",
    "detectors": "YOLO ensemble with logic",
    "frames": "Right frame, shaken",
    "gate": "Not coronary",
    "lesions": "Lesion F1",
    "boxes": "Other lesions a run",
    "drawn": "Median error",
    "repeatability": "keeps its artery",
    "diameters": "MLD error",
}


@pytest.mark.parametrize("topic", TOPICS)
def test_every_topic_prints_its_figures(topic, datasets, tmp_path):
    printed = run_command("evaluate", topic, f"--data={datasets}", "--most=1", f"--plot={tmp_path}/plot.png")
    assert ROWS[topic] in printed
    assert "nan" not in printed.split()
    assert (tmp_path / "plot.png").exists() == (topic == "importance")
