"""The commands and the Python API, each as a new process, on small and large inputs."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from peermf.agent.store.folder import StateFolder
from peermf.agent.store.membership import join
from peermf.data.csv_output import write_csv
from peermf.lab.bench.figure import Figure
from peermf.lab.bench.growth import tenfold
from peermf.lab.bench.workbench import Workbench, title
from peermf.node.invitation import Invitation


def personal(bench: Workbench) -> Iterator[Figure]:
    """A creator's and a member's commands, with no daemon running."""
    yield Figure("start-up: Python importing numpy", bench.start_up, "s of CPU")
    yield bench.timed("`--help`", "--help")
    for items in bench.size((2000, 100_000), (200,)):
        folder, size = Path(tempfile.mkdtemp(dir=bench.folder)), f"{items:,} items"
        yield from _found_club(bench, folder, items)
        state, rows = _moved_in(folder, "state"), items // 10
        yield bench.timed(f"`import` of {rows:,} rows, {size}", "import", _export(folder, rows), state)
        for words in (
            ("rate", "i7", 4),
            ("recommend",),
            ("similar", "i7"),
            ("search", "tale", "mill"),
            ("history",),
            ("status",),
            ("undo",),
            ("forget", "i1"),
            ("export", folder / "history.csv"),
            ("backup", folder / "backup"),
            ("delete", "--yes"),
        ):
            yield bench.timed(f"`{words[0]}`, {size}", *words, state)
        yield bench.timed(f"`restore`, {size}", "restore", folder / "backup", f"--state={folder / 'new'}")


def files(bench: Workbench) -> Iterator[Figure]:
    """Ten times the rows, in a data set and in a personal export."""
    users, items = bench.size((2000, 200_000), (20, 500))
    small, large = (bench.command("inspect", bench.generated(n, 5000, 100)) for n in (users, 10 * users))
    yield bench.over_start_up(f"`inspect` of {100 * users:,} rows", small)
    yield bench.over_start_up(f"`inspect` of {1000 * users:,} rows", large)
    yield from tenfold("rows of a data set", (small.cpu, large.cpu), (small.peak_bytes, large.peak_bytes))

    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    yield from _found_club(bench, folder, items)
    small, large = (
        bench.command("import", _export(folder, rows), _moved_in(folder, f"state-{rows}"))
        for rows in (items // 10, items)
    )
    yield bench.over_start_up(f"`import` of {items // 10:,} rows", small)
    yield bench.over_start_up(f"`import` of {items:,} rows", large)
    yield from tenfold("rows of an export", (small.cpu, large.cpu), (small.peak_bytes, large.peak_bytes))


def laboratory(bench: Workbench) -> Iterator[Figure]:
    small, large = (bench.generated(*shape) for shape in bench.size(_LAB_SHAPES, _QUICK_LAB_SHAPES))
    rounds = bench.size(30, 2)
    # The first use of the direct rule and of the grid compiles their kernels, which later uses find cached.
    bench.command("simulate", small, "--rule=direct", "--rounds=1")
    bench.command("grid", small, "--sweeps=1")
    for file, size in ((small, "small"), (large, "large")):
        for rule, loss in product(("pooled", "direct"), ("wmf", "bpr")):
            options = (f"--rule={rule}", f"--loss={loss}", f"--rounds={rounds}")
            yield bench.timed(f"`simulate` {rule} {loss}, {size}", "simulate", file, *options)
        program = f"import sys; from peermf.lab.api import simulate; simulate(sys.argv[1], rounds={rounds})"
        yield bench.over_start_up(f"Python API simulate, {size}", bench.python("-Pc", program, file))
        yield bench.timed(f"`grid`, {size}", "grid", file, "--blocks=3x3")
    yield bench.timed("`audit` case 1, small", "audit", small, "--case=1", "--rounds=60", "--processes=1")
    yield bench.timed("`faults` crash, small", "faults", small, "--only=crash*")
    # These run in processes that the command does not wait for itself, so only the clock sees their work.
    for name, words in {
        "`grid --network`, small": ("grid", small, "--network"),
        "`swarm`, small": ("swarm", small, f"--rounds={rounds}"),
        "`demo`": ("demo", *bench.size((), ("--agents=12", "--rounds=2"))),
    }.items():
        yield Figure(name, bench.command(*words).seconds, "s", "by the clock")


_LAB_SHAPES = ((50, 300, 30), (500, 3000, 100))
_QUICK_LAB_SHAPES = ((24, 60, 15), (40, 100, 20))


def _found_club(bench: Workbench, folder: Path, items: int) -> Iterator[Figure]:
    catalogue, club, size = folder / "catalogue.csv", folder / "club", f"{items:,} items"
    write_csv(catalogue, ("item", "title"), ((f"i{at}", title(at)) for at in range(items)))
    yield bench.timed(f"`create`, {size}", "create", club, "--catalogue", catalogue, "--bootstrap=127.0.0.1")
    yield bench.timed(f"`invite`, {size}", "invite", club, folder / "invitation")


def _moved_in(folder: Path, name: str) -> str:
    """The option that names a new state folder, as a daemon's first start leaves it."""
    state = StateFolder(folder / name)
    with state.locked():
        join(state, Invitation.read(folder / "invitation"))
    return f"--state={state.path}"


def _export(folder: Path, rows: int) -> Path:
    """By title, so that each row has to be matched."""
    path = folder / f"export-{rows}.csv"
    write_csv(path, ("title", "rating"), ((title(at), 1 + at % 5) for at in range(rows)))
    return path
