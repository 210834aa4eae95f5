"""What the agent itself keeps: identity, swarm description, model and addresses."""

from pathlib import Path

from peermf.agent.store.database import Database

SCHEMA = ("records (key TEXT PRIMARY KEY, value BLOB NOT NULL)",)


class Records(Database):
    """Apart from the history, so that saving a large model never holds up a rating."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, SCHEMA)

    def load(self, key: str) -> bytes | None:
        with self.reading() as db:
            row = db.execute("SELECT value FROM records WHERE key = ?", (key,)).fetchone()
        return None if row is None else bytes(row[0])

    def save(self, key: str, value: bytes) -> None:
        with self.writing() as db:
            db.execute("REPLACE INTO records VALUES (?, ?)", (key, value))
