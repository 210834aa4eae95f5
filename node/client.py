"""The dialling end: kept connections for each contact."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from typing import NamedTuple

from aiohttp.client_exceptions import ClientError
from aiohttp.http import HttpProcessingError
from aiohttp.streams import EofStream

from peermf.node.connection import Connection
from peermf.node.neighbours import Contact
from peermf.node.tls_stream import Tls
from peermf.node.traffic import Traffic
from peermf.node.wire import STAMP_HEADER, read_body, transfer_seconds
from peermf.protocol.membership import MAX_GREETING_BYTES
from peermf.protocol.peer import Peer

MAX_LINKS = 64
CONNECTIONS_PER_LINK = 2


class Silence(Exception):
    """No answer came. If `delivered`, the request may have been acted on all the same."""

    def __init__(self, cause: str, delivered: bool) -> None:
        super().__init__(cause)
        self.delivered = delivered


class Response(NamedTuple):
    peer: Peer
    host: str
    accepted: bool
    stamp: str
    body: bytes


class _Link:
    """The connections to one contact."""

    def __init__(self) -> None:
        self.users = 0
        self.places = asyncio.Semaphore(CONNECTIONS_PER_LINK)
        self._idle: list[Connection] = []
        self._closed = False

    def take(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.reusable:
                return connection
            connection.abort()
        return None

    def give_back(self, connection: Connection) -> None:
        if connection.reusable and not self._closed:
            self._idle.append(connection)
        else:
            connection.abort()

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().abort()


class Client:
    def __init__(self, context: ssl.SSLContext, traffic: Traffic, welcome: Callable[[Peer], bool]) -> None:
        self._tls = Tls(context)
        self._traffic = traffic
        self._welcome = welcome
        self._links: dict[Contact, _Link] = {}

    def __len__(self) -> int:
        return len(self._links)

    async def post(
        self, contact: Contact, route: str, stamp: str, body: bytes, limit: int, patience: float
    ) -> Response:
        """One attempt. Raises `Silence`, or `Refusal` if the reply is longer than `limit`."""
        link = self._links.pop(contact, None) or _Link()
        self._links[contact] = link  # least recently used first
        link.users += 1
        connection = None
        try:
            async with asyncio.timeout(patience + transfer_seconds(len(body))) as deadline, link.places:
                connection = await self._connect(contact, link)
                self._traffic.count(sent=len(body))
                head, stream = await connection.post(route, stamp, body)
                accepted = head.code == 200
                limit = limit if accepted else MAX_GREETING_BYTES
                if not stream.is_eof():
                    size = min(int(head.headers.get("Content-Length", limit)), limit)
                    deadline.reschedule(asyncio.get_running_loop().time() + patience + transfer_seconds(size))
                reply = await read_body(stream, limit)
            self._traffic.count(received=len(reply))
            return Response(
                connection.peer, connection.host, accepted, head.headers.get(STAMP_HEADER, ""), reply
            )
        except (ClientError, EofStream, HttpProcessingError, OSError) as error:
            delivered = connection is not None
            raise Silence(_cause(error, delivered), delivered) from None
        finally:
            link.users -= 1
            if connection is not None:
                link.give_back(connection)
            if len(self._links) > MAX_LINKS:
                self.hang_up(set(list(self._links)[:-MAX_LINKS]).__contains__)

    def hang_up(self, unwanted: Callable[[Contact], bool]) -> None:
        """Closes the links to unwanted contacts, except those in use."""
        for contact in [
            contact for contact, link in self._links.items() if not link.users and unwanted(contact)
        ]:
            self._links.pop(contact).close()

    def close(self) -> None:
        while self._links:
            self._links.popitem()[1].close()

    async def _connect(self, contact: Contact, link: _Link) -> Connection:
        """The certificate is read before anything is sent."""
        connection = link.take()
        if connection is None:
            connection = await Connection.open(contact, self._tls)
            self._traffic.count_handshake()
        if not self._welcome(connection.peer):
            connection.abort()
            raise Silence("the node there has been revoked", delivered=False)
        return connection


def _cause(error: Exception, connected: bool) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if connected:
        return "the connection broke"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate is from another swarm, or another member's"
    if isinstance(error, socket.gaierror):
        return "its name does not resolve"
    if isinstance(error, ssl.SSLError):
        return "it does not speak this swarm's TLS"
    return "nothing accepts connections there"
