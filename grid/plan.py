"""Who holds which block. The plan takes the catalogue's place in a swarm's signed description."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from peermf.data.csv_output import write_csv
from peermf.data.interactions import Interactions
from peermf.node.creator import Creator
from peermf.node.files import check_new
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError
from peermf.protocol.grid import GridSettings, Position, label
from peermf.protocol.settings import ModelSettings


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    grid_format: Literal[1]
    settings: GridSettings
    positions: dict[str, Position]
    """By peer id."""

    @classmethod
    def of(cls, invitation: Invitation) -> Self:
        try:
            return cls.model_validate_json(invitation.swarm.catalogue)
        except ValidationError:
            raise UserError("this invitation is not for a grid: make one with `peermf grid-create`") from None


class Invitations(NamedTuple):
    bootstrap: Invitation
    blocks: dict[Position, Invitation]


def invite(settings: GridSettings, bootstrap: Sequence[str] = ()) -> Invitations:
    """The root key is not kept, so nobody can be added to the grid later."""
    creator = Creator.new("grid", catalogue=b"", items=1, settings=ModelSettings(), bootstrap=bootstrap)
    blocks = {position: creator.invite() for position in settings.positions()}
    positions = {invitation.identity.peer.id: position for position, invitation in blocks.items()}
    creator.publish(Plan(grid_format=1, settings=settings, positions=positions).model_dump_json().encode(), 1)
    signed = {position: replace(invitation, swarm=creator.swarm) for position, invitation in blocks.items()}
    return Invitations(creator.invite_service(), signed)


def is_laid_out(folder: Path, settings: GridSettings) -> bool:
    paths = _invitation_paths(folder, settings)
    if paths[-1].exists() and Plan.of(Invitation.read(paths[-1])).settings != settings:
        raise UserError(f"{folder} holds a grid with other settings: remove it or choose another folder")
    return paths[-1].exists()


def lay_out(
    folder: Path, settings: GridSettings, bootstrap: Sequence[str], parts: dict[Position, Interactions]
) -> None:
    """A folder for each block and one for the bootstrap service, each to be handed to its owner."""
    paths = _invitation_paths(folder, settings)
    ratings = {position: folder / label(position) / "ratings.csv" for position in parts}
    invitations = invite(settings, bootstrap)
    for path in paths:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    check_new(*paths, *ratings.values())
    for position, part in parts.items():
        users = map(part.users.__getitem__, part.user_index.tolist())
        items = map(part.items.__getitem__, part.item_index.tolist())
        ratings[position].touch(0o600)
        if len(part):
            write_csv(
                ratings[position], ("user", "item", "rating"), zip(users, items, part.values, strict=True)
            )
    for path, invitation in zip(paths, [*invitations.blocks.values(), invitations.bootstrap], strict=True):
        invitation.write(path)


def _invitation_paths(folder: Path, settings: GridSettings) -> list[Path]:
    """The service's comes last, and marks a complete folder."""
    return [folder / name / "invitation" for name in (*map(label, settings.positions()), "bootstrap")]
