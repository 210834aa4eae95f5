"""Refusing a run that cannot fit, before it starts."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from peermf.protocol.errors import UserError


def free_memory() -> float:
    """Within a container's limit, if there is one. Infinite where the system does not say."""
    if sys.platform == "win32":
        return math.inf
    free = float(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError, IndexError):
        free = 1024 * float(Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0])
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            free = min(free, float(Path(limit).read_text()))
    return free


def require_memory(needed: float, agents: int, items: int, free: float | None = None) -> None:
    free = free_memory() if free is None else free
    if needed > free:
        raise UserError(
            f"{agents:,} agents with {items:,} items each need about {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free; use fewer users (--agents) or a lower --rank"
        )
