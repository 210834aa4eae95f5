"""A state folder belongs to one member of one swarm."""

from peermf.agent.store.folder import StateFolder
from peermf.agent.store.journal import Journal
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError

INVITATION = "invitation"


def has_member(folder: StateFolder) -> bool:
    return folder.records.is_created() and folder.records.load(INVITATION) is not None


def member_of(folder: StateFolder) -> Invitation:
    stored = folder.records.load(INVITATION) if folder.records.is_created() else None
    if stored is None:
        raise UserError(
            f"no agent has run on {folder.path}; start one with `peermf agent INVITATION`, "
            "or name its folder with --state"
        )
    return Invitation.from_bytes(stored)


def join(folder: StateFolder, invitation: Invitation) -> Invitation:
    """Returns the newest that the folder has seen. The caller holds the folder's lock."""
    if has_member(folder):
        stored = member_of(folder)
        if not same_member(stored, invitation):
            raise UserError(
                f"{folder.path} belongs to another member or swarm; name a folder for this one with --state"
            )
        if invitation.swarm.description.version <= stored.swarm.description.version:
            return stored
    Journal(folder.history_file).create()
    folder.records.create()
    folder.records.save(INVITATION, invitation.to_bytes())
    return invitation


def same_member(one: Invitation, other: Invitation) -> bool:
    return (one.swarm.id, one.identity.peer) == (other.swarm.id, other.identity.peer)
