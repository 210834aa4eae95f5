"""Counts a node's bytes, and holds them under its owner's daily cap."""

import time
from collections.abc import Callable

# What HTTP, TLS and TCP add. The cap counts it, since the owner's provider will.
MESSAGE_OVERHEAD = 400
HANDSHAKE_OVERHEAD = 4000


class Traffic:
    """`sent` and `received` count message bodies since the start; the cap runs by the UTC day."""

    def __init__(self, cap: int | None = None, clock: Callable[[], float] = time.time) -> None:
        self.cap = cap
        self.sent = 0
        self.received = 0
        self.handshakes = 0
        self._clock = clock
        self._day = 0
        self._used = 0

    @property
    def day(self) -> int:
        return int(self._clock() // 86400)

    @property
    def today(self) -> int:
        return self._used if self._day == self.day else 0

    def count(self, *, sent: int = 0, received: int = 0) -> None:
        self.sent += sent
        self.received += received
        self.charge(sent + received + MESSAGE_OVERHEAD)

    def count_handshake(self) -> None:
        self.handshakes += 1
        self.charge(HANDSHAKE_OVERHEAD)

    def charge(self, size: int) -> None:
        day = self.day
        self._used, self._day = size + (self._used if self._day == day else 0), day

    def allows(self, size: int) -> bool:
        return self.cap is None or self.today + size <= self.cap
