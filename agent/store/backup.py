"""A whole member in one SQLite file: identity, model, record of sharing, and history."""

import tempfile
from pathlib import Path

from peermf.agent.store import journal, records
from peermf.agent.store.database import Database
from peermf.agent.store.folder import StateFolder
from peermf.agent.store.membership import INVITATION, has_member, member_of, same_member
from peermf.node.files import check_new
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError


def back_up(folder: StateFolder, file: Path) -> None:
    """Safe while the agent runs. `file` appears whole or not at all."""
    member_of(folder)
    check_new(file)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Database(Path(scratch, file.name), journal.SCHEMA + records.SCHEMA)
        draft.create()
        _copy(journal.Journal(folder.history_file), draft, journal.TABLES)
        _copy(folder.records, draft, ("records",))
        draft.path.rename(file)


def restore(folder: StateFolder, file: Path) -> Invitation:
    """Into an empty folder, or into the same member's after its history was deleted."""
    if not file.is_file():
        raise UserError(f"there is no file {file}")
    backup = records.Records(file)
    stored = backup.load(INVITATION)
    if stored is None:
        raise UserError(f"{file} is not a backup")
    invitation = Invitation.from_bytes(stored)
    with folder.locked():
        history, known = journal.Journal(folder.history_file), has_member(folder)
        if known:
            _check_nothing_is_lost(folder, history, invitation)
        history.create()
        _copy(backup, history, journal.TABLES)
        # A folder's own record of what it has shared is never traded for an older one.
        if not known:
            folder.records.create()
            _copy(backup, folder.records, ("records",))
    return invitation


def _check_nothing_is_lost(folder: StateFolder, history: journal.Journal, invitation: Invitation) -> None:
    if not same_member(member_of(folder), invitation):
        raise UserError(f"{folder.path} belongs to another member; name an empty folder with --state")
    with history.read() as pages:
        if pages.opinions() or pages.unmatched_count():
            raise UserError(f"{folder.path} has a history; to replace it, run `peermf delete` first")


def _copy(source: Database, target: Database, tables: tuple[str, ...]) -> None:
    with source.reading() as old, target.writing() as new:
        for table in tables:
            rows = old.execute(f"SELECT * FROM {table}")
            new.execute(f"DELETE FROM {table}")
            new.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
