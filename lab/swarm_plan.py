"""How many processes a local swarm needs, and whether this machine can hold it."""

import math
import os
import sys
from contextlib import suppress
from typing import NamedTuple

from peermf.lab.memory import free_memory, require_memory
from peermf.node.neighbours import NEIGHBOURS
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

MOST_AGENTS_WITH_A_PROCESS_EACH = 128
# An agent holds about as many connections to it as from it; the rest is room for uneven luck.
FILES_PER_AGENT = 2 * NEIGHBOURS + 12
FILES_PER_PROCESS = 64
LAUNCHER_FILES_PER_PROCESS = 3

# Measured on Linux and rounded up.
PROCESS_BYTES = {"pooled": 22e6, "direct": 90e6}
AGENT_BYTES = 1.5e6
MODEL_COPIES = 16
CONNECTION_BYTES = 50e3
TLS_BUFFERS = 4
LARGEST_BUFFER = 350e3
WIRE_BYTES_PER_NUMBER = {"pooled": 1.2, "direct": 2.5}


class Machine(NamedTuple):
    cores: int
    open_files: int
    free_bytes: float


def this_machine() -> Machine:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return Machine(cores, _raise_file_limit(), free_memory())


def memory_needed(agents: int, processes: int, items: int, settings: ModelSettings) -> float:
    numbers = items * settings.rank
    buffer = min(numbers * WIRE_BYTES_PER_NUMBER[settings.rule], LARGEST_BUFFER)
    connections = 2 * min(NEIGHBOURS, agents - 1)
    agent = AGENT_BYTES + MODEL_COPIES * 4 * numbers + connections * CONNECTION_BYTES + TLS_BUFFERS * buffer
    return agents * agent + (processes + 1) * PROCESS_BYTES[settings.rule]


def plan_processes(
    agents: int, asked: int | None, items: int, settings: ModelSettings, machine: Machine
) -> int:
    fit = max(1, (machine.open_files - FILES_PER_PROCESS) // min(FILES_PER_AGENT, 2 * agents + 4))
    fewest = math.ceil(agents / fit)
    most = max(1, (machine.open_files - FILES_PER_PROCESS) // LAUNCHER_FILES_PER_PROCESS)
    if asked is not None:
        processes = min(asked, agents)
    elif (
        agents <= min(MOST_AGENTS_WITH_A_PROCESS_EACH, most)
        and memory_needed(agents, agents, items, settings) <= machine.free_bytes
    ):
        processes = agents
    else:
        processes = min(agents, machine.cores * math.ceil(fewest / machine.cores))
    if not fewest <= processes <= most:
        cure = f"use --processes from {fewest} to {most}, or " if fewest <= most else ""
        raise UserError(
            f"{agents:,} agents in {processes} processes need more than {machine.open_files:,} open files "
            f"in a process: {cure}raise `ulimit -n`"
        )
    require_memory(memory_needed(agents, processes, items, settings), agents, items, machine.free_bytes)
    return processes


def _raise_file_limit() -> int:
    """Children inherit it."""
    if sys.platform == "win32":
        return 8192
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        # macOS reports no hard limit, yet refuses more than this.
        resource.setrlimit(resource.RLIMIT_NOFILE, (10_240 if hard == resource.RLIM_INFINITY else hard, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
