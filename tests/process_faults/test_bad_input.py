"""A real daemon refuses a member's bad input before any merge, in bounded time and memory."""

import asyncio
import os
import sys

import aiohttp
import msgpack
import pytest

from peermf.agent.core import REQUEST_ID_BYTES
from peermf.agent.network_core import load_core
from peermf.lab.enrolment.seats import Population
from peermf.lab.soak.daemons import Daemons
from peermf.lab.soak.run import Usage
from peermf.node import tls
from peermf.node.identity import ANYONE, host_name
from peermf.node.wire import STAMP_HEADER, Stamp
from peermf.protocol.peer import Peer
from peermf.protocol.settings import ModelSettings

MEGABYTE = bytes(1 << 20)


def first_share(invitation, history):
    core = load_core(invitation, None, history)
    for number in range(10, 30):
        core.meet(Peer(f"member{number}", number))
    return msgpack.unpackb(core.call(Peer("callee", 1), 0)[REQUEST_ID_BYTES:])


async def endless():
    for _ in range(1024):
        yield MEGABYTE
    pytest.fail("the daemon took a gigabyte")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_bad_arrays_garbage_and_an_endless_body(tmp_path):
    population = Population.generated(1)
    with Daemons(tmp_path, population, ModelSettings(), interval=1) as daemons:
        daemons.start([0])
        member, pid = daemons.creator.invite(), daemons.processes[0].pid
        good = first_share(member, population.split.histories[0])
        size, before = len(good["pool"]["values"]), Usage.of(pid)
        url = f"https://127.0.0.1:{daemons.ask(0, 'status')['port']}/exchange"
        options = {
            "ssl": tls.contexts(member.identity, member.swarm.root)[1],
            "server_hostname": host_name(ANYONE),
            "headers": {STAMP_HEADER: str(Stamp.of(member.swarm.description))},
        }

        async def send(body):
            async with aiohttp.request("POST", url, data=body, **options) as response:
                return response.status

        def with_pool(**changes):
            return os.urandom(REQUEST_ID_BYTES) + msgpack.packb(good | {"pool": good["pool"] | changes})

        bad = {
            "NaN": with_pool(values=b"\xff" * size),
            "a NaN weight": with_pool(weight=float("nan")),
            "huge": with_pool(values=b"\x7e" * size),
            "wrong shape": with_pool(values=bytes(size + 1)),
            "garbage": bytes(range(256)),
        }
        assert {name: await send(body) for name, body in bad.items()} == dict.fromkeys(bad, 400)
        async with asyncio.timeout(60):
            (outcome,) = await asyncio.gather(send(endless()), return_exceptions=True)
        assert outcome == 400 or isinstance(outcome, aiohttp.ClientConnectionError)
        assert daemons.ask(0, "status")["exchanges"] == 0
        assert Usage.of(pid).megabytes < before.megabytes + 20

        assert await send(with_pool()) == 200
        assert daemons.ask(0, "status")["exchanges"] == 1
        assert daemons.errors_logged() == []
