"""Where pynetdicom needs help. This is the only module that reaches into its private parts."""

import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pynetdicom import AE, _config, dimse_messages, evt
from pynetdicom.association import Association
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from angionode import about
from angionode.service.intake import Arrival

PDU_BYTES = 2**20
LONGEST_PDU = 2**28
HANDSHAKE_SECONDS = 10
IMPLEMENTATION_UID = "2.25.147689163431468349205563806871249340881"
IMPLEMENTATION_NAME = f"ANGIONODE_{about.VERSION}"

_config.LOG_HANDLER_LEVEL = "none"


def entity(ae_title: str) -> AE:
    made = AE(ae_title)
    made.implementation_class_uid, made.implementation_version_name = IMPLEMENTATION_UID, IMPLEMENTATION_NAME
    made.maximum_pdu_size = PDU_BYTES
    return made


def tune(event: evt.Event) -> None:
    """For EVT_CONN_OPEN."""
    association: Any = event.assoc
    transport = association.dul.socket
    connection: socket.socket = transport.socket
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Its time-outs are checked only between PDUs, so a peer that stalls inside one would hold a thread for ever.
    connection.settimeout(association.network_timeout)

    def receive(count: int) -> bytearray:
        """Its own reads 4 kB at a time, and believes any length."""
        data = bytearray()
        while len(data) < count <= LONGEST_PDU:
            if hasattr(socket, "TCP_QUICKACK"):  # or a peer that uses Nagle's algorithm waits 40 ms for each message
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (part := connection.recv(min(count - len(data), PDU_BYTES))):
                break
            data += part
        return data

    transport.recv = receive
    if association.is_requestor:
        # Its reactor polls for requests, and now and then takes a quick response from the thread that awaits it.
        # The one request that comes to us, N-EVENT-REPORT, does not pass through that queue.
        take = association.dimse.get_msg
        association.dimse.get_msg = lambda block=False: take(True) if block else (None, None)


class _Sink:
    """An arrival, in the shape of the temporary file that pynetdicom would stream into."""

    def __init__(self, arrival: Arrival) -> None:
        self.arrival, self.name, self.file = arrival, str(arrival.path), self
        self.write, self.close = arrival.write, arrival.close

    def flush(self) -> None:
        """An arrival has no buffer."""


@contextmanager
def streaming_into(begin: Callable[[], Arrival]) -> Iterator[None]:
    """With its own file, a full disk would end the association with no status."""
    _config.STORE_RECV_CHUNKED_DATASET = _config.UNRESTRICTED_STORAGE_SERVICE = True
    names = vars(dimse_messages)
    usual, names["NamedTemporaryFile"] = names["NamedTemporaryFile"], lambda **_: _Sink(begin())
    try:
        yield
    finally:
        names["NamedTemporaryFile"] = usual


def arrival_of(event: evt.Event) -> Arrival | None:
    sink: Any = event.request._dataset_file
    return sink and sink.arrival


def abandon(event: evt.Event) -> None:
    """For EVT_CONN_CLOSE: remove the instance that was cut off."""
    if (message := event.assoc.dimse.message) and message._data_set_file:
        message._data_set_file.close()


def make_server(
    node: AE,
    address: tuple[str, int],
    context: ssl.SSLContext | None,
    handlers: list[evt.EventHandlerType],
    on_bad_handshake: Callable[[str, OSError], None],
) -> ThreadedAssociationServer:
    """Its own shakes hands in the accepting thread, where one silent client would lock all others out."""

    class Handler(RequestHandler):
        def handle(self) -> None:
            try:
                self.request.settimeout(HANDSHAKE_SECONDS)
                if not self.request.recv(1, socket.MSG_PEEK):
                    raise EOFError  # a port probe, which would hold one of the associations for 30 s
                if context:
                    self.request = context.wrap_socket(self.request, server_side=True)
            except (OSError, EOFError) as error:
                if isinstance(error, ssl.SSLError):
                    on_bad_handshake(self.client_address[0], error)
                with suppress(OSError):
                    self.request.close()
            else:
                super().handle()

    class Server(ThreadedAssociationServer):
        daemon_threads = True
        request_queue_size = node.maximum_associations  # the usual five would stall a burst of senders

    server: Any = node.make_server(address, evt_handlers=handlers, server_class=Server, request_handler=Handler)
    node._servers.append(server)
    return server


def tls_wrapper(context: ssl.SSLContext, faults: list[ssl.SSLError]) -> ssl.SSLContext:
    """The context, made to keep the reason for a failed handshake, which pynetdicom only logs."""

    class Telling(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            try:
                super().do_handshake(block)
            except ssl.SSLError as error:
                faults.append(error.with_traceback(None))
                raise

    context.sslsocket_class = Telling
    return context


def peer_of(association: Association) -> tuple[str, str]:
    """The calling AE title and its address."""
    peer = association.requestor
    assert peer.primitive is not None
    return peer.primitive.calling_ae_title, peer.address.removeprefix("::ffff:")
