"""Real processes, killed and starved of disk."""

import asyncio
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from peermf.agent.daemon import Daemon
from peermf.data.catalogue import Catalogue
from peermf.data.generated import genre_of
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError
from support.commands import peermf
from support.network import local
from support.person import FILMS, Person, wait_for


def test_acknowledged_ratings_identity_and_model_survive_kill_9(person):
    acknowledged = {}

    def rate_until_killed():
        with suppress(UserError):
            for item in FILMS.ids[:90]:
                if not person.folder.in_use():
                    return
                acknowledged[item] = person.rate(item, 4)["rating"]

    with person.daemon() as daemon, ThreadPoolExecutor() as pool:
        before, similar = person.ask("status"), person.ask("similar", item="western-25", count=5)
        rating = pool.submit(rate_until_killed)
        wait_for(lambda: len(acknowledged) >= 20, pause=0.001)
        daemon.kill()
        rating.result()
    with person.daemon() as daemon:
        after = person.ask("status")
        assert acknowledged.items() <= person.ratings().items()
        scores = person.ask("similar", item="western-25", count=5)["items"]
        assert [row["score"] for row in scores] == [row["score"] for row in similar["items"]]
        assert all(after[key] == before[key] for key in ("running", "peer_id", "cycle", "contributions"))
        daemon.terminate()
        assert daemon.wait(60) == 0


def test_one_daemon_to_a_folder_with_its_history_file_and_no_heavy_library(person, tmp_path):
    file = tmp_path / "history.csv"
    file.write_text("item,rating\nspace-1,5\n")
    with person.daemon("--history", file) as daemon:
        second = peermf("agent", "--state", person.folder.path, "--host", "127.0.0.1", expect=1)
        assert "already running" in second.stderr
        assert person.ratings() == {"space-1": 5}
        link = peermf("page", "--state", person.folder.path).stdout.strip()
        assert link.partition("#token=")[2] not in daemon.greeting
        if (maps := Path(f"/proc/{daemon.pid}/maps")).exists():
            assert "polars" not in maps.read_text()


@pytest.fixture
def small_disk(tmp_path):
    if not hasattr(os, "geteuid") or os.geteuid():
        pytest.skip("mounting a small file system needs root")
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]).returncode:
        pytest.skip("this machine does not allow mounts")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_refuses_new_ratings_and_keeps_the_acknowledged_ones(small_disk):
    person, filler = Person(small_disk / "state"), small_disk / "filler"
    with person.daemon():
        person.rate("space-1", 5)
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(2 << 20))
        with pytest.raises(UserError, match="disk is full"):
            person.rate("crime-1", 5)
        assert person.ratings() == {"space-1": 5}
    assert person.ratings() == {"space-1": 5}
    with person.daemon():
        assert person.ask("status")["running"]
        assert genre_of(person.recommended()[0]) == "Space"
        filler.unlink()
        person.rate("crime-1", 5)
    assert person.ratings() == {"space-1": 5, "crime-1": 5}


async def test_a_newcomer_gets_personal_recommendations_and_a_longer_catalogue_by_gossip(person, tmp_path):
    def eventually(condition):
        return asyncio.to_thread(wait_for, condition)

    newcomer = Person(tmp_path / "newcomer", creator=person.creator, trained=False)
    newcomer.import_text("item,rating\nwestern-1,5\nwestern-2,5\nlate,4\n")
    longer = FILMS.extended(Catalogue(["late"], ["Late Arrival"]))
    person.creator.publish(longer.to_bytes(), len(longer))
    Invitation(person.creator.swarm, person.invitation.identity).write(published := tmp_path / "invitation")

    async with Daemon(person.folder, local(), published, api_port=0).running():
        port = (await asyncio.to_thread(person.ask, "status"))["port"]
        async with Daemon(newcomer.folder, local(join=(f"127.0.0.1:{port}",)), api_port=0).running():
            await eventually(lambda: newcomer.ask("recommend")["basis"] == "personal")
            await eventually(lambda: "late" in newcomer.ratings())
    recommended = await asyncio.to_thread(newcomer.recommended)
    assert set(map(genre_of, recommended)) == {"Western"}
    assert (await asyncio.to_thread(person.ask, "status"))["catalogue_items"] == len(longer)


def test_titles_cannot_steer_the_terminal(tmp_path):
    title = "[bold]Odd\x1b]0;owned\x07\nfilm"
    person = Person(tmp_path / "state", Catalogue(["a\x1b[2J"], [title]), trained=False)
    listed = peermf("recommend", "--state", person.folder.path).stdout
    assert listed.splitlines()[1:] == [r"a\x1b[2J  [bold]Odd\x1b]0;owned\x07\nfilm"]
    unknown = peermf("rate", "odd", "4", "--state", person.folder.path, expect=1)
    assert "owned" in unknown.stderr and "\x07" not in unknown.stderr
