"""What a networked agent says about itself. None of it depends on what its user rated."""

import time
from typing import Any, NamedTuple, Self

from peermf.agent.core import Core, Progress
from peermf.node.member import ENOUGH_NEIGHBOURS, Member
from peermf.node.metrics import Measure


class Learning(NamedTuple):
    """A copy of the core's public state, which can be read while the core is busy."""

    exchanges: int
    progress: Progress
    resting: bool

    @classmethod
    def of(cls, core: Core) -> Self:
        return cls(core.exchanges, core.progress(), core.resting(time.time()))


def agent_status(member: Member, learning: Learning) -> dict[str, Any]:
    traffic, description = member.traffic, member.swarm.description
    return {
        "peer_id": member.peer.id,
        "member": member.peer.number,
        "swarm": description.name,
        "description_version": description.version,
        "port": member.port,
        "address": member.public_address,
        "reachable": member.reachable,
        "neighbours": len(member.neighbours),
        "suspects": len(member.neighbours.suspects),
        "bootstrap": "connected" if member.registered else "waiting",
        "exchanges": learning.exchanges,
        "cycle": learning.progress.cycle,
        "contributions": learning.progress.contributions,
        "epsilon_spent": learning.progress.epsilon_spent,
        "resting": learning.resting,
        "waiting_for": member.waiting_for(),
        "advice": _advice(member),
        "bytes_sent": traffic.sent,
        "bytes_received": traffic.received,
        "bytes_today": traffic.today,
        "traffic_cap": traffic.cap,
    }


def agent_measures(learning: Learning) -> list[Measure]:
    return [
        Measure("exchanges_total", "Exchanges completed, in either role.", learning.exchanges),
        Measure("cycle", "The cycle that the agent's model has reached.", learning.progress.cycle),
        Measure(
            "contributions", "Cycles to which the agent has contributed.", learning.progress.contributions
        ),
        Measure("resting", "1 while there is nothing to learn.", learning.resting),
    ]


def _advice(member: Member) -> str | None:
    if member.reachable is not False:
        return None
    dialled = len(member.neighbours)
    if dialled >= ENOUGH_NEIGHBOURS:
        return "Other members cannot dial this agent. That is fine: it takes part by dialling them."
    cure = "Drop --dial-out-only"
    if member.port is not None:
        cure = f"Forward TCP port {member.port} to this machine"
    return (
        f"Others cannot dial this agent, and it can dial only {dialled} of the {ENOUGH_NEIGHBOURS} it needs. "
        f"{cure}, ask others to open theirs, or put the swarm on a VPN (docs/running-a-swarm.md)."
    )
