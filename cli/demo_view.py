"""The demo on a terminal: a live picture while the swarm learns, then one user's lists."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from peermf.lab.demo import Portrait
from peermf.lab.swarm import Glimpse

CYCLE_COLOURS = ("bright_black", "blue", "cyan", "green", "yellow", "magenta")
LINES_IN_A_LOG = 10


@contextmanager
def live_view(rounds: int, levels: dict[str, float]) -> Iterator[Callable[[Glimpse], None]]:
    """On standard error. Where that is no terminal, a line now and then."""
    console = Console(stderr=True, highlight=False)
    if console.is_terminal:
        with Live(console=console, auto_refresh=False, transient=True) as live:
            yield lambda glimpse: live.update(_picture(glimpse, rounds, levels), refresh=True)
        return
    lines = 0

    def log(glimpse: Glimpse) -> None:
        nonlocal lines
        due = int(LINES_IN_A_LOG * glimpse.point.round / rounds)
        if due > lines:
            lines = due
            console.print(f"{_headline(glimpse, rounds)}, precision@10 {glimpse.point.precision:.3f}")

    yield log


def show_portrait(portrait: Portrait) -> None:
    table = Table(f"What {portrait.user} liked", "What its agent recommends", box=box.SIMPLE_HEAD)
    suggestions = [
        Text(f"* {title}", "green") if held_out else Text(f"  {title}")
        for title, held_out in portrait.suggestions
    ]
    for liked, suggested in zip_longest(map(Text, portrait.history), suggestions):
        table.add_row(liked, suggested)
    Console(highlight=False).print(
        table, "* a film that this user also likes, kept from every agent as a test\n"
    )


def _headline(glimpse: Glimpse, rounds: int) -> str:
    point = glimpse.point
    return (
        f"round {point.round:3.0f} of {rounds}: {(point.bytes_per_agent or 0) / 1e3:,.0f} kB sent per agent"
    )


def _picture(glimpse: Glimpse, rounds: int, levels: dict[str, float]) -> Group:
    cycles = [status["cycle"] for status in glimpse.statuses]
    agents = Text(" ").join(Text(str(cycle), CYCLE_COLOURS[cycle % len(CYCLE_COLOURS)]) for cycle in cycles)
    precisions = {"this swarm": glimpse.point.precision or 0.0, **levels}
    bars = Table.grid(padding=(0, 2))
    for name, precision in precisions.items():
        bars.add_row(
            name, ProgressBar(1.1 * max(precisions.values()), precision, width=40), f"{precision:.3f}"
        )
    return Group(
        _headline(glimpse, rounds), "\nThe cycle that each agent has reached:", agents, "\nprecision@10", bars
    )
