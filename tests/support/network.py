"""A small swarm on loopback, around a core whose arithmetic is easy to check."""

import asyncio
import os
import time

import numpy as np

from peermf.agent.core import Core, Progress
from peermf.agent.network import NetworkedAgent
from peermf.bootstrap.service import Bootstrap
from peermf.learning.history import NO_HISTORY
from peermf.node.creator import Creator
from peermf.node.member import Member
from peermf.node.neighbours import Contact
from peermf.node.server import bind
from peermf.node.settings import NetworkSettings
from peermf.protocol.codec import pack_floats, unpack_floats
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings


class AveragingCore(Core):
    """Partners average their matrices, which keeps the swarm's sum unless a message is mishandled."""

    def __init__(self, settings, items, value=0.0):
        super().__init__(settings, items, NO_HISTORY, os.urandom(32))
        self.matrix = np.full((items, settings.rank), value, np.float32)
        self.members_met = set()

    def meet(self, peer):
        self.members_met.add(peer)

    def _open(self, peer, now):
        self._sent = self.matrix.copy()
        return pack_floats(self._sent)

    def _answer(self, peer, request, now):
        theirs, reply = unpack_floats(request, *self.matrix.shape), pack_floats(self.matrix)
        self.matrix += (theirs - self.matrix) / 2
        self.exchanges += 1
        return reply

    def _hear(self, peer, reply, now):
        self.matrix += (unpack_floats(reply, *self.matrix.shape) - self._sent) / 2

    factors = property(lambda self: self.matrix)
    vector = property(lambda self: np.ones(self.settings.rank, np.float32))
    popularity = None

    def progress(self):
        return Progress(cycle=0, contributions=0)

    def grow(self, items):
        self.matrix = np.pad(self.matrix, ((0, items - self.items), (0, 0)))
        self.items = items

    def snapshot(self):
        self.must_save = False
        return pack_floats(self.matrix)

    def restore(self, snapshot):
        self.matrix = unpack_floats(snapshot, -1, self.settings.rank).copy()


class MemoryStore(dict):
    full = False
    load = dict.get

    def save(self, key, value):
        if self.full:
            raise UserError("the disk is full")
        self[key] = value


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.005)


def free_port():
    with bind("127.0.0.1", 0) as listener:
        return listener.getsockname()[1]


def contact_of(node):
    return Contact(node.peer.id, node.address)


def local(**changes):
    return NetworkSettings(**{"host": "127.0.0.1", "port": 0, **changes})


class Club:
    """Makes nodes of one swarm and closes them all at the end."""

    def __init__(self, items=4, rank=2, interval=0.02):
        self.port = free_port()
        self.creator = Creator.new(
            "club",
            catalogue=b"first catalogue",
            items=items,
            settings=ModelSettings(rank=rank),
            bootstrap=[f"127.0.0.1:{self.port}"],
            interval=interval,
        )
        self.nodes = []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await asyncio.gather(*(node.close() for node in self.nodes))

    async def start(self, node):
        self.nodes.append(node)
        await node.start()
        return node

    async def bootstrap(self, invitation=None, **settings):
        service = Bootstrap(invitation or self.creator.invite_service(), local(port=self.port, **settings))
        service.shortest_lease = 0.5
        return await self.start(service)

    def make_agent(self, value=0.0, *, kind=AveragingCore, invitation=None, store=None, **settings):
        invitation = invitation or self.creator.invite()
        description = invitation.swarm.description
        core = kind(description.settings, description.items, value)
        agent = NetworkedAgent(invitation, core, local(**settings), store)
        agent.core, agent.invitation = core, invitation
        return agent

    async def agent(self, *args, **options):
        return await self.start(self.make_agent(*args, **options))

    async def agents(self, count, **options):
        return [await self.agent(float(index), **options) for index in range(count)]

    async def quiet(self, node):
        """Listens and answers, but neither registers nor dials."""
        self.nodes.append(node)
        await node.listen()
        return node

    async def member(self, invitation=None, **settings):
        return await self.quiet(Member(invitation or self.creator.invite(), local(**settings)))


def agreed(agents):
    values = [agent.core.matrix[0, 0] for agent in agents]
    return max(values) - min(values) < 1e-3


async def exchanging(agents, more=5):
    targets = [agent.core.exchanges + more for agent in agents]
    await until(lambda: all(a.core.exchanges >= n for a, n in zip(agents, targets, strict=True)))
