"""A person's history as a list of changes, each a rating or an import, so that any can be undone."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from peermf.agent.store.database import Database
from peermf.data.exports.entry import Entry

SCHEMA = (
    "changes (id INTEGER PRIMARY KEY, time REAL NOT NULL, digest TEXT)",
    """ratings (change INTEGER PRIMARY KEY REFERENCES changes ON DELETE CASCADE,
        item TEXT NOT NULL, stars REAL, strength REAL NOT NULL)""",
    """entries (change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
        source TEXT NOT NULL, key TEXT NOT NULL, fields TEXT NOT NULL, PRIMARY KEY (change, source, key))""",
    # The rest is what matching made of the entries, kept because matching scans the whole catalogue.
    "placed (source TEXT NOT NULL, key TEXT NOT NULL, item TEXT, label TEXT, reason TEXT)",
    """imported (item TEXT PRIMARY KEY, strength REAL NOT NULL, stars REAL, plays REAL,
        time REAL NOT NULL, rated INTEGER NOT NULL)""",
    "matched_with (catalogue TEXT NOT NULL)",
)
TABLES = tuple(statement.split()[0] for statement in SCHEMA)


class Opinion(NamedTuple):
    """All that the history says of one item."""

    item: str
    strength: float
    stars: float | None
    plays: float | None
    time: float
    rated: bool
    """Whether it is a judgement, and not a count of plays or a mere record of having seen it."""


class Placement(NamedTuple):
    """Where an imported row went: to an item, or nowhere for a reason."""

    source: str
    key: str
    item: str | None
    label: str | None = None
    reason: str | None = None


class Stored(NamedTuple):
    entry: Entry
    imported_at: float


class Pages:
    """The journal within one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def opinions(self) -> dict[str, Opinion]:
        """The latest rating wins, and a rating given here outranks an import's plays and unrated rows."""
        found = {row[0]: Opinion(*row) for row in self._db.execute("SELECT * FROM imported")}
        ratings = self._db.execute(
            "SELECT item, strength, stars, NULL, time, 1 FROM ratings JOIN changes ON id = change ORDER BY id"
        )
        for own in map(Opinion._make, ratings):
            other = found.get(own.item)
            if other is None or not other.rated or other.time <= own.time:
                found[own.item] = own
        return found

    def entries(self) -> dict[tuple[str, str], Stored]:
        """The newest version of each imported row."""
        rows = self._db.execute(
            "SELECT source, key, fields, time FROM entries JOIN changes ON id = change ORDER BY id"
        )
        return {
            (source, key): Stored(Entry(source, key, **json.loads(fields)), at)
            for source, key, fields, at in rows
        }

    def unmatched(self, offset: int = 0, count: int = -1) -> list[Placement]:
        query = "SELECT * FROM placed WHERE item IS NULL ORDER BY rowid LIMIT ? OFFSET ?"
        return list(map(Placement._make, self._db.execute(query, (count, offset))))

    def unmatched_count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM placed WHERE item IS NULL").fetchone()[0])

    def matched_with(self) -> str | None:
        """Names the catalogue of the last matching; None if nothing was imported."""
        row = self._db.execute("SELECT catalogue FROM matched_with").fetchone()
        return None if row is None else str(row[0])

    def has_imported(self, digest: str) -> bool:
        return self._db.execute("SELECT 1 FROM changes WHERE digest = ?", (digest,)).fetchone() is not None

    def add_rating(self, item: str, stars: float | None, strength: float) -> None:
        change, _ = self._new_change(None)
        self._db.execute("INSERT INTO ratings VALUES (?, ?, ?, ?)", (change, item, stars, strength))

    def add_entries(self, entries: list[Entry], digest: str) -> float:
        """Returns the time of the change."""
        change, now = self._new_change(digest)
        rows = ((change, entry.source, entry.key, packed_fields(entry)) for entry in entries)
        self._db.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
        return now

    def set_matching(self, opinions: list[Opinion], placements: list[Placement], catalogue: str) -> None:
        self._empty("placed", "imported", "matched_with")
        self._db.executemany("INSERT INTO imported VALUES (?, ?, ?, ?, ?, ?)", opinions)
        self._db.executemany("INSERT INTO placed VALUES (?, ?, ?, ?, ?)", placements)
        self._db.execute("INSERT INTO matched_with VALUES (?)", (catalogue,))

    def drop_last_change(self) -> str | int | None:
        """Returns the item that it rated, or the number of rows that it imported."""
        last = self._db.execute(
            """SELECT id, item, (SELECT count(*) FROM entries WHERE entries.change = id)
            FROM changes LEFT JOIN ratings ON id = change ORDER BY id DESC LIMIT 1"""
        ).fetchone()
        if last is None:
            return None
        change, item, rows = last
        self._db.execute("DELETE FROM changes WHERE id = ?", (change,))
        return int(rows) if item is None else str(item)

    def forget(self, item: str) -> None:
        self._db.execute(
            "DELETE FROM entries WHERE (source, key) IN (SELECT source, key FROM placed WHERE item = ?)",
            (item,),
        )
        for table in ("ratings", "placed", "imported"):
            self._db.execute(f"DELETE FROM {table} WHERE item = ?", (item,))
        self._db.execute(
            """DELETE FROM changes
            WHERE id NOT IN (SELECT change FROM ratings UNION SELECT change FROM entries)"""
        )

    def forget_all(self) -> None:
        self._empty(*reversed(TABLES))

    def _empty(self, *tables: str) -> None:
        for table in tables:
            self._db.execute(f"DELETE FROM {table}")

    def _new_change(self, digest: str | None) -> tuple[int | None, float]:
        # Times order the changes, so they must rise even if the clock is set back.
        latest = self._db.execute("SELECT time FROM changes ORDER BY id DESC LIMIT 1").fetchone()
        now = max(time.time(), latest[0] + 0.001 if latest else 0)
        return self._db.execute("INSERT INTO changes VALUES (NULL, ?, ?)", (now, digest)).lastrowid, now


class Journal(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path, SCHEMA)
        self._watcher: sqlite3.Connection | None = None

    @contextmanager
    def read(self) -> Iterator[Pages]:
        with self.reading() as db:
            yield Pages(db)

    @contextmanager
    def write(self) -> Iterator[Pages]:
        with self.writing() as db:
            yield Pages(db)

    def revision(self) -> int | None:
        """Changes with each commit by any process; None if one is under way. Never waits. One thread only."""
        try:
            self._watcher = self._watcher or self.connect(wait=0)
            return int(self._watcher.execute("PRAGMA data_version").fetchone()[0])
        except sqlite3.DatabaseError:
            return None

    def close(self) -> None:
        if self._watcher is not None:
            self._watcher.close()
            self._watcher = None


def packed_fields(entry: Entry) -> str:
    names = (name for name in entry.__dataclass_fields__ if name not in ("source", "key"))
    return json.dumps({name: value for name in names if (value := getattr(entry, name)) != ""})
