"""The parts of the benchmark, and running a choice of them."""

import os
import platform
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from peermf.lab.bench import commands, daemon, exchange, growth, large, training
from peermf.lab.bench.figure import Figure
from peermf.lab.bench.workbench import Workbench
from peermf.protocol.errors import UserError

PARTS: dict[str, Callable[[Workbench], Iterator[Figure]]] = {
    "training": training.training,
    "ml-1m": training.ml_1m,
    "exchange": exchange.exchange,
    "memory": daemon.memory,
    "serving": daemon.serving,
    "personal": commands.personal,
    "lab": commands.laboratory,
    "files": commands.files,
    "users": growth.users,
    "items": growth.items,
    "large": large.large_swarm,
    "refusals": large.refusals,
}


def run_bench(
    only: Sequence[str], data: Path | None, seed: int, quick: bool, say: Callable[[str], None]
) -> dict[str, Any]:
    """Says each figure as it is measured, and returns what `--json` prints."""
    for name in only:
        if name not in PARTS:
            raise UserError(f"there is no part {name!r}; choose from {', '.join(PARTS)}")
    load = os.getloadavg()[0]
    machine = {"cores": os.cpu_count(), "load": round(load, 1), "python": platform.python_version()}
    if load > 1:
        say(f"This machine is busy (load {load:.1f}), which blurs every timing.")
    parts: dict[str, list[dict[str, Any]]] = {}
    with tempfile.TemporaryDirectory(prefix="peermf-bench-") as folder:
        bench = Workbench(Path(folder), data, seed, quick)
        if data is not None and not (bench.real("ml-100k") or bench.real("ml-1m")):
            raise UserError(f"{data} holds neither ml-100k nor ml-1m: get them with `peermf fetch`")
        for name in dict.fromkeys(only or PARTS):
            say(name)
            parts[name] = []
            for figure in PARTS[name](bench):
                # The goals are stated for the full sizes.
                figure = figure._replace(must=None, aim=None) if quick else figure
                say(figure.line())
                parts[name].append(figure.summary())
            if not parts[name]:
                say("  Not run: it needs its data set, in the folder that --data names.")
    return {"machine": machine, "seed": seed, "quick": quick, "parts": parts}
