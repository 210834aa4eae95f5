"""What both ends of a connection do with HTTP: the stamp on each message, and bounded bodies."""

from typing import NamedTuple, Self

from aiohttp.streams import StreamReader

from peermf.node.description import Description, digest
from peermf.protocol import limits
from peermf.protocol.errors import Refusal

STAMP_HEADER = "Peermf"
CONTENT_TYPE = "application/msgpack"
SLOWEST_BYTES_PER_SECOND = 50_000
# A node's TLS buffers stay as large as its largest write, so big bodies go out in pieces.
LARGEST_WRITE = 1 << 18
MAX_HEADERS = 16
MAX_HEADER_BYTES = 1024
IDLE_SECONDS = 600.0


class Stamp(NamedTuple):
    """Says what the sender of a request or reply is running."""

    protocol: int
    settings: str
    version: int
    items: int

    @classmethod
    def of(cls, description: Description) -> Self:
        settings = digest(description.settings.model_dump_json().encode())[:8]
        return cls(limits.PROTOCOL_VERSION, settings, description.version, description.items)

    def __str__(self) -> str:
        return f"{self.protocol} {self.settings} {self.version} {self.items}"

    def admit(self, header: str) -> "Stamp":
        """The other side's stamp, unless the two cannot work together."""
        protocol, *rest = header[:80].split(" ")
        if protocol != str(self.protocol):
            raise Refusal(
                "version", f"protocol {self.protocol} cannot talk to {protocol!a}: upgrade the older peermf"
            )
        try:
            settings, version, items = rest
            theirs = Stamp(self.protocol, settings, int(version), int(items))
        except ValueError:
            raise Refusal("malformed", f"the {STAMP_HEADER} header is not four fields") from None
        if theirs.settings != self.settings:
            raise Refusal(
                "settings", "the two sides have different model settings: run the same peermf release"
            )
        return theirs


def transfer_seconds(size: int) -> float:
    return size / SLOWEST_BYTES_PER_SECOND


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal("malformed", f"the body is over its limit of {limit} bytes")


async def read_body(stream: StreamReader, limit: int) -> bytes:
    """Refuses as soon as the limit is passed, whatever length was declared."""
    chunks, size = [], 0
    while not stream.at_eof():
        chunks.append(await stream.readany())
        size += len(chunks[-1])
        check_size(size, limit)
    return b"".join(chunks)
