import sqlite3
import stat
from contextlib import closing

import pytest

from peermf.agent.store.backup import back_up, restore
from peermf.agent.store.folder import ApiAddress, StateFolder
from peermf.agent.store.membership import join
from peermf.protocol.errors import UserError
from support.person import Person


def test_only_the_owner_can_read_the_state_or_a_backup(tmp_path):
    (tmp_path / "state").mkdir(mode=0o755)
    person = Person(tmp_path / "state")
    back_up(person.folder, tmp_path / "backup")
    for path in [person.folder.path, *person.folder.path.iterdir(), tmp_path / "backup"]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_later_format_is_refused_and_left_alone(person):
    with closing(sqlite3.connect(person.folder.history_file)) as db:
        db.execute("PRAGMA user_version = 2")
    before = person.stored_bytes()
    with pytest.raises(UserError, match="format 2"):
        person.rate("space-1", 4)
    assert person.stored_bytes() == before


def test_a_folder_with_no_agent_says_what_to_run(tmp_path, person):
    person.folder = StateFolder(tmp_path / "nowhere")
    with pytest.raises(UserError, match="peermf agent INVITATION"):
        person.recommended()
    assert not person.folder.path.exists()


def test_another_invitation_cannot_take_over_a_folder(person):
    join(person.folder, person.invitation)
    with pytest.raises(UserError, match="another member"):
        join(person.folder, person.creator.invite())


def test_the_address_of_an_agent_that_has_gone_is_not_used(person):
    with person.folder.locked():
        person.folder.announce(address := ApiAddress("http://127.0.0.1:1", "secret"))
        assert person.folder.address() == address
    assert person.folder.address() is None
    with person.folder.locked():
        assert person.folder.address(patience=0) is None


def test_an_old_address_is_gone_before_the_folder_looks_in_use(person, monkeypatch):
    folder, onlooker, seen = person.folder, StateFolder(person.folder.path), []
    folder.announce(ApiAddress("http://127.0.0.1:1", "secret"))

    def look_first(address):
        seen.append(onlooker.address(patience=0))
        onlooker.announce(address)

    monkeypatch.setattr(folder, "announce", look_first)
    with folder.locked():
        assert seen and not any(seen)


def test_a_refused_second_agent_leaves_the_address_alone(person):
    with person.folder.locked():
        person.folder.announce(address := ApiAddress("http://127.0.0.1:1", "secret"))
        with pytest.raises(UserError, match="already running"), person.folder.locked():
            pass
        assert person.folder.address() == address


def test_a_backup_moves_identity_model_history_and_undo(person, tmp_path):
    person.import_text("item,rating\nspace-1,5\nnope,4\n")
    person.rate("crime-1", 5)
    questions = ("status", "recommend", "history", "unmatched")
    before = [person.ask(question) | {"state": None} for question in questions]
    back_up(person.folder, tmp_path / "backup")
    person.folder = StateFolder(tmp_path / "new machine")
    restore(person.folder, tmp_path / "backup")
    assert [person.ask(question) | {"state": None} for question in questions] == before
    assert person.ask("undo")["item"] == "crime-1"


def test_a_restore_overwrites_neither_a_history_nor_the_record_of_sharing(person, tmp_path):
    person.rate("space-1", 5)
    back_up(person.folder, backup := tmp_path / "backup")
    with pytest.raises(UserError, match="already exists"):
        back_up(person.folder, backup)
    with pytest.raises(UserError, match="another member"):
        restore(Person(tmp_path / "other").folder, backup)
    with pytest.raises(UserError, match="has a history"):
        restore(person.folder, backup)
    person.ask("delete", confirm=True)
    person.folder.records.save("traffic", b"newer")
    restore(person.folder, backup)
    assert (person.ratings(), person.folder.records.load("traffic")) == ({"space-1": 5}, b"newer")


@pytest.mark.parametrize(
    "damage", [lambda whole: b"", lambda whole: b"item\n1\n", lambda whole: whole[:-5000]]
)
def test_a_damaged_backup_is_refused_and_a_good_one_still_restores(person, tmp_path, damage):
    back_up(person.folder, tmp_path / "good")
    (tmp_path / "bad").write_bytes(damage((tmp_path / "good").read_bytes()))
    folder = StateFolder(tmp_path / "new")
    with pytest.raises(UserError, match="bad"):
        restore(folder, tmp_path / "bad")
    assert restore(folder, tmp_path / "good").identity.peer == person.invitation.identity.peer
