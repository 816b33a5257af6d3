"""Orthanc and dcmtk. Their servers cannot bind to one address, so all runs in a network namespace of its own."""

import json
import subprocess
from io import BytesIO

import cv2
import numpy as np
import pytest
from pydicom import dcmread

from angionode.plugin import open_run
from tests.support.files import save, xa
from tests.support.needs import dciodvfy_errors, need, program
from tests.support.network import wait_for


class Namespace:
    def __init__(self):
        script = f"{program('ip')} link set lo up && echo up && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.processes = [subprocess.Popen([program("unshare"), "-rn", "sh", "-c", script], **pipes)]
        need(self.processes[0].stdout.readline(), "network namespaces are not allowed here")
        self.prefix = ["nsenter", f"--target={self.processes[0].pid}", "--user", "--net", "--preserve-credentials"]

    def start(self, name, *arguments):
        self.processes.append(subprocess.Popen([*self.prefix, program(name), *arguments]))

    def run(self, name, *arguments):
        return subprocess.run([*self.prefix, program(name), *map(str, arguments)], stdout=subprocess.PIPE)

    def get(self, path):
        return self.run("curl", "-sf", "--noproxy", "*", f"http://127.0.0.1:8042{path}").stdout


@pytest.fixture
def namespace():
    namespace = Namespace()
    yield namespace
    for process in namespace.processes:
        process.kill()
        process.wait()


def test_orthanc_routes_a_real_run_and_gets_three_valid_objects(namespace, start_node, datasets, tmp_path):
    source = datasets / "xa" / "siemens-right-coronary.dcm"
    node = start_node("--to=ORTHANC@127.0.0.1:4242", prefix=namespace.prefix)
    assert "detail.onnx runs on the" in node.log
    (tmp_path / "route.lua").write_text("function OnStoredInstance(id) SendToModality(id, 'angionode') end")
    configuration = {
        "StorageDirectory": str(tmp_path / "orthanc"),
        "IndexDirectory": str(tmp_path / "orthanc"),
        "LuaScripts": [str(tmp_path / "route.lua")],
        "DicomModalities": {"angionode": ["ANGIONODE", "127.0.0.1", node.port]},
    }
    (tmp_path / "orthanc.json").write_text(json.dumps(configuration))
    namespace.start("Orthanc", tmp_path / "orthanc.json")
    wait_for(lambda: namespace.get("/system"))

    assert namespace.run("storescu", "-xy", "-aec", "ORTHANC", "127.0.0.1", 4242, source).returncode == 0
    wait_for(lambda: node.log.count("dropped an object") == 3)  # the script routes the results back, too
    assert len(json.loads(namespace.get("/studies"))) == 1
    assert len(json.loads(namespace.get("/series"))) == 4
    stored = {}
    for instance in json.loads(namespace.get("/instances")):
        data = namespace.get(f"/instances/{instance}/file")
        dataset = dcmread(BytesIO(data))
        stored[dataset.Modality] = dataset
        (tmp_path / "stored.dcm").write_bytes(data)
        assert dataset.Modality == "XA" or dciodvfy_errors(tmp_path / "stored.dcm") == []
    assert set(stored) == {"XA", "SEG", "SR", "OT"}

    seg, run = stored["SEG"], open_run(source)
    cited = seg.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0].SourceImageSequence[0]
    assert 39 <= cited.ReferencedFrameNumber <= 79
    mask = seg.pixel_array.reshape(-1, *run.shape)[0] > 0

    def darkness(frame_number):
        return cv2.morphologyEx(run.frames[frame_number - 1], cv2.MORPH_BLACKHAT, np.ones((25, 25)))[mask].mean()

    assert darkness(cited.ReferencedFrameNumber) > 2 * darkness(10), "dark in the cited frame, not before contrast"
    assert darkness(cited.ReferencedFrameNumber) == max(map(darkness, range(1, 97)))


def test_dcmtk_echoes_sends_and_receives(tiny, namespace, start_node, tmp_path):
    (tmp_path / "received").mkdir()
    namespace.start("storescp", "-od", tmp_path / "received", "4243")
    node = start_node("--to=STORESCP@127.0.0.1:4243", prefix=namespace.prefix, plugins="tiny")
    target = "-aec", "ANGIONODE", "127.0.0.1", node.port
    assert namespace.run("echoscu", *target).returncode == 0
    assert namespace.run("storescu", *target, save(xa(), tmp_path / "run.dcm")).returncode == 0
    wait_for(lambda: " stored" in node.log)
    assert sorted(path.name.split(".")[0] for path in (tmp_path / "received").iterdir()) == ["SC", "SG", "SRc"]
    report = namespace.run("dsrdump", next((tmp_path / "received").glob("SR*")))
    assert report.returncode == 0
    assert b'"400.0"' in report.stdout
