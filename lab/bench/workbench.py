"""What the parts of a benchmark share: a scratch folder, data, and running commands."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from peermf.data import fetch
from peermf.data.catalogue import Catalogue
from peermf.data.csv_output import write_csv
from peermf.data.generated import synthetic
from peermf.lab.bench import meter
from peermf.lab.bench.figure import Figure
from peermf.lab.datasets import Split
from peermf.protocol.errors import UserError

T = TypeVar("T")

# Users, items and ratings for each: about the size of ML-100K.
USUAL_SHAPE = (900, 1600, 100)
QUICK_SHAPE = (40, 200, 30)


class Usage(NamedTuple):
    cpu: float
    """Seconds, of the process and the children that it waited for."""
    seconds: float
    peak_bytes: float
    output: str

    @property
    def json(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self.output)
        return fields


@dataclass(eq=False)
class Workbench:
    folder: Path
    data: Path | None = None
    """Holds a folder for each real data set, as `peermf fetch` leaves it."""
    seed: int = 0
    quick: bool = False
    _files: dict[tuple[int, int, int], Path] = field(default_factory=dict)

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def real(self, name: str) -> Path | None:
        path = self.data and self.data / name / fetch.find(name).ratings_file
        return path if path and path.is_file() else None

    @property
    def usual_ratings(self) -> Path:
        return self.real("ml-100k") or self.generated(*self.size(USUAL_SHAPE, QUICK_SHAPE))

    def generated(self, users: int, items: int, per_user: int) -> Path:
        shape = (users, items, per_user)
        if shape not in self._files:
            data, path = synthetic(*shape, self.seed), self.folder / f"ratings-{len(self._files)}.csv"
            rows = zip(data.user_index.tolist(), data.item_index.tolist(), data.values.tolist(), strict=True)
            write_csv(path, ("user", "item", "rating"), rows)
            self._files[shape] = path
        return self._files[shape]

    def command(self, *arguments: object, refused: bool = False) -> Usage:
        return self.python("-Pm", "peermf.cli", *arguments, refused=refused)

    def python(self, *arguments: object, refused: bool = False) -> Usage:
        """With `refused`, the program must end with an error, which is then its output."""
        record, words = self.folder / "usage", [str(argument) for argument in arguments]
        # The user's own settings must not point a command at the user's own state.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PEERMF_")}
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-IS", meter.__file__, record, sys.executable, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=environment | {"OPENBLAS_NUM_THREADS": "1"},
        )
        seconds = time.perf_counter() - began
        if (done.returncode != 0) != refused:
            raise UserError(f"`python {' '.join(words)}` ended with status {done.returncode}: {done.stderr}")
        cpu, peak = map(float, record.read_text().split())
        return Usage(cpu, seconds, peak, done.stderr if refused else done.stdout)

    @cached_property
    def start_up(self) -> float:
        """The yardstick for commands: the CPU that any numeric Python program needs before it begins."""
        return min(self.python("-c", "import numpy").cpu for _ in range(3))

    def timed(self, name: str, *arguments: object) -> Figure:
        return self.over_start_up(name, self.command(*arguments))

    def over_start_up(self, name: str, usage: Usage) -> Figure:
        note = f"{usage.cpu:.2f} s of CPU, {usage.peak_bytes / 1e6:.0f} MB"
        return Figure(name, usage.cpu / self.start_up, "x start-up", note)


def first_users(split: Split, count: int) -> Split:
    """Unlike `--agents`, this keeps the whole catalogue, and so the size of a message."""
    halves = (half.select(half.user_index < count) for half in (split.train, split.test))
    return Split(*(replace(half, users=half.users[:count]) for half in halves))


def titled(ids: list[str]) -> Catalogue:
    return Catalogue(ids, [title(position) for position in range(len(ids))])


def title(position: int) -> str:
    return f"Tale {position} of the {('North', 'Harbour', 'Old Mill', 'Long Winter')[position % 4]}"
