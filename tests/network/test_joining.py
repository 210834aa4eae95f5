"""Finding each other, with and without the bootstrap service."""

import asyncio
from random import Random

import pytest
from pydantic import ValidationError

from peermf.bootstrap.directory import Directory
from peermf.node.address import may_dial
from peermf.node.neighbours import Contact
from support.network import MemoryStore, agreed, contact_of, exchanging, free_port, local, until


async def test_agents_that_start_before_the_bootstrap_service_wait_and_form_one_swarm(club):
    agents = await club.agents(4)
    await until(lambda: all(agent.entry_failure for agent in agents))
    assert f"Waiting for the bootstrap service (127.0.0.1:{club.port}" in agents[0].status()["waiting_for"]
    await club.bootstrap()
    await until(lambda: agreed(agents) and all(len(agent.core.members_met) == 3 for agent in agents))
    assert agents[0].core.matrix[0, 0] == pytest.approx(1.5, abs=0.01)
    assert agents[0].status()["waiting_for"] is None


async def test_without_the_bootstrap_service_learning_goes_on_and_any_member_admits_a_newcomer(club):
    service = await club.bootstrap()
    agents = await club.agents(4)
    await until(lambda: agreed(agents))
    await service.close()
    newcomer = await club.agent(100.0, join=[agents[2].address])
    await until(lambda: agreed([*agents, newcomer]) and len(newcomer.neighbours) == 4)
    assert newcomer.reachable


async def test_a_bootstrap_service_that_restarts_empty_is_refilled_and_brought_up_to_date(club):
    invitation = club.creator.invite_service()
    service = await club.bootstrap(invitation)
    club.creator.publish(b"longer", 5)
    await club.agents(3)
    await until(lambda: len(service.directory) == 3)
    await service.close()
    service = await club.bootstrap(invitation)
    await until(lambda: len(service.directory) == 3 and service.swarm.catalogue == b"longer")


async def test_a_restart_on_another_port_is_the_same_peer_counted_once(club):
    service = await club.bootstrap()
    mover, *others = await club.agents(3)
    await until(lambda: all(mover.peer.id in agent.neighbours for agent in others))
    await mover.stop()
    moved = await club.agent(invitation=mover.invitation)
    await until(lambda: all(contact_of(moved) in agent.neighbours.contacts for agent in others))
    assert [len(agent.neighbours) for agent in others] == [2, 2]
    assert [len(agent.core.members_met) for agent in others] == [2, 2]
    await until(lambda: service.directory.find(moved.peer.id) == contact_of(moved))
    await until(lambda: len(service.directory) == 3)


async def test_a_restarted_agent_finds_its_old_neighbours_without_the_bootstrap_service(club):
    service, store = await club.bootstrap(), MemoryStore()
    other, agent = await club.agent(), await club.agent(store=store)
    await until(lambda: len(agent.neighbours))
    await service.close()
    await agent.stop()
    again = await club.agent(invitation=agent.invitation, store=store)
    await exchanging([again, other])
    assert again.status()["bootstrap"] == "waiting"


async def test_agents_that_cannot_be_dialled_take_part_and_know_it(club):
    service = await club.bootstrap()
    hub = await club.agent(9.0)
    hidden = [await club.agent(dial_out_only=True), await club.agent(advertise=f"127.0.0.1:{free_port()}")]
    await until(lambda: agreed([hub, *hidden]))
    assert [agent.status()["reachable"] for agent in (hub, *hidden)] == [True, False, False]
    assert f"Forward TCP port {hidden[1].port}" in hidden[1].status()["advice"]
    assert hub.peer in hidden[0].core.members_met
    assert len(service.directory) == 1
    assert len(hub.neighbours) == 0
    assert hub.status()["waiting_for"] is None


async def test_the_advertised_address_of_a_port_forwarder_is_the_one_used(club):
    forwarded = []

    async def pump(reader, writer):
        try:
            while chunk := await reader.read(1 << 16):
                writer.write(chunk)
        except ConnectionError:
            pass
        finally:
            writer.close()

    async def forward(reader, writer):
        forwarded.append(writer)
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", inside.port)
        await asyncio.gather(pump(reader, inner_writer), pump(inner_reader, writer))

    forwarder = await asyncio.start_server(forward, "127.0.0.1", 0)
    outside = f"127.0.0.1:{forwarder.sockets[0].getsockname()[1]}"
    await club.bootstrap()
    inside = await club.agent(advertise=outside)
    caller = await club.agent(dial_out_only=True)
    await exchanging([caller])
    assert caller.neighbours.contacts == [(inside.peer.id, outside)]
    forwarder.close()
    await inside.close()
    await until(lambda: all(writer.is_closing() for writer in forwarded))


async def test_a_wildcard_is_never_advertised(club):
    service = await club.bootstrap()
    agent = await club.quiet(club.make_agent())
    agent.settings = local(host="0.0.0.0")
    await agent.register()
    assert service.directory.find(agent.peer.id).address == f"127.0.0.1:{agent.port}"
    for wildcard in ("0.0.0.0", "[::]:80", "0"):
        with pytest.raises(ValidationError, match="advertise"):
            local(advertise=wildcard)


@pytest.mark.parametrize(
    ("address", "teller", "usable"),
    [
        ("192.0.2.7:7441", "192.0.2.1", True),
        ("[2001:db8::1]:7441", "192.0.2.1", True),
        ("films.example:7441", "192.0.2.1", True),
        ("127.0.0.1:7441", "::ffff:127.0.0.1", True),
        ("127.0.0.1:7441", "192.0.2.1", False),
        ("localhost:7441", "192.0.2.1", False),
        ("2130706433:7441", "192.0.2.1", False),
        ("169.254.0.1:80", "192.0.2.1", False),
        ("224.0.0.1:80", "192.0.2.1", False),
        ("films.example:7441/path", "192.0.2.1", False),
        ("films..example:7441", "192.0.2.1", False),
        ("films.example:70000", "192.0.2.1", False),
        ("films.example", "192.0.2.1", False),
    ],
)
def test_which_gossiped_addresses_may_be_dialled(address, teller, usable):
    assert may_dial(address, teller) == usable


async def test_the_bootstrap_service_locates_one_member(club):
    await club.bootstrap()
    seeker, sought = await club.member(), await club.member()
    assert await seeker.locate(sought.peer.id) is None
    await sought.register()
    assert await seeker.locate(sought.peer.id) == contact_of(sought)


def test_the_directory_forgets_members_who_stop_registering():
    directory = Directory(Random(0))
    for name in range(10):
        directory.put(Contact(str(name), "host:1"), expires=name)
    assert {contact.id for contact in directory.sample(24, now=6.5)} == {"7", "8", "9"}
    assert (len(directory), directory.find("8"), directory.find("2")) == (3, ("8", "host:1"), None)
