"""Refusing a run that cannot fit, before it starts."""

from peermf.lab.swarm_plan import free_memory
from peermf.protocol.errors import UserError


def require_memory(needed: float, agents: int, items: int) -> None:
    free = free_memory()
    if needed > free:
        raise UserError(
            f"{agents:,} agents with {items:,} items each need about {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free; use fewer users (--agents) or a lower --rank"
        )
