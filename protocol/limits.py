"""Versions, and every limit on what a peer may send."""

PROTOCOL_VERSION = 2

MAX_RANK = 256
MAX_ITEMS = 1_000_000
MAX_MEMBERS = 10_000_000
MAX_CYCLE = 2**40

# No honest array comes near this, and sums of such numbers stay finite in float32.
MAX_MAGNITUDE = 1e6

# msgpack allocates a container as soon as it reads the length, so lengths are capped up front.
MAX_FIELDS = 32
MAX_LIST = 256
MAX_TEXT = 1024


def exchange_body_limit(items: int, rank: int) -> int:
    """The most bytes in one exchange message: two float32 arrays of the model's size, and a header."""
    return 8 * (items + rank) * (rank + 2) + 16_384
