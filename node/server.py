"""The listening end: routes from bytes to bytes, within bounds on connections, memory and time."""

import asyncio
import io
import logging
import socket
import ssl
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from aiohttp import web_server
from aiohttp.http import HttpProcessingError
from aiohttp.web_protocol import RequestHandler, RequestPayloadError
from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response

from peermf.node import wire
from peermf.node.listener import Listener
from peermf.node.tls import remote_peer
from peermf.node.traffic import Traffic
from peermf.node.wire import CONTENT_TYPE, STAMP_HEADER, check_size, read_body, transfer_seconds
from peermf.protocol.codec import encode
from peermf.protocol.errors import Reason, Refusal, UserError
from peermf.protocol.membership import Refused
from peermf.protocol.peer import Peer

# With 64 links out and 32 handshakes, this fits the smallest common limit of 256 descriptors.
MAX_CONNECTIONS = 128
MAX_CONNECTIONS_PER_PEER = 3
# Bodies being read or handled. More requests than one peer can open always fit, however large the model.
MAX_BYTES_IN_HAND = 32 << 20
REQUESTS_THAT_ALWAYS_FIT = 2 * MAX_CONNECTIONS_PER_PEER

_STATUS: dict[Reason, int] = {"malformed": 400, "revoked": 403, "too-soon": 429, "busy": 503}
_CONFLICT = 409

# aiohttp logs a traceback for each broken request, with which a peer could fill the log.
_http_logger = logging.getLogger("peermf.http")
_http_logger.addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
)


class Caller(NamedTuple):
    peer: Peer
    host: str


class Route(NamedTuple):
    handle: Callable[[Caller, bytes], Awaitable[bytes]]
    limit: int


class _Reply(Response):
    async def write_eof(self, data: bytes = b"") -> None:
        await super().write_eof(data)
        self.body = None  # aiohttp holds a connection's last response until its next request


def bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UserError(f"cannot listen on {host} port {port}: {cause}") from None


class Server(web_server.Server):
    def __init__(
        self,
        admit: Callable[[Caller, str, str], Route],
        stamp: Callable[[], str],
        traffic: Traffic,
        patience: Callable[[], float],
    ) -> None:
        """`admit` takes the caller, the route's name and the caller's stamp, and may refuse unread."""
        super().__init__(
            self._respond,
            access_log=None,
            logger=_http_logger,
            keepalive_timeout=wire.IDLE_SECONDS + 30,  # so that the dialling end closes first
            lingering_time=1.0,  # long enough for a refusal to arrive before the hang-up
            auto_decompress=False,
            max_headers=wire.MAX_HEADERS,
            max_line_size=wire.MAX_HEADER_BYTES,
            max_field_size=wire.MAX_HEADER_BYTES,
        )
        self._admit = admit
        self._stamp = stamp
        self._traffic = traffic
        self._patience = patience
        self._callers: dict[RequestHandler, Caller] = {}  # least recently active first
        self._in_hand: dict[RequestHandler, int] = {}
        self._listener: Listener | None = None

    def listen(self, bound: socket.socket, context: ssl.SSLContext) -> None:
        self._listener = Listener(bound, context, self, self._patience)

    async def close(self) -> None:
        if self._listener:
            await self._listener.close()
        self.pre_shutdown()
        transports = [handler.transport for handler in self._callers]
        await self.shutdown(1.0)
        for transport in filter(None, transports):
            transport.abort()

    def connection_made(self, handler: RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._traffic.count_handshake()
        caller = Caller(remote_peer(transport), transport.get_extra_info("peername")[0])
        same_peer = [other for other, known in self._callers.items() if known.peer == caller.peer]
        if len(same_peer) >= MAX_CONNECTIONS_PER_PEER:
            self._evict(same_peer)
        elif len(self._callers) >= MAX_CONNECTIONS:
            self._evict(list(self._callers))
        self._callers[handler] = caller

    def connection_lost(self, handler: RequestHandler, exc: BaseException | None = None) -> None:
        self._callers.pop(handler, None)
        super().connection_lost(handler, exc)

    def _evict(self, handlers: list[RequestHandler]) -> None:
        victim = min(handlers, key=self._in_hand.__contains__)  # the first idle one, else the first
        del self._callers[victim]
        if victim.transport:
            victim.transport.abort()

    async def _respond(self, request: BaseRequest) -> Response:
        try:
            status, body = 200, await self._serve(request)
        except Refusal as refusal:
            status = _STATUS.get(refusal.reason, _CONFLICT)
            body = encode(Refused(reason=refusal.reason, detail=refusal.detail[:250]))
        self._traffic.count(sent=len(body))
        headers = {STAMP_HEADER: self._stamp(), "Content-Type": CONTENT_TYPE, "Server": "peermf"}
        payload = body if len(body) <= wire.LARGEST_WRITE else io.BytesIO(body)
        return _Reply(status=status, body=payload, headers=headers)

    async def _serve(self, request: BaseRequest) -> bytes:
        handler = request.protocol
        if handler not in self._callers:
            raise Refusal("busy", "the connection was closed")
        caller = self._callers[handler] = self._callers.pop(handler)
        declared = request.content_length
        try:
            route = self._admit(caller, request.raw_path[1:], request.headers.get(STAMP_HEADER, ""))
            size = route.limit if declared is None else declared
            check_size(size, route.limit)
            crowded = len(self._in_hand) >= REQUESTS_THAT_ALWAYS_FIT
            if crowded and size + sum(self._in_hand.values()) > MAX_BYTES_IN_HAND:
                raise Refusal("busy", "too many requests are in hand")
        except Refusal:
            self._traffic.count(received=request.content.total_bytes)
            raise
        self._in_hand[handler] = size
        try:
            return await route.handle(caller, await self._read(request, size))
        finally:
            del self._in_hand[handler]

    async def _read(self, request: BaseRequest, limit: int) -> bytes:
        stream = request.content
        try:
            if stream.is_eof():  # it came whole, so no timer is needed
                return await read_body(stream, limit)
            async with asyncio.timeout(self._patience() + transfer_seconds(limit)):
                return await read_body(stream, limit)
        except (OSError, HttpProcessingError, RequestPayloadError):
            raise Refusal("expired", "the body did not arrive whole in time") from None
        finally:
            self._traffic.count(received=stream.total_bytes)
