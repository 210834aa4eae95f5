"""Seats, tickets and the score, without containers."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp.test_utils import TestServer
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from peermf.agent.api.client import ask
from peermf.agent.daemon import Daemon
from peermf.agent.store.folder import StateFolder
from peermf.lab import baselines
from peermf.lab.enrolment import agent, scoreboard, seats
from peermf.lab.enrolment.messages import EnrolmentClient, Report, Ticket
from peermf.lab.enrolment.scoreboard import Scoreboard
from peermf.lab.enrolment.seats import Population, Seats
from peermf.lab.enrolment.service import EnrolmentService
from peermf.lab.metrics import accuracy
from peermf.node.identity import key_id
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings
from support.network import local
from support.wheel import ROOT

TWO = Population.generated(2)


def seats_in(folder, population=TWO, **settings):
    fresh = population.found_swarm(ModelSettings(**settings), [], interval=1, rest=0)
    return Seats(folder / "swarm", population, fresh)


def new_key():
    return Ed25519PrivateKey.generate().public_key()


@asynccontextmanager
async def serving(folder):
    service = EnrolmentService(seats_in(folder), Ticket.issue(folder / "ticket"))
    async with TestServer(service.application()) as server:
        yield f"127.0.0.1:{server.port}"


def test_a_key_keeps_its_seat_over_a_restart_of_the_service(tmp_path):
    first, second = new_key(), new_key()
    assert seats_in(tmp_path).claim(first).user == "user1"
    restarted = seats_in(tmp_path)
    assert [restarted.claim(key).user for key in (second, first, second)] == ["user2", "user1", "user2"]
    seat = restarted.claim(first)
    assert seat.history == TWO.history(0) and Invitation.from_bytes(seat.invitation).identity.key is None


def test_when_all_are_taken_only_a_silent_agent_loses_its_seat_and_is_revoked(tmp_path, monkeypatch):
    hall, present, gone = seats_in(tmp_path), new_key(), new_key()
    hall.claim(present), hall.claim(gone)
    with pytest.raises(UserError, match="each of the 2 users"):
        hall.claim(new_key())
    monkeypatch.setattr(seats, "VACANT_AFTER_SECONDS", 0)
    hall.user_of(key_id(present))
    seat = hall.claim(new_key())
    assert seat.user == "user2"
    assert Invitation.from_bytes(seat.invitation).swarm.description.revoked == {key_id(gone)}
    with pytest.raises(UserError, match="no seat"):
        seats_in(tmp_path).user_of(key_id(gone))


@pytest.mark.parametrize("change", [{"loss": "bpr"}, {"population": Population.generated(3)}])
def test_other_data_or_settings_are_refused_and_the_swarm_is_kept(tmp_path, change):
    kept = seats_in(tmp_path).key_file.read_bytes()
    with pytest.raises(UserError, match="docker compose down"):
        seats_in(tmp_path, **change)
    assert seats_in(tmp_path).key_file.read_bytes() == kept


async def test_another_ticket_gets_no_seat_and_a_short_one_is_refused(tmp_path):
    async with serving(tmp_path) as address:
        Ticket.issue(tmp_path / "other")
        with pytest.raises(UserError, match="different tickets"):
            await asyncio.to_thread(EnrolmentClient(address, tmp_path / "other").claim, "ab" * 32)
    assert seats_in(tmp_path).read().members == 0
    (tmp_path / "other").write_text("password")
    with pytest.raises(UserError, match="at least 32"):
        Ticket.issue(tmp_path / "other")


async def test_an_agent_that_dies_while_enrolling_gets_the_same_seat(tmp_path, monkeypatch):
    folder = StateFolder(tmp_path / "state")
    async with serving(tmp_path) as address:
        newcomer = agent.EnrolledAgent(Daemon(folder, local()), EnrolmentClient(address, tmp_path / "ticket"))
        with monkeypatch.context() as patch, pytest.raises(TypeError):
            patch.setattr(agent, "PersonalHistory", None)
            await asyncio.to_thread(newcomer.take_seat)
        await asyncio.to_thread(newcomer.take_seat)
    history = await asyncio.to_thread(ask, folder, "history")
    assert {row["item"] for row in history["items"]} == TWO.history(0).keys()
    assert seats_in(tmp_path).read().members == 1


def test_the_score_is_over_the_agents_heard_lately(monkeypatch):
    board, held_out = Scoreboard(TWO), TWO.catalogue.ids[TWO.split.held_out[0][0]]
    counts = {"peer_id": "", "cycle": 3, "exchanges": 10, "bytes_sent": 5, "resting": False}
    board.note(0, Report(**counts, waiting_for=None, recommended=[held_out, "unknown"]))
    board.note(1, Report(**counts, waiting_for="A crowd.", recommended=[]))
    now = board.progress()
    assert (now.agents, now.precision_at_10, now.waiting, now.waiting_for) == (2, 0.05, 1, "A crowd.")
    monkeypatch.setattr(scoreboard, "FORGOTTEN_AFTER_SECONDS", -1)
    assert board.progress().agents == 0


def test_popularity_among_everyone_is_the_usual_baseline():
    population = Population.generated(60)
    usual = accuracy(baselines.popularity(population.split), population.split.held_out).precision
    assert scoreboard.popularity_precision(population, list(range(60))) == pytest.approx(usual, abs=1e-4)


def test_a_catalogue_file_adds_titles_and_keeps_positions():
    samples = ROOT / "tests/samples/movielens/ml-latest"
    population = Population.read(samples / "ratings.csv", samples / "movies.csv", holdout=0, seed=0)
    items = population.split.train.items
    assert population.catalogue.ids[: len(items)] == items
    assert population.catalogue[0].title != items[0]
