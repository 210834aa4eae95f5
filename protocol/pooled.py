"""Messages of the `pooled` rule. Requests and replies have the same form."""

from typing import Annotated, Literal

from pydantic import Field

from peermf.protocol import limits
from peermf.protocol.codec import Message
from peermf.protocol.quantise import Bits

FINGERPRINT_BYTES = 127
CENSUS_DRAWS = 256

Size = Annotated[float, Field(ge=0, le=1e15)]
Tag = Annotated[int, Field(ge=0, lt=2**63)]
Role = Literal["mix", "give", "take"]
MAX_WEIGHT = 16.0


class PoolPart(Message):
    values: bytes
    bits: Bits
    role: Role = "mix"
    """If one side gives and the other takes, the whole pool moves. Otherwise the two are averaged."""
    # Overlapping exchanges can take a weight below 0.
    weight: float = Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)
    spread: Size | None
    """How far the sender thinks the sums are from settled; None before it has compared two pools."""
    census: bytes = Field(min_length=2 * CENSUS_DRAWS, max_length=2 * CENSUS_DRAWS)
    draw: Tag
    """The least of the contributors' random draws. It will name the model that this pool leads to."""


class ModelPart(Message):
    factors: bytes
    trust: bytes
    curvature: bytes
    maturity: Size
    cycles: int = Field(ge=0, le=limits.MAX_CYCLE)
    variance: Size
    clip: float = Field(ge=1e-6, le=limits.MAX_MAGNITUDE)
    stiffness: float = Field(ge=0, le=limits.MAX_MAGNITUDE)
    overlap: float = Field(ge=0, le=1)
    user_weight: float = Field(ge=0.1, le=1)
    members: float = Field(ge=0, le=limits.MAX_MEMBERS)


class Standing(Message):
    """Which model the sender holds."""

    items: int = Field(ge=1, le=limits.MAX_ITEMS)
    cycle: int = Field(ge=0, le=limits.MAX_CYCLE)
    line: Tag
    members: float = Field(ge=0, le=limits.MAX_MEMBERS)
    fingerprint: bytes = Field(min_length=FINGERPRINT_BYTES, max_length=FINGERPRINT_BYTES)


class PooledMessage(Message):
    standing: Standing
    idle: bool = False
    """The sender has nothing to contribute, so it is no cover for others."""
    age: Size | None = None
    """Of the sender's pool, in exchanges; None if it has none."""
    rest: Size = 0.0
    """Seconds until the sender would begin a cycle."""
    pool: PoolPart | None = None
    waiting: bool = False
    """The sender has given its pool away, and needs the sums that it went into."""
    settled: PoolPart | None = None
    """For a waiting receiver: the pool on which the sender closed the receiver's cycle."""
    wants_model: bool = False
    model: ModelPart | None = None
    follow_up: bool = False
    """This is an exchange's second leg, which moves a model or settled sums."""
