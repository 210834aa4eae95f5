"""A real swarm on a large catalogue, and the refusal of what is too large."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from peermf.data.csv_output import write_csv
from peermf.data.generated import taste_groups
from peermf.data.limits import MAX_DATA_SET_BYTES
from peermf.lab.bench.figure import Figure
from peermf.lab.bench.workbench import Workbench
from peermf.lab.datasets import split_data
from peermf.lab.swarm import LocalSwarm
from peermf.lab.swarm_plan import this_machine
from peermf.protocol.settings import ModelSettings

# Even one float32 for each user and item would be 160 GB, and a model has twenty.
TOO_MANY = 200_000
# So few members learn only six factors; the default rank would only take the run from 2 to 5 GB.
RANK = 8


def large_swarm(bench: Workbench) -> Iterator[Figure]:
    """Four planted tastes over a hundred items, scattered through a catalogue that nobody else touches."""
    agents, items, rounds = bench.size((64, 100_000, 200), (12, 1000, 10))
    tastes, _ = taste_groups(agents, bench.seed)
    places = (
        np.random.default_rng(bench.seed).choice(items, len(tastes.items), replace=False).astype(np.int32)
    )
    data = replace(tastes, items=[str(item) for item in range(items)], item_index=places[tastes.item_index])
    settings = ModelSettings(rank=RANK)
    result = LocalSwarm(split_data(data, seed=bench.seed), settings, this_machine().cores).run(rounds)
    assert result.accuracy is not None
    note = f"popularity {result.baselines['popularity'].precision:.3f}; {result.details['cycles']} cycles"
    yield Figure(
        f"precision of {agents} real agents at {items:,} items, rank {RANK}",
        result.accuracy.precision,
        "",
        note,
    )
    yield Figure(f"time for its {rounds} rounds", result.seconds, "s", "by the clock")
    yield Figure("its CPU per agent and exchange", result.details["cpu_ms_per_agent_and_exchange"], "ms")
    yield Figure("its bytes per agent", result.bytes_per_agent / 1e6, "MB")


def refusals(bench: Workbench) -> Iterator[Figure]:
    wide, huge = bench.folder / "wide.csv", bench.folder / "huge.csv"
    write_csv(wide, ("user", "item", "rating"), ((at, at, 5) for at in range(TOO_MANY)))
    with huge.open("wb") as file:
        file.truncate(MAX_DATA_SET_BYTES + 1)  # sparse, so it takes no room
    for name, words in {
        "`simulate` that cannot fit in memory": ("simulate", wide, "--holdout=0"),
        "`swarm` that cannot fit": ("swarm", wide, "--holdout=0", "--agents=20000", "--rank=256"),
        "`inspect` of a file past the limit": ("inspect", huge),
    }.items():
        usage = bench.command(*words, refused=True)
        figure = bench.over_start_up(f"refusing a {name}", usage)
        yield figure._replace(note=f"{figure.note}; {usage.output.strip().replace(str(huge), huge.name)}")
