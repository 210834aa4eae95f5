"""How the creator hands a new description to the running swarm, from which it spreads by gossip."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from peermf.node.client import Silence
from peermf.node.creator import Creator
from peermf.node.description import Swarm
from peermf.node.identity import ANYONE
from peermf.node.neighbours import Contact
from peermf.node.node import Node
from peermf.node.settings import NetworkSettings
from peermf.protocol.errors import Refusal


class Announcement(NamedTuple):
    newest: Swarm
    reached: list[str]
    failures: list[str]


async def announce(creator: Creator, via: Sequence[str]) -> Announcement:
    """Tells the bootstrap services, and the members or services at `via`."""
    settings = NetworkSettings(dial_out_only=True, join=tuple(via))
    addresses = list(dict.fromkeys((*settings.join, *creator.swarm.description.bootstrap)))
    async with Node(creator.messenger(), settings) as node:

        async def tell(address: str) -> str | None:
            try:
                await node.updates.reconcile(Contact(ANYONE, address))
            except (Refusal, Silence) as error:
                return f"{address}: {error}"
            return None

        failures = await asyncio.gather(*map(tell, addresses))
    reached = [address for address, failure in zip(addresses, failures, strict=True) if failure is None]
    return Announcement(node.swarm, reached, list(filter(None, failures)))
