"""The dialling end: one kept connection for each contact."""

import asyncio
import ssl
from collections.abc import Callable
from typing import NamedTuple

import aiohttp
from aiohttp.connector import Connection
from aiohttp.tracing import Trace
from yarl import URL

from peermf.node.identity import host_name
from peermf.node.neighbours import Contact
from peermf.node.tls import remote_peer
from peermf.node.traffic import Traffic
from peermf.node.wire import CONTENT_TYPE, STAMP_HEADER, outgoing, read_body, transfer_seconds
from peermf.protocol.membership import MAX_GREETING_BYTES
from peermf.protocol.peer import Peer

MAX_LINKS = 64
IDLE_SECONDS = 600.0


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


class _Link(aiohttp.TCPConnector):
    """Connects to one contact, and reads its certificate before anything is sent."""

    def __init__(self, context: ssl.SSLContext, traffic: Traffic, welcome: Callable[[Peer], bool]) -> None:
        super().__init__(ssl=context, keepalive_timeout=IDLE_SECONDS, limit=2)
        self.peer = Peer("", 0)
        self.host = ""
        self.users = 0
        self.connections_given = 0
        self._traffic = traffic
        self._welcome = welcome
        self._last_transport: object = None
        self.session = aiohttp.ClientSession(
            connector=self,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
        )

    async def connect(
        self,
        req: aiohttp.ClientRequest,
        traces: list[Trace],
        timeout: aiohttp.ClientTimeout,  # noqa: ASYNC109
    ) -> Connection:
        connection = await super().connect(req, traces, timeout)
        transport = connection.transport
        if transport is not None and transport is not self._last_transport:
            self._last_transport = transport
            self._traffic.count_handshake()
            self.peer, self.host = remote_peer(transport), transport.get_extra_info("peername")[0]
        if transport is None or not self._welcome(self.peer):
            connection.close()
            raise Silence("the node there hung up or has been revoked", delivered=False)
        self.connections_given += 1
        return connection


class Client:
    def __init__(self, context: ssl.SSLContext, traffic: Traffic, welcome: Callable[[Peer], bool]) -> None:
        self._context = context
        self._traffic = traffic
        self._welcome = welcome
        self._links: dict[Contact, _Link] = {}

    async def post(
        self, contact: Contact, route: str, stamp: str, body: bytes, limit: int, patience: float
    ) -> Response:
        """One attempt. Raises `Silence`, or `Refusal` if the reply is longer than `limit`."""
        link = self._links.pop(contact, None) or _Link(self._context, self._traffic, self._welcome)
        self._links[contact] = link  # least recently used first
        link.users += 1
        given = link.connections_given
        try:
            async with asyncio.timeout(patience + transfer_seconds(len(body))) as deadline:
                async with link.session.post(
                    URL(f"https://{contact.address}/{route}"),
                    data=outgoing(body),
                    headers={STAMP_HEADER: stamp, "Content-Type": CONTENT_TYPE},
                    server_hostname=host_name(contact.id),
                    allow_redirects=False,
                ) as response:
                    accepted = response.status == 200
                    limit = limit if accepted else MAX_GREETING_BYTES
                    if not response.content.is_eof():
                        allowed = patience + transfer_seconds(min(response.content_length or limit, limit))
                        deadline.reschedule(asyncio.get_running_loop().time() + allowed)
                    reply = await read_body(response.content, limit)
            self._traffic.count(received=len(reply))
            return Response(link.peer, link.host, accepted, response.headers.get(STAMP_HEADER, ""), reply)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise Silence(_cause(error), delivered=link.connections_given > given) from None
        finally:
            link.users -= 1
            if link.connections_given > given:
                self._traffic.count(sent=len(body))
            if len(self._links) > MAX_LINKS:
                await self.hang_up(set(list(self._links)[:-MAX_LINKS]).__contains__)

    async def hang_up(self, unwanted: Callable[[Contact], bool]) -> None:
        """Closes the links to unwanted contacts, except those in use."""
        idle = [contact for contact, link in self._links.items() if not link.users and unwanted(contact)]
        for link in [self._links.pop(contact) for contact in idle]:
            await link.session.close()

    async def close(self) -> None:
        while self._links:
            await self._links.popitem()[1].session.close()


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is from another swarm, or another member's"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its name does not resolve"
    if isinstance(error, aiohttp.ClientSSLError):
        return "it does not speak this swarm's TLS"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "nothing accepts connections there"
    return "it did not answer in time" if isinstance(error, TimeoutError) else "the connection broke"
