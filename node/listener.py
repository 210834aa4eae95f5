"""Accepts connections and sees them through TLS. Strangers can hold only a few descriptors, and briefly."""

import asyncio
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress

from peermf.node.service import Tasks
from peermf.node.tls_stream import Tls

MAX_HANDSHAKES = 32
BACKLOG = 1024
# In units of the node's patience: when a handshake is given up, and when it makes way for a waiting one.
LONGEST_HANDSHAKE = 2.0
SHORTEST_HANDSHAKE = 0.1
PAUSE_AFTER_ERROR = 0.1


class Listener:
    def __init__(
        self,
        bound: socket.socket,
        context: ssl.SSLContext,
        make_protocol: Callable[[], asyncio.Protocol],
        patience: Callable[[], float],
    ) -> None:
        self._socket = bound
        self._tls = Tls(context)
        self._make_protocol = make_protocol
        self._patience = patience
        self._handshakes: dict[asyncio.Task[None], float] = {}  # oldest first, with when each began
        self._tasks = Tasks()
        bound.setblocking(False)
        bound.listen(BACKLOG)
        self._tasks.spawn(self._accept())

    async def close(self) -> None:
        await self._tasks.close()
        self._socket.close()

    async def _accept(self) -> None:
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(self._socket)
            except OSError:  # out of descriptors, or the caller has gone already
                await asyncio.sleep(PAUSE_AFTER_ERROR)
                continue
            handshake = self._tasks.spawn(self._shake_hands(accepted))
            self._handshakes[handshake] = time.monotonic()
            handshake.add_done_callback(self._handshakes.pop)
            while len(self._handshakes) > MAX_HANDSHAKES:
                await self._make_room()

    async def _make_room(self) -> None:
        """Callers wait in the kernel's queue meanwhile, so a burst of members is served in turn."""
        oldest, began = next(iter(self._handshakes.items()))
        left = began + SHORTEST_HANDSHAKE * self._patience() - time.monotonic()
        done, _ = await asyncio.wait(
            self._handshakes, timeout=max(left, 0), return_when=asyncio.FIRST_COMPLETED
        )
        if not done:
            oldest.cancel()
            await asyncio.wait([oldest])

    async def _shake_hands(self, accepted: socket.socket) -> None:
        with suppress(OSError):
            async with asyncio.timeout(LONGEST_HANDSHAKE * self._patience()):
                await self._tls.accept(accepted, self._make_protocol())
