import socket
import stat
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, build_role, evt
from pynetdicom.sop_class import Verification

from angionode.net.dimse import COMMITMENT
from tests.support.files import save, small_frames, with_malformed_item, xa
from tests.support.network import NodeProcess, associate, multipart, search_path, store, wait_for

XA = uid.XRayAngiographicImageStorage
ECHO = [(Verification, uid.ImplicitVRLittleEndian)]


@pytest.fixture(scope="module")
def node(tmp_path_factory, tiny_site, pacs):
    flags = f"--to={pacs.address}", "--allow=CATHLAB@127.0.0.0/8", "--allow=FAR@192.0.2.0/24"
    prefix = "env", search_path(tiny_site)
    with NodeProcess(tmp_path_factory.mktemp("node"), *flags, prefix=prefix, plugins="tiny") as node:
        yield node


def test_echo_and_health(node):
    association = associate(node.port, ECHO)
    assert association.send_c_echo().Status == 0
    association.release()
    assert urllib.request.urlopen(f"http://127.0.0.1:{node.http_port}/healthz").status == 200


@pytest.mark.parametrize("titles", [{"calling": "STRANGER"}, {"calling": "FAR"}, {"called": "OTHER"}])
def test_a_wrong_title_or_address_is_rejected(node, titles):
    assert associate(node.port, ECHO, **titles).is_rejected


@pytest.mark.parametrize("sop_class", [XA, uid.EnhancedXAImageStorage])
def test_a_run_is_answered_while_its_association_is_open(node, pacs, sop_class):
    run = xa(SOPClassUID=sop_class)
    association = associate(node.port, [(sop_class, uid.ExplicitVRLittleEndian)])
    assert association.send_c_store(run).Status == 0
    wait_for(lambda: len(pacs.answers(run)) == 3)
    assert association.is_established
    association.release()


def test_success_means_whole_and_private(node):
    run = xa()
    assert store(node.port, run)[0].Status == 0
    job = node.jobs()[-1]
    assert dcmread(job.source).PixelData == run.PixelData
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (node.spool.root, job.folder, job.source))


@pytest.mark.parametrize(
    ("offered", "chosen"),
    [
        ([uid.JPEGBaseline8Bit, uid.JPEG2000, uid.ImplicitVRLittleEndian], uid.ImplicitVRLittleEndian),
        ([uid.ImplicitVRLittleEndian, uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1], uid.JPEGLosslessSV1),
        ([uid.MPEG2MPML, uid.JPEGBaseline8Bit], uid.JPEGBaseline8Bit),
    ],
)
def test_a_lossless_syntax_is_chosen_where_one_is_offered(node, offered, chosen):
    association = associate(node.port, [(XA, offered)])
    assert association.accepted_contexts[0].transfer_syntax == [chosen]
    association.release()


def test_a_pacs_gets_the_scp_role_for_its_commitment_report(node):
    entity = AE("CATHLAB")
    entity.add_requested_context(COMMITMENT)
    association = entity.associate(
        "127.0.0.1", node.port, ae_title="ANGIONODE", ext_neg=[build_role(COMMITMENT, scp_role=True)]
    )
    role = association.acceptor.role_selection[COMMITMENT]
    assert (role.scu_role, role.scp_role, association.accepted_contexts[0].as_scp) == (False, True, True)
    association.release()


def test_other_classes_are_acknowledged_and_dropped(node):
    before = len(node.jobs())
    classes = uid.CTImageStorage, uid.XRayRadiationDoseSRStorage, uid.SegmentationStorage, "1.3.12.2.1107.5.9.1"
    assert [r.Status for r in store(node.port, *(xa(SOPClassUID=each) for each in classes))] == [0] * 4
    assert len(node.jobs()) == before
    assert 'angionode_dropped_total{kind="CT Image Storage"} 1.0' in node.http("GET", "/metrics").data.decode()
    assert "CT Image Storage (1)" in node.signed_in("GET", "/status").data.decode()
    wait_for(lambda: node.spool.dropped()["CT Image Storage"] == 1)  # and so they outlast a restart
    assert "CT Image Storage (1)" in node.run("jobs").stdout
    assert store(node.port, xa(SOPClassUID=uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage, Modality="XA"))
    assert wait_for(node.jobs()[before].outcome) == ("analyzed", None)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1])
def test_a_bad_instance_fails_alone(node, pacs, tmp_path, syntax):
    truncated = save(xa(syntax=syntax), tmp_path / "truncated.dcm")
    truncated.write_bytes(truncated.read_bytes()[:-1000])
    good = xa(syntax=syntax)
    first, second, third = store(node.port, truncated, with_malformed_item(tmp_path / "malformed.dcm"), good)
    assert (first.Status, second.Status, third.Status) == (0xC000, 0xC000, 0)
    assert "truncated" in first.ErrorComment
    assert "malformed" in second.ErrorComment
    wait_for(lambda: len(pacs.answers(good)) == 3)


def test_a_run_sent_twice_makes_nothing_new(node, pacs):
    run, marker = xa(), xa()
    store(node.port, run)
    wait_for(lambda: len(pacs.answers(run)) == 3)
    assert [response.Status for response in store(node.port, run, marker)] == [0, 0]
    wait_for(lambda: len(pacs.answers(marker)) == 3)
    assert sum(each.StudyInstanceUID == run.StudyInstanceUID for each in pacs.received) == 3


def test_a_failed_run_is_taken_again(node, pacs):
    run = xa(BodyPartExamined="RAISE")
    store(node.port, run)
    assert wait_for(node.jobs()[-1].outcome)[0] == "failed"
    del run.BodyPartExamined
    store(node.port, run)
    wait_for(lambda: len(pacs.answers(run)) == 3)


def test_thirty_senders_at_once_and_500_mb(node, pacs, tmp_path):
    """benchmarks/receiving.py measures the memory that this takes."""
    large = save(xa(np.zeros((125, 2048, 2048), np.uint8)), tmp_path / "large.dcm")
    runs = [xa() for _ in range(29)]
    with ThreadPoolExecutor(30) as pool:
        assert [each[0].Status for each in pool.map(lambda run: store(node.port, run), [large, *runs])] == [0] * 30
    wait_for(lambda: all(len(pacs.answers(run)) == 3 for run in runs))
    (stored,) = [job.source for job in node.jobs() if job.source.stat().st_size > 500 * 2**20]
    assert wait_for(node.spool.run(stored.parent.name).outcome) == ("skipped", "nothing is dark")
    node.spool.discard(stored.parent)
    large.unlink()


def test_a_nearly_full_disk_leaves_the_run_with_its_sender(tiny, start_node):
    node = start_node(plugins="tiny", min_free_mb=10**12)
    assert [response.Status for response in store(node.port, xa(), xa(SOPClassUID=uid.XRayRadiationDoseSRStorage))] == [
        0xA700,
        0,
    ]
    body, kind = multipart(xa())
    assert node.http("POST", "/dicom-web/studies", body, Content_Type=kind).status == 503
    assert (node.http("GET", "/healthz").status, node.http("GET", "/readyz").status) == (200, 503)
    assert node.jobs() == []
    assert not any(node.spool.incoming.iterdir())


@pytest.mark.parametrize("pdu_bytes", [4096, 4097, 16384, 65538, 2**20])
def test_an_instance_arrives_whole_however_it_is_cut(node, pdu_bytes):
    runs = [xa(np.random.default_rng(seed).integers(0, 256, (3, 400, 333 + seed), np.uint8)) for seed in (1, 3)]
    association = associate(node.port, [(XA, uid.ExplicitVRLittleEndian)])
    association.acceptor.primitive.maximum_length_received = pdu_bytes
    assert association.dimse.maximum_pdu_size == pdu_bytes
    for run in runs:
        assert association.send_c_store(run).Status == 0
        assert dcmread(node.jobs()[-1].source).PixelData == run.PixelData
    association.release()


def test_port_probes_take_no_association(node):
    for _ in range(80):
        socket.create_connection(("127.0.0.1", node.port)).close()
    assert store(node.port, xa())[0].Status == 0


def test_an_instance_that_is_cut_off_leaves_nothing(node):
    association = associate(node.port, [(XA, uid.ExplicitVRLittleEndian)])

    def cut(event):
        if event.pdu.pdu_length > 2**19:
            wait_for(lambda: any(node.spool.incoming.glob("*.dcm")))
            association.dul.socket.socket.shutdown(socket.SHUT_RDWR)

    association.bind(evt.EVT_PDU_SENT, cut)
    association.dimse_timeout = 3  # no answer can come
    assert "Status" not in association.send_c_store(xa(small_frames(12, (512, 512))))
    wait_for(lambda: not any(node.spool.incoming.glob("*.dcm")))
