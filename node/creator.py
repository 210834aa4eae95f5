"""What only a swarm's creator can do: admit, revoke and publish."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from peermf.node.description import DEFAULT_INTERVAL, DEFAULT_REST, Description, Swarm, digest
from peermf.node.files import pack, unpacked, write_private
from peermf.node.identity import SERVICE, Identity, Root, key_id
from peermf.node.invitation import Invitation, swarm_fields, swarm_from
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings


class Admitted(NamedTuple):
    id: str
    number: int
    name: str


@dataclass
class Creator:
    root: Root
    swarm: Swarm
    admitted: list[Admitted] = field(default_factory=list)
    members: int = 0

    @classmethod
    def new(
        cls,
        name: str,
        *,
        catalogue: bytes,
        items: int,
        settings: ModelSettings,
        bootstrap: Sequence[str] = (),
        interval: float = DEFAULT_INTERVAL,
        rest: float = DEFAULT_REST,
        start: bytes | None = None,
    ) -> Self:
        description = Description(
            name=name,
            settings=settings,
            items=items,
            catalogue_digest=digest(catalogue),
            catalogue_bytes=len(catalogue),
            start_digest=None if start is None else digest(start),
            bootstrap=tuple(bootstrap),
            interval=interval,
            rest=rest,
        )
        root = Root.generate()
        return cls(root, Swarm.sign(root, description, catalogue, start))

    def begin_from(self, start: bytes) -> None:
        """Give a swarm that has admitted nobody yet a model trained on public data."""
        assert not self.admitted, "members cannot change their start"
        description = self.swarm.description.model_copy(update={"start_digest": digest(start)})
        self.swarm = Swarm.sign(self.root, description, self.swarm.catalogue, start)

    def invite(self, name: str = "", public_key: Ed25519PublicKey | None = None) -> Invitation:
        """Without `public_key`, a new key goes into the invitation and no copy is kept."""
        invitation = self._admit(name, self.members + 1, public_key)
        self.members += 1
        return invitation

    def invite_service(self, name: str = "") -> Invitation:
        return self._admit(name, SERVICE, None)

    def messenger(self) -> Invitation:
        """An identity for one announcement. Its key is never stored, so it needs no record."""
        key = Ed25519PrivateKey.generate()
        return Invitation(
            self.swarm, Identity(self.root.certify(key.public_key(), SERVICE), key.private_bytes_raw())
        )

    def find(self, who: str) -> Admitted:
        """By name, else by peer id or member number."""
        found = [entry for entry in self.admitted if entry.name == who] or [
            entry for entry in self.admitted if who == entry.id or (entry.number and who == str(entry.number))
        ]
        if not found:
            raise UserError(f"nobody in this swarm has the name, id or number {who!r}: see `peermf members`")
        return found[-1]

    def revoke(self, peer_id: str) -> None:
        self.amend(revoked=self.swarm.description.revoked | {peer_id})

    def publish(self, catalogue: bytes, items: int) -> None:
        """The first items of `catalogue` must be the present ones, in their order."""
        if items < self.swarm.description.items:
            raise UserError("a catalogue can only grow")
        self.amend(catalogue, items=items, catalogue_digest=digest(catalogue), catalogue_bytes=len(catalogue))

    def amend(self, catalogue: bytes | None = None, **changes: object) -> None:
        old = self.swarm.description
        new = Description.model_validate({**dict(old), **changes, "version": old.version + 1})
        if new.model_copy(update={"version": old.version}) != old:
            self.swarm = Swarm.sign(self.root, new, catalogue or self.swarm.catalogue, self.swarm.start)

    def _admit(self, name: str, number: int, public: Ed25519PublicKey | None) -> Invitation:
        if not name.isprintable() or len(name) > 100:
            raise UserError("a name must be printable and at most 100 characters long")
        revoked = self.swarm.description.revoked
        if name and any(entry.name == name and entry.id not in revoked for entry in self.admitted):
            raise UserError(f"{name!r} has been invited already: revoke that invitation or use another name")
        secret = None
        if public is None:
            key = Ed25519PrivateKey.generate()
            public, secret = key.public_key(), key.private_bytes_raw()
        elif key_id(public) in {entry.id for entry in self.admitted}:
            raise UserError("that key has been invited already: ask for a new one")
        self.admitted.append(Admitted(key_id(public), number, name))
        return Invitation(self.swarm, Identity(self.root.certify(public, number), secret))

    def write(self, path: Path) -> None:
        key = self.root.key.private_bytes_raw()
        write_private(path, pack("creator", **swarm_fields(self.swarm), key=key, admitted=self.admitted))

    @classmethod
    def read(cls, path: Path) -> Self:
        with unpacked("creator", path.read_bytes(), path) as fields:
            swarm = swarm_from(fields)
            root = Root(swarm.root, Ed25519PrivateKey.from_private_bytes(fields["key"]))
            admitted = [Admitted(*entry) for entry in fields["admitted"]]
        return cls(root, swarm, admitted, sum(entry.number != SERVICE for entry in admitted))
