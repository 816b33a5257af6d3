"""Orthanc and dcmtk. Their servers cannot bind to one address, so all runs in a network namespace of its own."""

import json
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from pydicom import dcmread

from angionode.plugin import open_run
from tests.support.certificates import tls_table
from tests.support.files import save, xa
from tests.support.needs import dciodvfy_errors
from tests.support.network import PASSWORD, states, wait_for

COMPOSE = Path(__file__).parents[2] / "deploy" / "compose"
NO_SEG = """
[[TransferSyntaxes]]
[Plain]
TransferSyntax1 = LittleEndianExplicit
[[PresentationContexts]]
[Reports]
PresentationContext1 = ComprehensiveSRStorage\\Plain
PresentationContext2 = SecondaryCaptureImageStorage\\Plain
[[Profiles]]
[NoSeg]
PresentationContexts = Reports
"""


def test_orthanc_routes_a_real_run_and_gets_its_objects_and_then_the_summary(namespace, start_node, datasets, tmp_path):
    source = datasets / "xa" / "siemens-right-coronary.dcm"
    config = (COMPOSE / "angionode.toml").read_text().replace("@orthanc:", "@localhost:")
    node = start_node("--allow=ORTHANC@127.0.0.1", prefix=namespace.prefix, config=config, study_quiet_seconds=2)
    assert "detail.onnx runs on the" in node.log
    modalities = {"angionode": ["ANGIONODE", "127.0.0.1", node.port]}
    namespace.start_orthanc(tmp_path, LuaScripts=[str(COMPOSE / "route.lua")], DicomModalities=modalities)

    assert namespace.run("storescu", "-xy", "-aec", "ORTHANC", "127.0.0.1", 4242, source).returncode == 0
    wait_for(lambda: node.log.count(" committed") == 2)
    assert namespace.get("/modalities/angionode/store", namespace.get("/studies").decode())  # all of it, back again
    assert (node.log.count("dropped an object"), node.log.count("' again"), len(node.jobs())) == (5, 1, 1)
    assert len(json.loads(namespace.get("/studies"))) == 1
    assert len(json.loads(namespace.get("/series"))) == 6
    stored, changes = {}, json.loads(namespace.get("/changes"))["Changes"]
    for instance in (each["ID"] for each in changes if each["ChangeType"] == "NewInstance"):
        data = namespace.get(f"/instances/{instance}/file")
        dataset = dcmread(BytesIO(data))
        stored[dataset.get("SeriesDescription", "run").removeprefix("angionode coronary ").split(" (")[0]] = dataset
        (tmp_path / "stored.dcm").write_bytes(data)
        assert dataset.Modality == "XA" or dciodvfy_errors(tmp_path / "stored.dcm") == []
    assert list(stored)[1:] == ["key image", "SR", "SEG", "study image", "study SR"]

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


def test_a_dcmtk_that_takes_no_seg_gets_all_else(tiny, namespace, start_node, tmp_path):
    """dcmtk rejects a whole association in which it accepts no class."""
    (received := tmp_path / "received").mkdir()
    (profile := tmp_path / "profile.cfg").write_text(NO_SEG)
    namespace.start("dcmrecv", "-xf", profile, "NoSeg", "-od", received, "4243")
    node = start_node("--to=DCMRECV@127.0.0.1:4243", prefix=namespace.prefix, plugins="tiny")
    for count in (2, 5):
        runs = [save(xa(), tmp_path / f"{number}.dcm") for number in range(count - len(node.jobs()))]
        assert namespace.run("storescu", "-aec", "ANGIONODE", "127.0.0.1", node.port, *runs).returncode == 0
        wait_for(lambda count=count: node.log.count("seg.dcm refused") == count + (count > 2))
        assert len(list(received.iterdir())) == 2 * count
        if count == 2:
            node.kill()
            node.start()
            wait_for(lambda: node.log.count("seg.dcm refused") == 3)
    assert "rejects the association" not in node.log
    assert "but refuses seg" in node.run("check", node.command[-1]).stdout


def test_tls_with_dcmtk_both_ways(tiny, namespace, start_node, certificates, tmp_path):
    def identity(name, authority="ca"):
        return (
            "+tls",
            certificates / f"{name}.key",
            certificates / f"{name}.pem",
            "+cf",
            certificates / f"{authority}.pem",
        )

    (received := tmp_path / "received").mkdir()
    namespace.start("storescp", *identity("pacs"), "--require-peer-cert", "-od", received, "4243")
    config = f"""{tls_table(certificates)}
        [destinations.pacs]
        address = "STORESCP@localhost:4243"
        tls = true
        ca = "{certificates}/ca.pem"
    """
    node = start_node(prefix=namespace.prefix, config=config, plugins="tiny")
    target = "-aec", "ANGIONODE", "127.0.0.1", node.port, save(xa(), tmp_path / "run.dcm")
    anonymous = "+tla", "+cf", certificates / "ca.pem"
    for wrong in ((), anonymous, identity("impostor"), identity("pacs", "other-ca")):
        assert namespace.run("storescu", *wrong, *target).returncode != 0
    assert node.jobs() == []
    assert namespace.run("storescu", *identity("pacs"), *target).returncode == 0
    wait_for(lambda: " stored" in node.log)
    assert len(list(received.iterdir())) == 3


def test_stow_rs_with_orthanc_both_ways(tiny, namespace, start_node, tmp_path):
    config = f"""
        http_password = "{PASSWORD}"
        [destinations.orthanc]
        url = "http://127.0.0.1:8042/dicom-web"
        username = "node"
        password = "right"
        [destinations.wrong]
        url = "http://localhost:8042/dicom-web"
        username = "node"
        password = "wrong"
    """
    node = start_node(prefix=namespace.prefix, config=config, plugins="tiny")
    servers = {
        name: [f"{node.url}/dicom-web/", "angionode", word] for name, word in (("node", PASSWORD), ("wrong", "x"))
    }
    namespace.start_orthanc(tmp_path, "node:right", DicomWeb={"Servers": servers})
    instance = json.loads(namespace.get("/instances", f"@{save(xa(), tmp_path / 'run.dcm')}"))["ID"]
    request = json.dumps({"Resources": [instance]})
    assert not namespace.get("/dicom-web/servers/wrong/stow", request)
    assert node.jobs() == []
    assert json.loads(namespace.get("/dicom-web/servers/node/stow", request))["InstancesCount"] == "1"
    wait_for(lambda: " stored" in node.log and "answers HTTP 401" in node.log)
    assert len(json.loads(namespace.get("/instances"))) == 4
    checked = node.run("check")
    assert checked.returncode == 1
    assert "ok      destination orthanc" in checked.stdout
    assert "FAILED  destination wrong" in checked.stdout


def test_orthanc_commits_before_a_run_is_dropped(tiny, namespace, start_node, tmp_path):
    config = """
        [destinations.orthanc]
        address = "ORTHANC@127.0.0.1:4242"
        commitment = true
    """
    node = start_node(prefix=namespace.prefix, config=config, plugins="tiny", keep_days=0, retry_seconds=1)
    namespace.start_orthanc(tmp_path)
    namespace.run("storescu", "-aec", "ANGIONODE", "127.0.0.1", node.port, save(xa(), tmp_path / "run.dcm"))
    wait_for(lambda: node.log.count("no storage commitment yet") >= 2)  # Orthanc does not know the node
    assert set(states(node.jobs()[0], "ORTHANC@127.0.0.1:4242").values()) == {"stored"}

    lost = json.loads(namespace.get("/instances"))[0]
    namespace.get(f"/instances/{lost}", method="DELETE")
    namespace.get("/modalities/node", json.dumps(["ANGIONODE", "127.0.0.1", node.port]), "PUT")
    wait_for(lambda: not node.jobs())
    assert "would not commit to it (0x0112)" in node.log
    assert len(json.loads(namespace.get("/instances"))) == 3
