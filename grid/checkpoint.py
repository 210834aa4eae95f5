"""A block's state on disk, replaced whole after every stage."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from peermf.data.interactions import Interactions
from peermf.grid.block import State
from peermf.grid.method import Fit
from peermf.grid.survey import Survey
from peermf.grid.talk import Doubles
from peermf.node.files import pack, unpacked, write_private
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError
from peermf.protocol.grid import Body, pack_array, pack_ids, unpack_doubles

KIND = "block state"

Outbox = dict[str, list[Body]]
"""One stage's messages, by the peer id of the neighbour that they are for."""


@dataclass(frozen=True)
class Checkpoint:
    state: State
    outbox: Outbox = field(default_factory=dict)
    """Of the stage that just ended, which a neighbour that crashes may have to repeat."""
    bytes_sent: int = 0
    parted: bool = False
    """The neighbours have finished too, so nobody needs this block any more."""


class CheckpointFile:
    def __init__(self, folder: Path, invitation: Invitation, entries: Interactions) -> None:
        self.path = folder / f"{invitation.identity.peer.id}.state"
        digest = hashlib.sha256(pack_ids(entries.users) + pack_ids(entries.items))
        for column in (entries.user_index, entries.item_index, entries.values):
            digest.update(column.tobytes())
        self._entries = digest.digest()

    def save(self, checkpoint: Checkpoint) -> None:
        state, fit = checkpoint.state, checkpoint.state.fit
        packed = vars(state) | {
            "survey": state.survey and vars(state.survey),
            "fit": fit and vars(fit) | {"sides": _packed(fit.sides), "constants": _packed([fit.constants])},
            "result": state.result and _packed(state.result),
        }
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(self.path, pack(KIND, entries=self._entries, **vars(checkpoint) | {"state": packed}))

    def load(self) -> Checkpoint | None:
        if not self.path.exists():
            return None
        with unpacked(KIND, self.path.read_bytes(), self.path) as saved:
            if saved["entries"] != self._entries:
                raise UserError(
                    f"{self.path} was made from other ratings: resume with the same file, "
                    "or delete the state of every block to fit anew"
                )
            state, fit = saved["state"], saved["state"]["fit"]
            if fit is not None:
                arrays = {"sides": _arrays(fit["sides"]), "constants": _arrays(fit["constants"])[0]}
                state |= {"survey": Survey(**state["survey"]), "fit": Fit(**fit | arrays)}
            state["result"] = state["result"] and _arrays(state["result"])
            return Checkpoint(State(**state), saved["outbox"], saved["bytes_sent"], saved["parted"])


def _packed(arrays: list[Doubles]) -> list[Any]:
    return [(array.shape, pack_array(array)) for array in arrays]


def _arrays(packed: list[Any]) -> list[Doubles]:
    return [unpack_doubles(body, *shape) for shape, body in packed]
