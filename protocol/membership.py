"""Messages by which nodes find each other and keep the swarm's description current."""

import re
from typing import Annotated

from pydantic import Field

from peermf.protocol.codec import Message
from peermf.protocol.errors import Reason

PEER_ID_LENGTH = 20
MAX_CONTACTS = 32
MAX_ADDRESS = 262
MAX_REVOKED = 10_000
MAX_GREETING_BYTES = 16_384
MAX_DESCRIPTION_BYTES = 1 << 18
MAX_CATALOGUE_BYTES = 1 << 28

PeerId = Annotated[str, Field(pattern=re.compile(rf"^[a-z2-7]{{{PEER_ID_LENGTH}}}\Z"))]
Address = Annotated[str, Field(max_length=MAX_ADDRESS)]
Contacts = Annotated[dict[PeerId, Address], Field(max_length=MAX_CONTACTS)]


class Greeting(Message):
    host: Address | None = None
    """None stands for the address that this connection came from."""
    port: int | None = Field(None, ge=1, le=65535)
    """None if the sender takes no calls."""
    contacts: Contacts = Field(default_factory=dict)
    call_back: bool = False
    """Asks the receiver to try the sender's address before it answers."""


class Welcome(Message):
    contacts: Contacts = Field(default_factory=dict)
    address: Address | None = None
    """Where the receiver of the greeting would call its sender."""
    reachable: bool | None = None
    """The outcome of the call back, if there was one."""
    again_in: float = Field(600.0, ge=0.1, le=1e6)
    """Seconds after which a bootstrap service wants to be greeted again."""


class Search(Message):
    id: PeerId


class SignedDescription(Message):
    body: bytes = Field(max_length=MAX_DESCRIPTION_BYTES - 128)
    signature: bytes = Field(min_length=64, max_length=64)


class Refused(Message):
    reason: Reason
    detail: str
