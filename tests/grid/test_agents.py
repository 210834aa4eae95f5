"""Block agents on the real channel, in one event loop."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np
import pytest

from peermf.bootstrap.service import Bootstrap
from peermf.grid.agent import BlockAgent
from peermf.grid.files import NO_ENTRIES, cut
from peermf.grid.local import complete_blocks, outcome
from peermf.grid.plan import invite
from peermf.node.settings import NetworkSettings
from peermf.protocol.codec import encode
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.grid import Fetch
from support.grid import shape, stars
from support.network import contact_of, local, until


class Grid:
    def __init__(self, settings, folder):
        self.settings, self.folder = settings, folder
        self.parts = cut(stars()[0], settings)
        self.invitations = invite(settings)
        self.bootstrap = Bootstrap(self.invitations.bootstrap, local())
        self.agents, self.tasks, self.delivered = {}, {}, set()

    def start(self, *positions):
        for at in positions or self.parts:
            network = local(join=(self.bootstrap.address,))
            self.agents[at] = BlockAgent(self.invitations.blocks[at], network, self.parts[at], self.folder, 0)
            run = self.agents[at].run(lambda block: self.delivered.add(block.place.position), linger=600)
            self.tasks[at] = asyncio.create_task(run)

    async def stop(self, *positions):
        for at in positions:
            self.tasks[at].cancel()
        await asyncio.gather(*(self.tasks[at] for at in positions), return_exceptions=True)

    async def reach(self, at, sweeps):
        await until(lambda: self.agents[at].block.sweeps >= sweeps, 120)

    async def check(self):
        await asyncio.wait_for(asyncio.gather(*self.tasks.values()), 120)
        sent = sum(agent.checkpoint.bytes_sent for agent in self.agents.values())
        got = outcome({at: agent.block for at, agent in self.agents.items()}, sent)
        expected = complete_blocks(self.parts, self.settings)
        assert self.delivered == set(self.parts)
        assert (got.costs, got.bytes_sent) == (expected.costs, expected.bytes_sent)
        assert np.array_equal(got.completion.user_side, expected.completion.user_side)
        assert np.array_equal(got.completion.item_side, expected.completion.item_side)


@asynccontextmanager
async def running(settings, folder):
    grid = Grid(settings, folder)
    async with grid.bootstrap:
        try:
            yield grid
        finally:
            await grid.stop(*grid.tasks)


@pytest.mark.parametrize(
    "settings", [shape(1, 1), shape(3, 3, sweeps=4), shape(2, 2, method="published", sweeps=3)], ids=str
)
async def test_networked_and_in_process_runs_agree_to_the_bit(settings, tmp_path):
    async with running(settings, tmp_path) as grid:
        if settings.rows > 1:
            grid.parts[1, 0] = NO_ENTRIES
        grid.start()
        await grid.check()


async def test_blocks_resume_singly_and_together(tmp_path):
    async with running(shape(2, 3), tmp_path) as grid:
        grid.start()
        for sweeps, victims in [(1, [(0, 0)]), (3, [(0, 1), (0, 2)]), (6, list(grid.parts))]:
            await grid.reach(victims[0], sweeps)
            await grid.stop(*victims)
            grid.start(*victims)
            assert grid.agents[victims[0]].block.sweeps >= sweeps - 1
        await grid.check()


async def test_a_finished_block_delivers_again_without_its_neighbours(tmp_path):
    async with running(shape(1, 2, sweeps=2), tmp_path) as grid:
        grid.start()
        await grid.check()
        grid.delivered.clear()
        grid.start((0, 0))
        await asyncio.wait_for(grid.tasks[0, 0], 60)
        assert grid.delivered == {(0, 0)}


async def test_a_grid_at_work_outlives_the_bootstrap_service(tmp_path):
    async with running(shape(1, 2), tmp_path) as grid:
        grid.start()
        await grid.reach((0, 0), 1)
        await grid.bootstrap.close()
        await grid.check()


async def test_a_block_that_lost_its_state_is_told_so(tmp_path):
    async with running(shape(1, 2), tmp_path) as grid:
        grid.start()
        await grid.reach((0, 1), 3)
        await grid.stop((0, 1))
        grid.folder = tmp_path / "empty"
        grid.start((0, 1))
        with pytest.raises(UserError, match="lost its state"):
            await asyncio.wait_for(grid.tasks[0, 1], 60)


async def test_only_a_neighbour_is_served(tmp_path):
    grid = Grid(shape(1, 3), tmp_path)
    first, second, third = (
        BlockAgent(grid.invitations.blocks[at], local(), NO_ENTRIES, tmp_path) for at in grid.parts
    )
    first.offer(0, {second.peer.id: [b"for the second"]})
    request = encode(Fetch(stage=0, index=0))
    async with first, second, third:
        assert (await second.request(contact_of(first), "grid-fetch", request, 99)).body == b"for the second"
        with pytest.raises(Refusal, match="only to its grid neighbours"):
            await third.request(contact_of(first), "grid-fetch", request, 99)


def test_state_is_private_and_tied_to_its_ratings(tmp_path):
    invitations, (train, test) = invite(shape(1, 2)), stars()
    BlockAgent(invitations.blocks[0, 0], NetworkSettings(), train, tmp_path)
    (path,) = tmp_path.iterdir()
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(UserError, match="other ratings"):
        BlockAgent(invitations.blocks[0, 0], NetworkSettings(), test, tmp_path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(UserError, match="damaged"):
        BlockAgent(invitations.blocks[0, 0], NetworkSettings(), train, tmp_path)
    with pytest.raises(UserError, match="for a bootstrap service"):
        BlockAgent(invitations.bootstrap, NetworkSettings(), train, tmp_path)
