"""Who is at the other end of a connection."""

from typing import NamedTuple


class Peer(NamedTuple):
    """Both fields come from a certificate that the creator signed, never from a message."""

    id: str
    number: int
    """This was the swarm's number-th member (from 1), so at least that many were invited."""
