"""One kept TLS connection to a node, which carries one request at a time.

It drives aiohttp's response parser and writer directly. A `ClientSession` would build a URL, cookies,
redirects and a pool key for each request, which costs more than encrypting and sending the body.
"""

import asyncio
import socket
import time
from contextlib import suppress
from typing import Self

from aiohappyeyeballs import start_connection
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import RawResponseMessage, StreamWriter
from aiohttp.streams import StreamReader

from peermf.node.address import split_address
from peermf.node.identity import host_name
from peermf.node.neighbours import Contact
from peermf.node.tls import remote_peer
from peermf.node.tls_stream import Tls
from peermf.node.wire import (
    CONTENT_TYPE,
    IDLE_SECONDS,
    LARGEST_WRITE,
    MAX_HEADER_BYTES,
    MAX_HEADERS,
    STAMP_HEADER,
)
from peermf.protocol.peer import Peer

NEXT_ADDRESS_SECONDS = 0.25


class Connection(ResponseHandler):
    peer: Peer
    host: str

    def __init__(self, address: str) -> None:
        super().__init__(asyncio.get_running_loop())
        self._address = address
        self._replies_due = 0
        self._used_at = time.monotonic()
        self.set_response_params(
            auto_decompress=False,
            max_headers=MAX_HEADERS,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )

    @classmethod
    async def open(cls, contact: Contact, tls: Tls) -> Self:
        """Raises OSError unless the node there proves to be `contact`."""
        loop = asyncio.get_running_loop()
        places = await loop.getaddrinfo(*split_address(contact.address), type=socket.SOCK_STREAM)
        connected = await start_connection(places, happy_eyeballs_delay=NEXT_ADDRESS_SECONDS)
        connection = cls(contact.address)
        await tls.dial(connected, connection, host_name(contact.id))
        transport = connection.transport
        if transport is None or transport.is_closing():
            raise ConnectionResetError
        connection.peer, connection.host = remote_peer(transport), transport.get_extra_info("peername")[0]
        return connection

    @property
    def reusable(self) -> bool:
        return (
            not (self._replies_due or self.should_close)
            and self.is_connected()
            and time.monotonic() - self._used_at < IDLE_SECONDS
        )

    async def post(self, route: str, stamp: str, body: bytes) -> tuple[RawResponseMessage, StreamReader]:
        """Returns once the reply's headers have come."""
        self._replies_due, self._used_at = 1, time.monotonic()
        head = (
            f"POST /{route} HTTP/1.1\r\nHost: {self._address}\r\n{STAMP_HEADER}: {stamp}\r\n"
            f"Content-Type: {CONTENT_TYPE}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer = StreamWriter(self, self._loop)
        # A refusal may come, and the connection close, before a long body is out. `read` then tells which.
        with suppress(ConnectionError):
            await writer.write(head.encode() + body[:LARGEST_WRITE])
            for start in range(LARGEST_WRITE, len(body), LARGEST_WRITE):
                if len(self):
                    self.force_close()
                    break
                await writer.write(body[start : start + LARGEST_WRITE])
        reply = await self.read()
        self._replies_due = 0
        return reply

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if len(self) > self._replies_due:  # replies that nobody asked for would pile up
            self.abort()
