"""Runs a grid as one process for each block, over loopback. If one dies, all resume from their state."""

import asyncio
import tempfile
from pathlib import Path

from peermf.bootstrap.service import Bootstrap
from peermf.data.errors import DataError
from peermf.data.interactions import Interactions
from peermf.grid.agent import BlockAgent
from peermf.grid.block import Block
from peermf.grid.checkpoint import CheckpointFile
from peermf.grid.local import Outcome, outcome
from peermf.grid.plan import Invitations, invite
from peermf.lab.swarm_processes import Workers
from peermf.node.invitation import Invitation
from peermf.node.settings import NetworkSettings
from peermf.protocol.errors import UserError
from peermf.protocol.grid import GridSettings, Position

MAX_PROCESSES = 144
MAX_RESTARTS = 3
POLL_SECONDS_PER_BLOCK = 0.01


def launch(parts: dict[Position, Interactions], settings: GridSettings, seed: int = 0) -> Outcome:
    if len(parts) > MAX_PROCESSES:
        raise UserError(f"--network starts a process for each block, at most {MAX_PROCESSES}: use fewer")
    parts = {position: part.compact() for position, part in parts.items()}
    invitations = invite(settings)
    with tempfile.TemporaryDirectory(prefix="peermf-grid-") as name:
        folder = Path(name)
        for restarts in range(MAX_RESTARTS + 1):
            try:
                failure = _run(invitations, parts, folder, seed)
                break
            except UserError:
                if restarts == MAX_RESTARTS:
                    raise
        if failure:
            raise UserError(failure)
        blocks, sent = {}, 0
        for at, invitation in invitations.blocks.items():
            checkpoint = CheckpointFile(folder, invitation, parts[at]).load()
            assert checkpoint is not None, "a block saves before it reports"
            blocks[at] = Block(settings, at, parts[at], checkpoint.state)
            sent += checkpoint.bytes_sent
    return outcome(blocks, sent)


def _run(
    invitations: Invitations, parts: dict[Position, Interactions], folder: Path, seed: int
) -> str | None:
    """Returns why a block cannot finish, if one cannot. Raises if a process is lost."""
    with Workers([__name__]) as workers:
        (address,) = workers.ask([workers.add(_Introducer, invitations.bootstrap.to_bytes())], "start")
        blocks = [
            workers.add(_Owner, invitation.to_bytes(), parts[at], address, folder, seed)
            for at, invitation in invitations.blocks.items()
        ]
        while True:
            finished, failures = zip(*workers.ask(blocks, "progress"), strict=True)
            if all(finished) or any(failures):
                return next(filter(None, failures), None)
            workers.pause(POLL_SECONDS_PER_BLOCK * len(blocks))


class _Introducer:
    def __init__(self, invitation: bytes) -> None:
        self._service = Bootstrap(
            Invitation.from_bytes(invitation), NetworkSettings(host="127.0.0.1", port=0)
        )

    async def start(self) -> str:
        await self._service.start()
        return self._service.address


class _Owner:
    def __init__(
        self, invitation: bytes, entries: Interactions, bootstrap: str, folder: Path, seed: int
    ) -> None:
        settings = NetworkSettings(host="127.0.0.1", port=0, join=(bootstrap,))
        self._agent = BlockAgent(Invitation.from_bytes(invitation), settings, entries, folder, seed)
        self._work = asyncio.create_task(self._fit())

    async def _fit(self) -> None:
        """The agent goes on serving its neighbours until the launcher ends the process."""
        await self._agent.start()
        await self._agent.fit()

    def progress(self) -> tuple[bool, str | None]:
        try:
            if self._work.done():
                self._work.result()
        except (UserError, DataError, OSError) as error:
            return False, str(error)
        return self._work.done(), None
