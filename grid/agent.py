"""One block as a networked service that can be killed at any moment and started again."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from peermf.data.interactions import Interactions
from peermf.grid.block import Block, State
from peermf.grid.checkpoint import Checkpoint, CheckpointFile, Outbox
from peermf.grid.links import Links
from peermf.grid.talk import Receive, Send, Talk
from peermf.node import logs, service
from peermf.node.invitation import Invitation
from peermf.node.metrics import Measure
from peermf.node.settings import NetworkSettings
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.grid import Position, label


class BlockAgent(Links):
    def __init__(
        self,
        invitation: Invitation,
        settings: NetworkSettings,
        entries: Interactions,
        folder: Path,
        seed: int | None = None,
    ) -> None:
        super().__init__(invitation, settings)
        self._file = CheckpointFile(folder, invitation, entries)
        saved = self._file.load()
        self.checkpoint = saved or Checkpoint(State() if seed is None else State(seed))
        if saved is None:
            # The seed and the secret must be the same after a crash in the very first stage.
            self._file.save(self.checkpoint)
        self.block = Block(self.plan.settings, self.position, entries, self.checkpoint.state)
        self.offer(self.block.state.stage - 1, self.checkpoint.outbox)

    async def run(self, deliver: Callable[[Block], None], linger: float) -> None:
        """Fits and delivers, then serves unfinished neighbours for at most `linger` seconds."""
        if self.checkpoint.parted:
            return deliver(self.block)
        async with self:
            await self.fit()
            await asyncio.to_thread(deliver, self.block)
            try:
                await asyncio.wait_for(self.part(), linger)
            except TimeoutError:
                logs.warn("a neighbour has not said that it finished: start this block again if it waits")
            else:
                await self._save(replace(self.checkpoint, outbox={}, parted=True))

    async def fit(self) -> None:
        logs.event("fitting", block=label(self.position), sweeps_done=self.block.sweeps)
        while not self.block.finished:
            await self.next_stage()
        logs.event("finished", sweeps=self.block.sweeps, converged=self.block.converged)

    async def next_stage(self) -> None:
        stage, talk = self.block.state.stage, self.block.next_stage()
        outbox: Outbox = {peer_id: [] for peer_id in self.ids.values()}
        received: Counter[Position] = Counter()
        body = None
        try:
            while True:
                # In a thread, so that neighbours and health checks are answered during a long step.
                sends, wanted = await asyncio.to_thread(_advance, talk, body)
                for send in sends:
                    outbox[self.ids[send.to]].append(send.body)
                self.offer(stage, outbox)
                if wanted is None:
                    break
                body = await self.fetch(wanted.sender, stage, received[wanted.sender], wanted.limit)
                received[wanted.sender] += 1
        except Refusal as refusal:
            raise UserError(f"{label(self.position)} cannot go on: {refusal.detail}") from None
        sent = self.checkpoint.bytes_sent + sum(len(body) for bodies in outbox.values() for body in bodies)
        await self._save(Checkpoint(self.block.state, outbox, sent))
        logs.debug("stage ended", sweeps=self.block.sweeps)

    def measures(self) -> list[Measure]:
        return [*super().measures(), Measure("grid_sweeps_total", "Sweeps completed.", self.block.sweeps)]

    async def _save(self, checkpoint: Checkpoint) -> None:
        await asyncio.to_thread(self._file.save, checkpoint)
        self.checkpoint = checkpoint


async def serve(agent: BlockAgent, deliver: Callable[[Block], None], linger: float) -> None:
    """Runs the agent to its end, or to SIGTERM."""
    signalled, work = service.until_signalled(), asyncio.create_task(agent.run(deliver, linger))
    signalled.add_done_callback(lambda _: work.cancel())
    await asyncio.wait([work])
    if not work.cancelled():
        work.result()


def _advance(talk: Talk[None], body: bytes | None) -> tuple[list[Send], Receive | None]:
    """Runs a stage up to the next message that it needs, or to its end."""
    sends = []
    try:
        action = next(talk) if body is None else talk.send(body)
        while isinstance(action, Send):
            sends.append(action)
            action = next(talk)
    except StopIteration:
        return sends, None
    return sends, action
