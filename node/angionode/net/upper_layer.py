"""Where pynetdicom needs help. This is the only module that reaches into its private parts."""

import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from pynetdicom import AE, _config, dimse_messages, evt
from pynetdicom.association import Association
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from angionode import about
from angionode.net.connections import FIRST_REQUEST_SECONDS, MOST_WAITING, WaitingConnections
from angionode.store.arrival import Arrival

PDU_BYTES = 2**20
LONGEST_PDU, FRAGMENTS_AT_ONCE = 2**28, 32
P_DATA, PDV_HEADER, MIDDLE_OF_DATA_SET = 0x04, 6, 0x00
QUICKACK = getattr(socket, "TCP_QUICKACK", 0)  # only Linux has it
SHARE_OF_ONE_ADDRESS = 0.75
IMPLEMENTATION_UID = "2.25.147689163431468349205563806871249340881"
IMPLEMENTATION_NAME = f"ANGIONODE_{about.VERSION}"

_config.LOG_HANDLER_LEVEL = "none"


def entity(ae_title: str) -> AE:
    made = AE(ae_title)
    made.implementation_class_uid, made.implementation_version_name = IMPLEMENTATION_UID, IMPLEMENTATION_NAME
    made.maximum_pdu_size = PDU_BYTES
    return made


class _Reader:
    """pynetdicom's own reads 4 kB at a time, believes any length, and copies each PDU seven times.

    It asks for a PDU's header and then for the rest. The middle of an instance, which is plain pixels, is written
    straight to its file instead; the fragments that begin and end a message still go through the library.
    """

    def __init__(self, association: Any, connection: socket.socket) -> None:
        self._dul, self._dimse, self._connection = association.dul, association.dimse, connection
        self._read_ahead = b""
        self._at_header = False

    def recv(self, count: int) -> bytes:
        if count > LONGEST_PDU:
            return b""
        self._at_header = not self._at_header
        if not self._at_header:
            start, self._read_ahead = self._read_ahead, b""
            return start + self._take(count - len(start))
        header = self._take(count)
        # Now and then the library must have its turn, to see to its timers and to an abort.
        for _ in range(FRAGMENTS_AT_ONCE):
            sink = self._dimse.message and self._dimse.message._data_set_file
            length = int.from_bytes(header[2:]) if len(header) == count and header[0] == P_DATA else 0
            if not (sink and PDV_HEADER < length <= LONGEST_PDU and self._dul.event_queue.empty()):
                break
            item = self._take(PDV_HEADER)
            if item != (length - 4).to_bytes(4) + bytes([self._dimse.message.context_id, MIDDLE_OF_DATA_SET]):
                self._read_ahead = item
                break
            sink.write(self._take(length - PDV_HEADER))
            header = self._take(count)
        return header

    def _take(self, count: int) -> bytes:
        """Fewer only if the connection has ended."""
        parts, left = [], count
        while left and (part := self._connection.recv(min(left, PDU_BYTES))):
            parts.append(part)
            left -= len(part)
            # A peer that uses Nagle's algorithm holds its next bytes back for 40 ms, unless these are acknowledged.
            if QUICKACK and (left or PDV_HEADER < count < 4096):
                self._connection.setsockopt(socket.IPPROTO_TCP, QUICKACK, 1)
        return b"".join(parts)


def tune(event: evt.Event) -> None:
    """For EVT_CONN_OPEN."""
    association: Any = event.assoc
    transport = association.dul.socket
    connection: socket.socket = transport.socket
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Its time-outs are checked only between PDUs, so a peer that stalls inside one would hold a thread for ever.
    connection.settimeout(association.network_timeout)
    transport.recv = _Reader(association, connection).recv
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


def _plain_address(address: str) -> str:
    return address.removeprefix("::ffff:")


def _reject_if_full(association: Association, most: int) -> None:
    """One address may hold only a share of the associations, so that the others always get in."""
    asked = [each for each in association.ae.active_associations if each.is_acceptor and each.requestor.primitive]
    asked = [each for each in asked if not each.is_rejected]  # those are still closing, and hold no place
    own = sum(each.requestor.address == association.requestor.address for each in asked)
    if not association.is_rejected and (len(asked) > most or own > most * SHARE_OF_ONE_ADDRESS):
        association.is_rejected = True  # before the peer can learn of it, and ask again
        association.acse.send_reject(0x02, 0x03, 0x02)  # transient: local limit exceeded
        evt.trigger(association, evt.EVT_REJECTED, {})
        association.kill()


def _end_if_nothing_was_asked(event: evt.Event) -> None:
    """For EVT_CONN_CLOSE: the association's thread would go on waiting for a request for 30 s."""
    association: Any = event.assoc
    if association.requestor.primitive is None:
        association.dul.to_user_queue.put(None)


def make_server(
    node: AE,
    address: tuple[str, int],
    context: ssl.SSLContext | None,
    handlers: list[evt.EventHandlerType],
    admits: Callable[[str], bool],
    turned_away: Callable[..., None],
) -> ThreadedAssociationServer:
    """A server on which only a peer that has asked for an association holds one.

    pynetdicom's own counts every connection, and shakes hands in the accepting thread, so that silent clients would
    lock all others out.

    Args:
        node: The entity, whose `maximum_associations` the server takes over.
        address: The host and port to listen on.
        context: For TLS; None for plain TCP.
        handlers: pynetdicom's event handlers.
        admits: Whether an IP address may connect at all.
        turned_away: Called with a log message and its arguments for each connection that is closed.
    """
    waiting = WaitingConnections(partial(turned_away, "closed a connection from %s that asked for no association"))
    most, node.maximum_associations = node.maximum_associations, sys.maxsize

    def on_request(event: evt.Event) -> None:
        waiting.remove((event.assoc.requestor.address, event.assoc.requestor.port))
        _reject_if_full(event.assoc, most)

    class Handler(RequestHandler):
        def handle(self) -> None:
            try:
                self.request.settimeout(FIRST_REQUEST_SECONDS)
                if not self.request.recv(1, socket.MSG_PEEK):
                    raise EOFError  # a port probe
                if context:
                    self.request = context.wrap_socket(self.request, server_side=True, do_handshake_on_connect=False)
                    waiting.add(self.client_address, self.request)
                    self.request.do_handshake()
            except (OSError, EOFError) as error:
                if isinstance(error, ssl.SSLError):
                    turned_away("TLS with %s failed: %s", self.client_address[0], getattr(error, "reason", ""))
                with suppress(OSError):
                    self.request.close()
            else:
                super().handle()

    class Server(ThreadedAssociationServer):
        daemon_threads = True
        request_queue_size = MOST_WAITING  # the usual five would stall a burst of senders

        def verify_request(self, request: Any, client_address: Any) -> bool:
            if not admits(peer := _plain_address(client_address[0])):
                turned_away("rejected a connection from %s: the address is not in `allow`", peer)
                return False
            waiting.add(client_address, request)
            return True

        def service_actions(self) -> None:
            super().service_actions()
            waiting.close_overdue()

    handlers = [*handlers, (evt.EVT_REQUESTED, on_request), (evt.EVT_CONN_CLOSE, _end_if_nothing_was_asked)]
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
    return peer.primitive.calling_ae_title, _plain_address(peer.address)
