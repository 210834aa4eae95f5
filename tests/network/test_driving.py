"""How the networked agent drives its core when things go wrong."""

import asyncio
import json
import logging
import threading
import urllib.request

import pytest

from peermf.agent import network
from peermf.node.traffic import Traffic
from peermf.protocol.codec import pack_floats
from peermf.protocol.errors import Refusal
from support.network import AveragingCore, Club, MemoryStore, agreed, contact_of, exchanging, until


def fetch(node, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{node.health.port}{path}", timeout=30) as response:
        return response.read().decode()


def after_each_answer(agent, mishap):
    async def answer(peer, request):
        reply = await agent._answer(peer, request)
        await mishap()
        return reply

    agent.route("exchange", answer, 9999)


async def test_a_lost_reply_is_recovered_without_a_second_merge(club):
    await club.bootstrap()
    callee, losses = club.make_agent(8.0), [True, True]

    async def hang_up():
        if losses and losses.pop():
            for handler in callee._server.connections:
                handler.force_close()

    after_each_answer(callee, hang_up)
    await club.start(callee)
    caller = await club.agent(0.0, dial_out_only=True)
    await exchanging([caller], 1)
    assert not losses
    assert (caller.core.matrix[0, 0], callee.core.matrix[0, 0]) == (4, 4)


async def test_the_rest_go_on_when_one_peer_never_answers_and_another_exits_mid_exchange(club):
    await club.bootstrap()
    mute, quitter, stuck = club.make_agent(), club.make_agent(), []

    async def never():
        stuck.append(True)
        await asyncio.Event().wait()

    async def exit_now():
        closing.append(asyncio.create_task(quitter.close()))
        await asyncio.Event().wait()

    closing = []
    after_each_answer(mute, never)
    after_each_answer(quitter, exit_now)
    for faulty in (mute, quitter):
        await club.quiet(faulty)
        await faulty.register()
    agents = await club.agents(3, timeout=0.1)
    await until(lambda: stuck and closing)
    await exchanging(agents, 8)
    await until(lambda: not any(quitter.peer.id in agent.neighbours for agent in agents))
    best, _ = await agents[0].with_core(lambda core: core.recommend(2))
    assert len(best) == 2
    await asyncio.wait_for(asyncio.gather(agents[0].stop(), *closing), 30)


@pytest.mark.parametrize("items", [4, 200_000])
async def test_health_checks_are_answered_during_a_step_slower_than_the_timeout(items):
    async with Club(items=items) as club:
        agent = await club.agent(health_port=0, timeout=0.01)
        stepping, answered, answers = threading.Event(), threading.Event(), []

        def probe():
            stepping.wait(30)
            answers.append(json.loads(fetch(agent, "/healthz")))
            answered.set()

        def slow_step(core):
            stepping.set()
            return answered.wait(30), threading.current_thread() is threading.main_thread()

        threading.Thread(target=probe).start()
        assert await agent.with_core(slow_step) == (True, items == 4)
        assert answers[0]["alive"]


async def test_readiness_and_metrics_follow_the_agent(club):
    agent = await club.agent(health_port=0)
    with pytest.raises(OSError, match="503"):
        await asyncio.to_thread(fetch, agent, "/readyz")
    service = await club.bootstrap(health_port=0)
    await exchanging([agent, await club.agent()])
    await until(lambda: not agent.health.snapshot.waiting_for)
    assert json.loads(await asyncio.to_thread(fetch, agent, "/readyz"))["waiting_for"] is None
    assert "\npeermf_neighbours 1.0\n" in await asyncio.to_thread(fetch, agent, "/metrics")
    assert "\npeermf_registrations_total " in await asyncio.to_thread(fetch, service, "/metrics")


async def test_too_soon_brings_no_suspicion_and_no_log_line(club, caplog):
    class Shy(AveragingCore):
        refusals = 0

        def _answer(self, peer, request, now):
            self.refusals += 1
            raise Refusal("too-soon", "we have only just met")

    await club.bootstrap()
    shy = await club.quiet(club.make_agent(kind=Shy))
    await shy.register()
    willing, caller = await club.agent(), await club.agent(dial_out_only=True)
    await until(lambda: len(caller.neighbours) == 2)
    caplog.set_level(logging.DEBUG, "peermf")
    caplog.clear()

    def refused_often():
        assert not caller.neighbours.suspects
        return shy.core.refusals > 20

    await until(refused_often)
    assert willing.core.exchanges > 0
    assert not [record for record in caplog.records if record.getMessage() == "refused"]


async def test_nothing_is_sent_before_it_is_saved_even_on_a_repeated_request(club):
    class Careful(AveragingCore):
        def _answer(self, peer, request, now):
            self.must_save = True
            return super()._answer(peer, request, now)

    store = MemoryStore()
    agent, caller = await club.quiet(club.make_agent(kind=Careful, store=store)), await club.member()
    request = bytes(8) + pack_floats(agent.core.matrix + 2)
    store.full = True
    for _ in range(2):
        with pytest.raises(Refusal, match="cannot save"):
            await caller.request(contact_of(agent), "exchange", request, 99)
    assert "the disk is full" in agent.status()["waiting_for"]
    store.full = False
    await caller.request(contact_of(agent), "exchange", request, 99)
    assert store["core"] == pack_floats(agent.core.matrix)
    assert agent.core.exchanges == 1


async def test_a_clean_stop_finishes_the_cores_work_and_saves_it(club):
    class Tidy(AveragingCore):
        stop_at = float("inf")

        def leave(self):
            self.stop_at = self.exchanges + 3

        may_stop = property(lambda self: self.exchanges >= self.stop_at)

    await club.bootstrap()
    store = MemoryStore()
    agents = [await club.agent(2.0, kind=Tidy, store=store), await club.agent()]
    await until(lambda: agreed(agents) and len(agents[0].neighbours))
    await agents[0].stop()
    assert agents[0].core.may_stop
    assert store["core"] == pack_floats(agents[0].core.matrix)


async def test_a_core_that_is_never_done_cannot_hold_up_a_stop(club, monkeypatch):
    class Endless(AveragingCore):
        may_stop = False

    monkeypatch.setattr(network, "LEAVE_SECONDS", 0.1)
    await club.bootstrap()
    agent, other = await club.agent(kind=Endless), await club.agent()
    await until(lambda: len(agent.neighbours) and len(other.neighbours))
    await asyncio.wait_for(agent.stop(), 30)
    await until(lambda: not other.neighbours)


async def test_a_resting_agent_dials_rarely_and_wakes_by_itself(club):
    class Sleepy(AveragingCore):
        asleep = True

        def resting(self, now):
            return self.asleep

    await club.bootstrap()
    await club.agent()
    sleepy, awake = await club.agent(kind=Sleepy, dial_out_only=True), await club.agent(dial_out_only=True)
    await exchanging([awake], 30)
    assert sleepy.core.exchanges < awake.core.exchanges / 2
    sleepy.core.asleep = False
    await until(lambda: not sleepy.status()["resting"])
    await exchanging([sleepy], 30)


async def test_the_traffic_cap_holds_in_both_roles_and_over_a_restart():
    async with Club(items=1000) as club:
        await club.bootstrap()
        store = MemoryStore()
        capped, others = await club.agent(store=store, traffic_cap="200kB"), await club.agents(2)
        await until(lambda: "traffic cap" in (capped.status()["waiting_for"] or ""))
        await until(lambda: not any(capped.peer.id in agent.neighbours for agent in others))
        await exchanging(others, 10)
        assert 100_000 < capped.traffic.sent + capped.traffic.received < 200_000
        await capped.stop()
        again = await club.agent(invitation=capped.invitation, store=store, traffic_cap="200kB")
        assert "traffic cap" in again.status()["waiting_for"]


def test_the_cap_starts_afresh_each_day():
    now = [86_000.0]
    traffic = Traffic(1000, lambda: now[0])
    traffic.charge(1000)
    assert not traffic.allows(1)
    now[0] += 500
    assert traffic.allows(1000)
