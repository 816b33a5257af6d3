"""Silent, greedy and weakly encrypted peers, on both ports."""

import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, suppress

import psutil
import pytest
from pydicom import uid
from pynetdicom import AE

from angionode.net import connections
from angionode.net.upper_layer import make_server
from angionode.settings import Settings
from benchmarks.memory import peak_mb
from tests.support.certificates import context, tls_table
from tests.support.files import save, xa
from tests.support.network import ANGIONODE, associate, store, wait_for

CONTEXTS = [(uid.XRayAngiographicImageStorage, uid.ExplicitVRLittleEndian)]


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(port, first=b"", source="127.0.0.1"):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), 30, (source, 0)))
            with suppress(ConnectionError):
                connection.sendall(first)
            return connection

        yield connect


def is_closed(connection):
    with suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def test_silent_connections_keep_no_sender_out(tiny, start_node, connect):
    node = start_node("--allow=*@127.0.0.1", plugins="tiny")
    strangers = [connect(node.port, b"\x01", "127.0.0.2") for _ in range(64)]
    assert all(map(is_closed, strangers))
    assert "rejected a connection from 127.0.0.2" in node.log
    stalled = [connect(node.port, b"\x01") for _ in range(150)]
    # No more than this: pynetdicom's sender fails in a process whose descriptors have passed 1,023.
    silent = [connect(node.http_port, b"GET /" * (number % 2)) for number in range(300)]
    assert store(node.port, xa())[0].Status == 0
    assert node.http("GET", "/readyz").status == 200
    assert psutil.Process(node.process.pid).num_fds() < 2 * connections.MOST_WAITING + 150
    assert all(map(is_closed, stalled + silent)), "by the time limit, at the latest"
    wait_for(lambda: psutil.Process(node.process.pid).num_threads() < 64)


def test_one_address_cannot_take_every_association():
    """With room for four, and not the node's 64: each open association keeps four threads polling."""
    entity = AE("ANGIONODE")
    entity.maximum_associations = 4
    entity.add_supported_context(*CONTEXTS[0])
    server = make_server(entity, ("127.0.0.1", 0), None, [], lambda address: True, print)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    port = server.server_address[1]
    try:
        held = [associate(port, CONTEXTS) for _ in range(4)]
        held += [
            held[0].ae.associate("127.0.0.1", port, ae_title="ANGIONODE", bind_address=(source, 0))
            for source in ("127.0.0.2", "127.0.0.3")
        ]
        assert [each.is_established for each in held] == [True, True, True, False, True, False]
        rejection = held[3].acceptor.primitive
        assert (rejection.result_str, rejection.reason_str) == ("Rejected Transient", "Local limit exceeded")
    finally:
        entity.shutdown()


def test_a_header_of_empty_items_is_refused_in_little_memory(tiny, start_node, tmp_path):
    node, path = start_node(plugins="tiny"), tmp_path / "crowded.dcm"
    items = b"\xfe\xff\x00\xe0" + bytes(4)
    items *= 6 * 2**20 // len(items)
    sequence, pixel_data = b"\x40\x00\x30\xa7SQ\0\0" + len(items).to_bytes(4, "little") + items, b"\xe0\x7f\x10\x00"
    path.write_bytes(save(xa(), path).read_bytes().replace(pixel_data, sequence + pixel_data, 1))
    before = peak_mb(node.process.pid, children=False)
    refused, stored = store(node.port, path, xa())
    assert (refused.Status, stored.Status) == (0xC000, 0)
    assert "sequence items is past the limit" in refused.ErrorComment
    assert peak_mb(node.process.pid, children=False) - before < 100


def test_only_the_ciphers_of_bcp_195(tiny, start_node, certificates, connect):
    node = start_node(config=tls_table(certificates), plugins="tiny")

    def shake_hands(port, ciphers):
        client = context(certificates, "pacs")
        client.maximum_version = ssl.TLSVersion.TLSv1_2
        client.set_ciphers(ciphers)
        with client.wrap_socket(connect(port), server_hostname="localhost") as secured:
            return secured.cipher()[0]

    for port in (node.port, node.http_port):
        assert "GCM" in shake_hands(port, "ECDHE+AESGCM")
        with pytest.raises((ssl.SSLError, ConnectionError)):
            shake_hands(port, "AES128-SHA:AES256-GCM-SHA384:ECDHE+AES+SHA1:ECDHE+AES+SHA256:!AESGCM:@SECLEVEL=0")
    for cipher in Settings().tls.client_context("pacs", None).get_ciphers():
        assert (cipher["aead"], cipher["kea"] in ("kx-ecdhe", "kx-any")) == (True, True)


def test_the_health_check_needs_only_the_data_folder(tiny, start_node, monkeypatch):
    """As in the image, where it has the node's variables but not the file that completes them."""
    node = start_node(plugins="tiny")
    monkeypatch.setenv("ANGIONODE_DATA_DIR", str(node.spool.root))
    monkeypatch.setenv("ANGIONODE_HOST", "0.0.0.0")
    monkeypatch.setenv("ANGIONODE_DESTINATIONS__PACS__PASSWORD", "a long enough password")
    wait_for(lambda: subprocess.run([*ANGIONODE, "health"], capture_output=True).returncode == 0)
