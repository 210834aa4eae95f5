"""One file that admits one node: the swarm's description and an identity."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from peermf.node.description import Swarm
from peermf.node.files import pack, unpacked, write_private
from peermf.node.identity import Identity
from peermf.protocol.membership import SignedDescription


def swarm_fields(swarm: Swarm) -> dict[str, Any]:
    return {
        "root": swarm.root,
        "signed": swarm.signed.model_dump(),
        "catalogue": swarm.catalogue,
        "start": swarm.start,
    }


def swarm_from(fields: dict[str, Any]) -> Swarm:
    signed = SignedDescription.model_validate(fields["signed"])
    return Swarm.verify(fields["root"], signed, fields["catalogue"], fields["start"])


@dataclass(frozen=True)
class Invitation:
    swarm: Swarm
    identity: Identity

    def to_bytes(self) -> bytes:
        identity = self.identity
        return pack(
            "invitation", **swarm_fields(self.swarm), certificate=identity.certificate, key=identity.key
        )

    @classmethod
    def from_bytes(cls, blob: bytes, source: object = "the invitation") -> Self:
        with unpacked("invitation", blob, source) as fields:
            invitation = cls(swarm_from(fields), Identity(fields["certificate"], fields["key"]))
            invitation.identity.verify(invitation.swarm.root)
        return invitation

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.from_bytes(path.read_bytes(), path)

    def write(self, path: Path) -> None:
        write_private(path, self.to_bytes())
