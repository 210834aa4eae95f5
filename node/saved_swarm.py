"""The newest description that a node has seen, in its store. Offline commands read it without aiohttp."""

from peermf.node.description import Swarm
from peermf.node.files import pack, unpacked
from peermf.node.invitation import Invitation
from peermf.node.store import Store
from peermf.protocol.membership import SignedDescription

_KEY = "swarm"


def save_swarm(swarm: Swarm, store: Store) -> None:
    store.save(_KEY, pack("description", signed=swarm.signed.model_dump(), catalogue=swarm.catalogue))


def newest_swarm(invitation: Invitation, store: Store | None) -> Swarm:
    swarm = invitation.swarm
    saved = store.load(_KEY) if store is not None else None
    if saved is None:
        return swarm
    with unpacked("description", saved, "the saved description") as fields:
        signed = SignedDescription.model_validate(fields["signed"])
        stored = Swarm.verify(swarm.root, signed, fields["catalogue"], swarm.start)
    return max(swarm, stored, key=lambda candidate: candidate.description.version)
