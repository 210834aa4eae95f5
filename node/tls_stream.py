"""Carries `ssl`'s records between a TCP connection and HTTP.

The event loop can do that itself, but keeps three buffers as large as a message for every connection: most
of a neighbour's memory, and out of the cache at each exchange. Here an idle connection has none.
"""

import asyncio
import socket
import ssl
from contextlib import suppress
from typing import Any, cast

RECORD_BYTES = 1 << 14
CLOSING_SECONDS = 1.0


class Tls:
    """A context, and the two buffers that its connections take turns with.

    Whoever fills one empties it before any other code runs.
    """

    def __init__(self, context: ssl.SSLContext) -> None:
        self.context = context
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    async def dial(self, connected: socket.socket, inner: asyncio.Protocol, name: str) -> None:
        """Raises OSError unless the other end's certificate has that name. Only then is `inner` connected."""
        stream = _Stream(self, inner, name)
        await asyncio.get_running_loop().create_connection(lambda: stream, sock=connected)
        await stream.handshake()

    async def accept(self, accepted: socket.socket, inner: asyncio.Protocol) -> None:
        """Raises OSError unless the caller has a certificate. Only then is `inner` connected."""
        stream = _Stream(self, inner, None)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: stream, accepted)
        await stream.handshake()


class _Stream(asyncio.Protocol, asyncio.Transport):
    """A protocol to the TCP connection, and a transport to `inner`."""

    _tcp: asyncio.Transport

    def __init__(self, tls: Tls, inner: asyncio.Protocol, name: str | None) -> None:
        self._incoming, self._outgoing = tls.incoming, tls.outgoing
        self._ssl = tls.context.wrap_bio(tls.incoming, tls.outgoing, name is None, name)
        self._inner = inner
        self._secure = False
        self._handshake_over = asyncio.Event()
        self._error: Exception | None = None
        self._closing: asyncio.TimerHandle | None = None

    async def handshake(self) -> None:
        try:
            await self._handshake_over.wait()
        except asyncio.CancelledError:
            self.abort()
            raise
        if not self._secure:
            raise self._error or ConnectionResetError()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._tcp = cast(asyncio.Transport, transport)
        self.data_received(b"")  # the dialling end speaks first

    def data_received(self, data: bytes) -> None:
        if self.is_closing():
            return
        was_secure = self._secure
        plain, ended = self._decrypt(data)
        if self._secure and not was_secure:
            self._handshake_over.set()
            self._inner.connection_made(self)
        if plain:
            self._inner.data_received(plain)
        if ended:
            self.eof_received()

    def eof_received(self) -> None:
        self.close()
        self._tcp.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._error = self._error or exc
        self._handshake_over.set()
        if self._closing:
            self._closing.cancel()
        if self._secure:
            self._inner.connection_lost(self._error)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self.is_closing():
            return
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._ssl.write(rest) :]
        finally:
            self._flush()

    def close(self) -> None:
        """Gives the other end a moment to read what is left and to hang up first."""
        if self.is_closing():
            return
        self._closing = asyncio.get_running_loop().call_later(CLOSING_SECONDS, self.abort)
        with suppress(ssl.SSLError):  # it would wait for an answer
            self._ssl.unwrap()
        self._flush()

    def abort(self) -> None:
        self._tcp.abort()

    def is_closing(self) -> bool:
        return self._closing is not None or self._tcp.is_closing()

    def pause_reading(self) -> None:
        self._tcp.pause_reading()

    def resume_reading(self) -> None:
        self._tcp.resume_reading()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._ssl if name == "ssl_object" else self._tcp.get_extra_info(name, default)

    def _decrypt(self, data: bytes) -> tuple[bytes, bool]:
        """What the other end said, and whether that is all."""
        records, ended = [], True
        try:
            self._incoming.write(data)
            if not self._secure:
                self._ssl.do_handshake()
                self._secure = True
            while record := self._ssl.read(RECORD_BYTES):
                records.append(record)
        except ssl.SSLWantReadError:
            ended = False
        except ssl.SSLError as error:
            self._error = error
        finally:
            self._incoming.read()  # what follows an error or a goodbye
            self._flush()
        return b"".join(records), ended

    def _flush(self) -> None:
        if (records := self._outgoing.read()) and not self._tcp.is_closing():
            self._tcp.write(records)
