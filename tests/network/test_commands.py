"""The creator's commands and the two services, as real processes."""

import asyncio
import json
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from peermf.agent.network_core import load_core
from peermf.cli.main import build_app
from peermf.data.catalogue import Catalogue
from peermf.learning.history import NO_HISTORY
from peermf.node.creator_folder import CreatorFolder
from peermf.node.invitation import Invitation
from peermf.node.member import Member
from peermf.protocol.errors import UserError
from support.commands import launch, peermf
from support.network import free_port, local, until

APP = build_app()


def run(line):
    """In this process, which is quicker; a user's mistake arrives as its exception."""
    result = CliRunner().invoke(APP, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def port(tmp_path, monkeypatch):
    """Works in a folder that has a swarm called club, whose bootstrap port this is."""
    monkeypatch.chdir(tmp_path)
    Path("films.csv").write_text("id,title\n1,Alpha\n2,Beta\n3,Gamma\n")
    chosen = free_port()
    run(
        f"create club --catalogue films.csv --bootstrap 127.0.0.1:{chosen} --rank 2 --interval 0.005 --rest 0"
    )
    return chosen


@contextmanager
def service(*arguments, **options):
    """Yields the process and its "started" log line."""
    with launch(*arguments, **options) as process:
        try:
            yield process, json.loads(process.stderr.readline())
        finally:
            process.kill()


def test_invitations_are_numbered_private_and_not_copied(port):
    run("invite club ana.invitation ben.invitation")
    ana, ben = (Invitation.read(Path(f"{name}.invitation")) for name in ("ana", "ben"))
    assert (ana.identity.peer.number, ben.identity.peer.number) == (1, 2)
    assert [row["name"] for row in json.loads(run("members club --json"))["members"]] == [
        "bootstrap",
        "ana",
        "ben",
    ]
    creator = Path("club/creator.key").read_bytes()
    assert ana.identity.key not in creator
    root_key = CreatorFolder(Path("club")).read().root.key.private_bytes_raw()
    for file in map(Path, ("ana.invitation", "club/bootstrap.invitation", "club/creator.key")):
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert (root_key in file.read_bytes()) == (file.name == "creator.key")


def test_members_begin_from_the_public_model_that_the_creator_signed(port):
    Path("public.csv").write_text("user,item\n" + "".join(f"{n},3\n{n},{1 + n % 2}\n" for n in range(40)))
    run("create primed --catalogue films.csv --bootstrap localhost --rank 2 --start-from public.csv")
    run("invite primed ana.invitation")
    core = load_core(Invitation.read(Path("ana.invitation")), None, NO_HISTORY)
    assert core.popularity.argmax() == 2


def test_invitations_made_at_once_get_different_numbers(port):
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(lambda n: CreatorFolder(Path("club")).invite([Path(f"{n}.invitation")])[0], range(8))
    assert sorted(peer.number for peer in made) == list(range(1, 9))


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("create club --catalogue films.csv --bootstrap localhost", "already holds a swarm"),
        ("create new --catalogue films.csv --bootstrap 0.0.0.0", "wildcard"),
        ("create new --catalogue films.csv --bootstrap https://films.example", "host:port"),
        ("create new --catalogue films.csv --bootstrap localhost --mask-noise 0", "mask_noise"),
        ("create new --catalogue films.csv --bootstrap localhost --mask-noise -1", "mask_noise"),
        ("create new --catalogue films.csv --bootstrap localhost --mask-noise nan", "mask_noise"),
        ("create new --catalogue films.csv --bootstrap localhost --interval 0", "interval"),
        ("invite club films.csv", "already exists"),
        ("invite club nowhere/ana.invitation", "cannot write"),
        ("invite club ana.invitation ana.invitation", "invited already"),
        ("invite club ana.invitation --public-key abc", "64 hexadecimal"),
        ("invite . ana.invitation", "no creator.key"),
        ("revoke club nobody", "nobody in this swarm"),
        ("bootstrap films.csv", "not a peermf invitation"),
        ("bootstrap club/creator.key", "'creator' file"),
        ("bootstrap club/bootstrap.invitation --config films.csv", "not TOML"),
    ],
)
def test_a_mistake_gets_a_clear_message_and_changes_nothing(port, line, complaint):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    with pytest.raises((UserError, ValidationError), match=complaint):
        run(line)
    assert files() == before


def test_a_joiner_can_keep_their_key_from_the_creator(port):
    public_key = run("keygen ana.key").strip()
    run(f"invite club ana.invitation --public-key {public_key}")
    with pytest.raises(UserError, match="peermf accept"):
        Member(Invitation.read(Path("ana.invitation")), local())
    run("keygen other.key")
    with pytest.raises(UserError, match="not made for the key"):
        run("accept ana.invitation other.key")
    run("accept ana.invitation ana.key")
    assert Member(Invitation.read(Path("ana.invitation")), local()).peer.number == 1


async def test_changes_reach_members_through_the_bootstrap_service(port):
    run("invite club ana.invitation ben.invitation")
    backup = Path("club/creator.key").read_bytes()  # noqa: ASYNC240
    offline = peermf("revoke", "club", "ben", expect=1)
    assert "signed and saved, but no node took it" in offline.stderr
    with service("bootstrap", "club/bootstrap.invitation", "--host", "127.0.0.1"):
        await asyncio.to_thread(run, "publish club")
        # Even from a backup that predates the revocation, a new version keeps it.
        Path("club/creator.key").write_bytes(backup)  # noqa: ASYNC240
        Path("more.csv").write_text("id,title\n9,Omega\n2,Beta\n")  # noqa: ASYNC240
        assert "Version 3, with 4 items" in await asyncio.to_thread(run, "publish club --catalogue more.csv")
        ana, ben = (Member(Invitation.read(Path(f"{name}.invitation")), local()) for name in ("ana", "ben"))
        async with ana, ben:
            await until(lambda: ana.swarm.description.version == 3 and ben.rejection)
    assert Catalogue.from_bytes(ana.swarm.catalogue).ids == ["1", "2", "3", "9"]
    assert ben.rejection.reason == "revoked"


def test_flags_beat_the_environment_which_beats_the_file_and_sigterm_stops_cleanly(port):
    health, flagged = free_port(), free_port()
    Path("peermf.toml").write_text(
        'invitation = "club/bootstrap.invitation"\nhost = "127.0.0.1"\nport = 1\nhealth-port = 2\n'
    )
    env = {"PEERMF_CONFIG": "peermf.toml", "PEERMF_PORT": "3", "PEERMF_HEALTH_PORT": str(health)}
    with service("bootstrap", "--port", flagged, env=env) as (process, started):
        assert (started["event"], started["port"], started["health_port"]) == ("started", flagged, health)
        taken = peermf("bootstrap", "--config", "peermf.toml", "--port", flagged, expect=1)
        assert f"cannot listen on 127.0.0.1 port {flagged}" in taken.stderr
        process.send_signal(signal.SIGTERM)
        assert json.loads(process.stderr.read())["event"] == "stopped"
        assert process.wait(60) == 0
