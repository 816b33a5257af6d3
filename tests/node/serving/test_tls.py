import socket

import pytest
import urllib3
from pydicom import uid

from angionode.errors import SetupError
from angionode.jobs.delivery import echo
from angionode.net.states import AwayError
from angionode.settings import Settings
from angionode.store.routing import Router
from tests.support.certificates import context, tls_table
from tests.support.files import xa
from tests.support.network import associate, multipart, store, wait_for


def echoed(certificates, identity="node", **destination):
    tls = {"certificate": certificates / f"{identity}.pem", "key": certificates / f"{identity}.key"}
    settings = Settings(tls=tls, destinations={"d": {"ca": certificates / "ca.pem", **destination}})
    return echo(Router(settings).fixed()[0], settings)


def test_senders_need_a_certificate_on_both_ports(tiny, start_node, certificates):
    node = start_node(config=tls_table(certificates), plugins="tiny")

    def request(name, method, path, body=None, kind=""):
        with urllib3.PoolManager(ssl_context=context(certificates, name), retries=False) as pool:
            url = f"https://localhost:{node.http_port}{path}"
            return pool.request(method, url, body=body, headers={"Content-Type": kind}).status

    contexts = [(uid.XRayAngiographicImageStorage, uid.ExplicitVRLittleEndian)]
    for wrong in (None, context(certificates), context(certificates, "impostor")):
        assert not associate(node.port, contexts, tls=wrong).is_established
    assert request(None, "GET", "/readyz") == 200
    assert request(None, "POST", "/dicom-web/studies", *multipart(xa())) == 403
    with pytest.raises(urllib3.exceptions.HTTPError):
        request("impostor", "POST", "/dicom-web/studies", *multipart(xa()))
    assert node.jobs() == []
    wait_for(lambda: "CERTIFICATE_VERIFY_FAILED" in node.log)

    with socket.create_connection(("127.0.0.1", node.port)) as stalled:
        stalled.send(b"\x16")  # a handshake that goes no further holds nobody up
        assert store(node.port, xa(), tls=context(certificates, "pacs"))[0].Status == 0
        stalled.setblocking(False)
        with pytest.raises(BlockingIOError):
            stalled.recv(1)
    assert request("pacs", "POST", "/dicom-web/studies", *multipart(xa())) == 200
    assert len(node.jobs()) == 2

    with pytest.raises(AwayError, match="IP address mismatch"):
        echoed(certificates, url=f"https://127.0.0.1:{node.http_port}/dicom-web")
    assert echoed(certificates, url=f"https://127.0.0.1:{node.http_port}/dicom-web", server_name="localhost")


@pytest.mark.parametrize(
    ("shown", "identity", "name", "message"),
    [
        ("impostor", "node", "localhost", "TLS with the destination failed: .*certificate"),
        ("pacs", "node", "pacs.example", "Hostname mismatch"),
        ("pacs", "impostor", "localhost", "TLS"),
        (None, "node", "localhost", "TLS"),
    ],
)
def test_a_destination_is_verified(make_pacs, certificates, shown, identity, name, message):
    pacs = make_pacs().start(shown and context(certificates, shown, server=True))
    with pytest.raises(AwayError, match=message):
        echoed(certificates, identity, address=pacs.address, tls=True, server_name=name)


def test_a_verified_destination_answers(make_pacs, certificates):
    pacs = make_pacs().start(context(certificates, "pacs", server=True))
    found = echoed(certificates, address=pacs.address, tls=True, server_name="localhost")
    assert found == "answers, and takes seg, sr, key-image, study-sr, study-image"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"certificate": "node.pem", "key": "absent.key"}, "tls.key: .* No such file"),
        ({"certificate": "node.pem", "key": "pacs.key"}, "tls.certificate: .* key values mismatch"),
        ({"certificate": "node.pem", "key": "node.key", "client_ca": "ca.key"}, "tls.client_ca: "),
    ],
)
def test_a_bad_file_is_named(certificates, files, message):
    with pytest.raises(SetupError, match=message):
        Settings(tls={key: certificates / name for key, name in files.items()}).read_certificates()
