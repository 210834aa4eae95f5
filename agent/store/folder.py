"""The state folder: where it is, who is using it, and how to reach its running agent."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from peermf.agent.store.database import FORMAT_VERSION, create_private
from peermf.agent.store.records import Records
from peermf.protocol.errors import UserError

# Long enough to outwait a command that is only looking whether the lock is held.
LOCK_WAIT_SECONDS = 1.0
START_WAIT_SECONDS = 10.0


class ApiAddress(NamedTuple):
    url: str
    token: str

    @property
    def link(self) -> str:
        """A browser sends what follows the # to nobody."""
        return f"{self.url}/#token={self.token}"


def _usual_path() -> Path:
    import platformdirs  # a service is told its folder, and need not carry this

    return platformdirs.user_data_path("peermf", appauthor=False)


class StateFolder:
    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or _usual_path()).expanduser().absolute()
        self.records = Records(self.path / "agent.sqlite3")
        self.history_file = self.path / "history.sqlite3"
        self.uploads = self.path / "peermf-uploads"
        self._lock_file = self.path / "agent.lock"
        self._address_file = self.path / "api.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Sole use of the identity and the model. The system frees the lock however the process ends."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder with other things in it, or a mounted one, is not ours to close. The files are private.
        if not any(self.path.iterdir()):
            with suppress(PermissionError):
                self.path.chmod(0o700)
        create_private(self._lock_file)
        with closing(sqlite3.connect(self._lock_file, LOCK_WAIT_SECONDS, isolation_level=None)) as lock:
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                # This keeps other agents out, but `in_use` does not see it. So the address that the last
                # holder left is gone before anyone would trust it.
                lock.execute("BEGIN IMMEDIATE")
                self.announce(None)
                lock.execute("ROLLBACK")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise UserError(f"cannot lock {self.path}: {error}") from None
                raise UserError(
                    f"an agent is already running on {self.path}; stop it, or choose another --state"
                ) from None
            self.announce(None)  # in case another came and went between the two locks
            yield

    def in_use(self) -> bool:
        if not self._lock_file.exists():
            return False
        with closing(sqlite3.connect(self._lock_file, 0)) as lock:
            try:
                lock.execute("PRAGMA schema_version")
            except sqlite3.OperationalError:
                return True
        return False

    def announce(self, address: ApiAddress | None) -> None:
        create_private(self._address_file)
        fields = {"version": FORMAT_VERSION} | (address._asdict() if address else {})
        # Overwritten in place at a fixed length, which needs no free space: an agent starts on a full disk.
        with self._address_file.open("r+b") as file:
            file.write(json.dumps(fields).ljust(255).encode() + b"\n")

    def address(self, patience: float = START_WAIT_SECONDS) -> ApiAddress | None:
        """None unless an agent is serving, or soon is: a dead one's port may be a stranger's."""
        deadline = time.monotonic() + patience
        while self.in_use():
            with suppress(FileNotFoundError, ValueError, KeyError):
                fields = json.loads(self._address_file.read_bytes())
                return ApiAddress(fields["url"], fields["token"])
            if time.monotonic() >= deadline:
                break
            time.sleep(0.05)
        return None
