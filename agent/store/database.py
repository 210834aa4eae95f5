"""SQLite files that are private, versioned, durable and really forget."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from peermf.protocol.errors import UserError

APPLICATION_ID = int.from_bytes(b"pmf1")
FORMAT_VERSION = 1
BUSY_SECONDS = 60


class StorageError(UserError):
    """The disk refused; what was stored before is intact."""


class Database:
    """Each use opens a connection of its own, so any thread or process may call at any time.

    The journal is the rollback kind: unlike a write-ahead log it can be read on a full disk, and it
    leaves no old pages behind after a commit.
    """

    def __init__(self, path: Path, schema: tuple[str, ...]) -> None:
        self.path = path
        self._schema = schema

    def is_created(self) -> bool:
        if not self.path.exists():
            return False
        with self._connection() as db:
            return bool(db.execute("PRAGMA schema_version").fetchone()[0])

    def create(self) -> None:
        """Does nothing to a file that already has its tables."""
        if self.is_created():
            return
        create_private(self.path)
        with self._connection() as db:
            db.execute("BEGIN IMMEDIATE")
            for statement in self._schema:
                db.execute(f"CREATE TABLE IF NOT EXISTS {statement}")
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            db.commit()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as db:
            db.execute("BEGIN")
            self._check_format(db)
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk when the block ends."""
        with self._connection() as db:
            # EXTRA also syncs the folder, without which a power cut could bring the journal back.
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("PRAGMA fullfsync = ON")
            db.execute("PRAGMA secure_delete = ON")
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE")
            self._check_format(db)
            yield db
            db.commit()

    def compact(self) -> None:
        """Rebuild the file, so that not even the slack in a page holds something deleted."""
        # The disk may have no room for the copy; the deleted rows themselves are overwritten already.
        with suppress(StorageError), self._connection() as db:
            db.execute("VACUUM")

    def connect(self, wait: float = BUSY_SECONDS) -> sqlite3.Connection:
        db = sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=rw", wait, isolation_level=None, uri=True)
        db.execute("PRAGMA temp_store = MEMORY")
        return db

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self.connect()) as db:
                yield db
        except sqlite3.DatabaseError as error:
            raise StorageError(f"cannot use {self.path}: {error}; nothing was changed") from error

    def _check_format(self, db: sqlite3.Connection) -> None:
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise StorageError(f"{self.path} is not a peermf database")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version != FORMAT_VERSION:
            raise StorageError(
                f"{self.path} has format {version} and this peermf reads {FORMAT_VERSION}; upgrade peermf"
            )


def create_private(path: Path) -> None:
    # An existing file is never opened: closing it would drop the locks that SQLite holds in this process.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
