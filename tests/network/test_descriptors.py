"""One agent in a process of its own, under the smallest common limit on open files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.network import Club, until

AGENT = """
import resource, sys
from peermf.node import service
from peermf.node.invitation import Invitation
from support.network import Club

async def main():
    await Club().agent(invitation=Invitation.from_bytes(sys.stdin.buffer.read()))
    await service.until_signalled()

resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
service.run(main())
"""


def descriptors(process):
    return len(list(Path(f"/proc/{process.pid}/fd").iterdir()))


@pytest.fixture
def process():
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", AGENT], stdin=subprocess.PIPE, env=env) as started:
        yield started
        started.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
async def test_descriptors_stay_flat_over_2400_rounds_with_50_peers(process, monkeypatch):
    monkeypatch.setattr("peermf.bootstrap.service.REGISTRATIONS_PER_SECOND", 1000)
    async with Club(interval=0.002) as club:
        service = await club.bootstrap()
        service.shortest_lease = 600  # the peers register only once
        peers = [await club.quiet(club.make_agent(neighbours=0)) for _ in range(50)]
        for peer in peers:
            await peer.register()
        service.shortest_lease = 0.1
        process.stdin.write(club.creator.invite().to_bytes())
        process.stdin.close()
        counts = []
        for rounds in range(120, 2401, 120):
            await until(lambda goal=rounds: sum(peer.core.exchanges for peer in peers) >= goal, 120)
            counts.append(descriptors(process))
        assert sum(peer.core.exchanges > 0 for peer in peers) > 30, "neighbours were hardly replaced"
        assert min(counts[-5:]) <= min(counts[:5]) + 3
