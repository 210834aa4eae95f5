"""The creator's folder, and the changes that the creator's commands make to it and to the swarm."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from peermf.node.creator import Creator
from peermf.node.files import check_new
from peermf.protocol.errors import UserError
from peermf.protocol.peer import Peer

LOCK_WAIT_SECONDS = 60


class CreatorFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.key_file = path / "creator.key"
        self.bootstrap_file = path / "bootstrap.invitation"

    def check_unused(self) -> None:
        if self.key_file.exists() or self.bootstrap_file.exists():
            raise UserError(f"{self.path} already holds a swarm: choose another folder")

    def create(self, creator: Creator) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._locked():
            self.check_unused()
            invitation = creator.invite_service("bootstrap")
            creator.write(self.key_file)
            invitation.write(self.bootstrap_file)

    def read(self) -> Creator:
        if not self.key_file.is_file():
            raise UserError(f"{self.path} is not a folder that `peermf create` made: it has no creator.key")
        return Creator.read(self.key_file)

    def invite(
        self, files: Sequence[Path], *, service: bool = False, public_key: Ed25519PublicKey | None = None
    ) -> list[Peer]:
        """Each file's name, without its extension, becomes the name by which to revoke it."""
        if public_key is not None and (service or len(files) != 1):
            raise UserError("a public key makes exactly one member's invitation")
        with self._editing() as creator:
            check_new(*files)
            invitations = [
                creator.invite_service(file.stem) if service else creator.invite(file.stem, public_key)
                for file in files
            ]
        # Only now that they are on record, so that no invitation exists which cannot be revoked.
        for file, invitation in zip(files, invitations, strict=True):
            invitation.write(file)
        return [invitation.identity.peer for invitation in invitations]

    def publish(self, change: Callable[[Creator], None], via: Sequence[str] = ()) -> list[str]:
        """Makes the change, signs it and hands it to the swarm. Returns the addresses that took it."""
        from peermf.node.announce import announce

        with self._editing() as creator:
            # A folder restored from a backup may be behind, and two descriptions must never share a version.
            creator.swarm, reached, failures = asyncio.run(announce(creator, via))
            before = creator.swarm
            change(creator)
        if creator.swarm is not before:
            _, reached, failures = asyncio.run(announce(creator, [*via, *before.description.bootstrap]))
        if not reached:
            raise UserError(
                f"version {creator.swarm.description.version} is signed and saved, but no node took it "
                f"({'; '.join(failures)}). When a bootstrap service or any member is up, run "
                f"`peermf publish {self.path}`, with --via HOST:PORT for a member"
            )
        return reached

    @contextmanager
    def _editing(self) -> Iterator[Creator]:
        self.read()
        with self._locked():
            creator = self.read()
            yield creator
            creator.write(self.key_file)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Two commands at once would give two members one number. SQLite's lock works on every platform."""
        try:
            with closing(sqlite3.connect(self.path / ".lock", LOCK_WAIT_SECONDS)) as lock:
                lock.execute("BEGIN EXCLUSIVE")
                yield
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot lock {self.path}: {error}") from None
