"""What a node needs of durable storage."""

from typing import Protocol


class Store(Protocol):
    """Both calls block and are safe from any thread. A failed `save` raises UserError or OSError."""

    def load(self, key: str) -> bytes | None: ...

    def save(self, key: str, value: bytes) -> None: ...
