"""Progress of a long run, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LOG_INTERVAL_SECONDS = 30


class RoundProgress:
    """A bar on a terminal; in a log, a line now and then."""

    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("rounds", total=None)
        self._logged_at = time.monotonic()

    def announce(self, text: str) -> None:
        self._bar.console.print(text, markup=False, highlight=False, soft_wrap=True)
        self._bar.reset(self._task)
        self._logged_at = time.monotonic()

    def on_round(self, done: float, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)
        if self._bar.disable and time.monotonic() - self._logged_at > LOG_INTERVAL_SECONDS:
            self.announce(f"  round {done:.0f} of {total}")


@contextmanager
def round_progress() -> Iterator[RoundProgress]:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield RoundProgress(bar)
