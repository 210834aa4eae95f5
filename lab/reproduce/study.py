"""The runs behind a report. Each is a cell that is saved when it ends, so a study can resume."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from peermf.data import fetch
from peermf.data.datasets import read_interactions
from peermf.data.interactions import Interactions
from peermf.protocol.errors import UserError

FORMAT_VERSION = 1
DATA_NAMES = ("ml-100k", "ml-1m", "lastfm")

Value = TypeVar("Value")


@dataclass(eq=False)
class Study:
    data_folder: Path
    """Holds a folder for each data set, as `peermf fetch` leaves it."""
    cell_folder: Path
    quick: bool = False
    only: Sequence[str] = ("*",)
    skip: Sequence[str] = ()
    """Patterns of cell names. A cell that they exclude is still shown if it was saved earlier."""
    announce: Callable[[str], None] = lambda text: None
    on_round: Callable[[float, int], None] = lambda done, total: None
    outcomes: dict[str, str] = field(default_factory=dict)
    """By cell name: ran, saved, or why it was not run."""
    total: int | None = None
    """The number of cells, where it is known."""
    _loaded: dict[str, Interactions] = field(default_factory=dict)
    _digests: dict[str, str] = field(default_factory=dict)

    def path(self, name: str) -> Path:
        return self.data_folder / name / fetch.find(name).ratings_file

    def missing(self) -> list[str]:
        return [name for name in DATA_NAMES if not self.path(name).is_file()]

    def fetch_missing(self, mirror: str | None) -> None:
        for name in self.missing():
            data_set = fetch.find(name)
            self.announce(f"Downloading {name}. Licence: {data_set.terms.licence}")
            fetch.fetch(data_set, self.data_folder / name, mirror or fetch.MAKERS_SITE)

    def data(self, name: str) -> Interactions | None:
        if name not in self._loaded and self.path(name).is_file():
            self._loaded[name] = read_interactions(self.path(name))
        return self._loaded.get(name)

    def cell(
        self, name: str, compute: Callable[[], Value], inputs: Mapping[str, Any], data: str | None = None
    ) -> Value | None:
        """What `compute` returns, as JSON gives it back. `inputs` must hold all that it depends on."""
        if data is not None and not self.path(data).is_file():
            self.outcomes[name] = f"not run: {data} is missing"
            return None
        key = {
            "format": FORMAT_VERSION,
            "peermf": version("peermf"),
            "name": name,
            "quick": self.quick,
            "data": data and self._digest(data),
            "inputs": inputs,
        }
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:12]
        path = self.cell_folder / f"{name.replace('/', '_').replace(':', '-')}_{digest}.json"
        if path.exists():
            self.outcomes.setdefault(name, "saved")
        elif not self._wanted(name):
            self.outcomes[name] = "not run: left out"
            return None
        else:
            self.announce(f"[{len(self.outcomes) + 1}{f'/{self.total}' if self.total else ''}] {name}")
            self.cell_folder.mkdir(parents=True, exist_ok=True)
            started = time.process_time()
            try:
                value = compute()
            except UserError as error:
                # Too large for this machine's memory, say. The other cells may still fit.
                self.outcomes[name] = f"not run: {error}"
                return None
            self._save(path, key | {"cpu_seconds": time.process_time() - started, "value": value})
            self.outcomes[name] = "ran"
        try:
            saved: Value = json.loads(path.read_bytes())["value"]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path} is damaged; delete it to run that cell again") from None
        return saved

    def _wanted(self, name: str) -> bool:
        def matches(patterns: Sequence[str]) -> bool:
            return any(fnmatchcase(name, pattern) for pattern in patterns)

        return matches(self.only) and not matches(self.skip)

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            self._digests[name] = hashlib.sha256(self.path(name).read_bytes()).hexdigest()
        return self._digests[name]

    def _save(self, path: Path, record: Mapping[str, Any]) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(record))
        partial.replace(path)
