"""A swarm's public description, signed by its creator and versioned so that it can spread by gossip."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Self

from cryptography.exceptions import InvalidSignature
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from peermf.node.address import with_port
from peermf.node.identity import Root, certified_key, key_id
from peermf.protocol import limits
from peermf.protocol.errors import Refusal
from peermf.protocol.membership import MAX_CATALOGUE_BYTES, MAX_REVOKED, PeerId, SignedDescription
from peermf.protocol.settings import ModelSettings

BOOTSTRAP_PORT = 7440
DEFAULT_INTERVAL = 1.0
DEFAULT_REST = 6 * 3600.0
MAX_MODEL_NUMBERS = 1 << 26

# The root key also signs certificates; the prefix keeps the two kinds of signature apart.
_SIGNED_AS = b"peermf swarm description\n"

EntryAddress = Annotated[str, AfterValidator(lambda text: with_port(text, BOOTSTRAP_PORT))]


def digest(blob: bytes) -> str:
    return hashlib.sha256(blob).hexdigest()


def _without_controls(name: str) -> str:
    if name.isprintable():  # nearly always, which spares a daemon the tables of this pattern
        return name
    return TypeAdapter[str](Annotated[str, Field(pattern=r"^\P{C}+$")]).validate_python(name)


class Description(BaseModel):
    """Large parts stand here by their digests, so that a revocation travels without them."""

    # The JSON parser's cache of strings is a quarter of a megabyte, and a daemon parses little else.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, cache_strings=False)

    name: Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_without_controls)]
    version: int = Field(1, ge=1)
    settings: ModelSettings
    items: int = Field(ge=1, le=limits.MAX_ITEMS)
    catalogue_digest: str
    catalogue_bytes: int = Field(ge=0, le=MAX_CATALOGUE_BYTES)
    start_digest: str | None = None
    bootstrap: tuple[EntryAddress, ...] = Field((), max_length=16)
    revoked: frozenset[PeerId] = Field(frozenset(), max_length=MAX_REVOKED)
    interval: float = Field(DEFAULT_INTERVAL, ge=0.001, le=3600)
    """Seconds from an agent's last exchange to its next call."""
    rest: float = Field(DEFAULT_REST, ge=0, le=365 * 86400)
    """The longest pause between cycles, in seconds."""

    @model_validator(mode="after")
    def _model_fits(self) -> Self:
        if self.items * self.settings.rank > MAX_MODEL_NUMBERS:
            raise ValueError(f"items times rank may be at most {MAX_MODEL_NUMBERS:,}")
        return self


def verified(signed: SignedDescription, root: bytes) -> Description:
    try:
        certified_key(root).verify(signed.signature, _SIGNED_AS + signed.body)
        return Description.model_validate_json(signed.body)
    except InvalidSignature:
        raise Refusal("malformed", "the description was not signed by this swarm's creator") from None
    except ValidationError:
        raise Refusal("version", "the description needs another version of peermf") from None


@dataclass(frozen=True)
class Swarm:
    """A verified description with everything that it refers to."""

    root: bytes = field(repr=False)
    signed: SignedDescription = field(repr=False)
    description: Description
    catalogue: bytes = field(repr=False)
    start: bytes | None = field(repr=False)

    @classmethod
    def sign(cls, root: Root, description: Description, catalogue: bytes, start: bytes | None) -> Self:
        body = description.model_dump_json().encode()
        signed = SignedDescription(body=body, signature=root.key.sign(_SIGNED_AS + body))
        return cls.verify(root.certificate, signed, catalogue, start)

    @classmethod
    def verify(cls, root: bytes, signed: SignedDescription, catalogue: bytes, start: bytes | None) -> Self:
        description = verified(signed, root)
        if digest(catalogue) != description.catalogue_digest:
            raise Refusal("malformed", "the catalogue is not the one that the creator signed")
        if (None if start is None else digest(start)) != description.start_digest:
            raise Refusal("malformed", "the starting model is not the one that the creator signed")
        return cls(root, signed, description, catalogue, start)

    @cached_property
    def id(self) -> str:
        return key_id(certified_key(self.root))
