"""Bad input from a member is refused before any merge, in bounded time and memory."""

import asyncio

import numpy as np
import pytest

from peermf.node import listener, server, tls
from peermf.node.identity import host_name
from peermf.node.neighbours import Contact
from peermf.node.wire import Stamp
from peermf.protocol.codec import pack_floats
from peermf.protocol.errors import Refusal
from peermf.protocol.limits import exchange_body_limit
from support.network import Club, agreed, contact_of, until

LIMIT = exchange_body_limit(4, 2)


async def connect(club, agent, invitation=None):
    context = tls.contexts((invitation or club.creator.invite()).identity, club.creator.swarm.root)[1]
    name = host_name(agent.peer.id)
    return await asyncio.open_connection("127.0.0.1", agent.port, ssl=context, server_hostname=name)


def head(club, framing):
    stamp = Stamp.of(club.creator.swarm.description)
    return f"POST /exchange HTTP/1.1\r\nHost: a\r\nPeermf: {stamp}\r\n{framing}\r\n\r\n".encode()


def chunk(size):
    return b"%x\r\n%s\r\n" % (size, bytes(size))


async def refusal_from(reader):
    async with asyncio.timeout(30):
        return await reader.readuntil(b"\r\n\r\n") + await reader.read(300)


async def test_the_body_limit_follows_the_models_size():
    async with Club(items=10_000, rank=128) as club:
        await club.bootstrap()
        agents = await club.agents(2)
        await until(lambda: agreed(agents))
        assert agents[0].traffic.received > 5_000_000


async def test_a_chunked_body_one_byte_over_the_limit_is_refused_while_it_streams(club):
    agent = await club.quiet(club.make_agent())
    reader, writer = await connect(club, agent)
    writer.write(head(club, "Transfer-Encoding: chunked") + chunk(LIMIT) + chunk(1))  # and no last chunk
    assert b"over its limit" in await refusal_from(reader)
    writer.close()


async def test_a_declared_length_over_the_limit_is_refused_unread(club):
    agent = await club.quiet(club.make_agent())
    reader, writer = await connect(club, agent)
    writer.write(head(club, f"Content-Length: {LIMIT + 1}"))
    assert b"over its limit" in await refusal_from(reader)
    writer.close()


async def test_an_endless_body_is_cut_off(club):
    agent = await club.quiet(club.make_agent())
    _, writer = await connect(club, agent)
    writer.write(head(club, "Transfer-Encoding: chunked"))
    async with asyncio.timeout(30):
        while not writer.is_closing():
            writer.write(chunk(4096))
            await asyncio.sleep(0.005)
    assert agent.core.exchanges == 0
    assert agent.traffic.received < 50 * LIMIT


async def test_a_body_that_stalls_is_refused_in_time(club):
    agent = await club.quiet(club.make_agent())
    reader, writer = await connect(club, agent)
    agent.settings = agent.settings.model_copy(update={"timeout": 0.05})
    writer.write(head(club, "Content-Length: 40") + b"half")
    assert b"in time" in await refusal_from(reader)
    writer.close()


async def test_broken_http_leaves_the_agent_working_and_its_log_clean(club):
    agent = await club.quiet(club.make_agent())
    for garbage in (b"\x00\xff" * 50, head(club, "X: " + "x" * 5000), head(club, "Content-Length: -1")):
        reader, writer = await connect(club, agent)
        writer.write(garbage)
        assert b" 400 " in await refusal_from(reader)
        writer.close()
    assert (await (await club.member()).request(contact_of(agent), "ping", b"", 0)).peer == agent.peer


@pytest.mark.parametrize("route", ["exchange", "greet", "description", "new-catalogue", "nowhere"])
async def test_garbage_is_refused_on_every_route(club, route):
    agent, caller = await club.quiet(club.make_agent(1.0)), await club.member()
    arrays = [np.full(8, np.nan), np.full(8, 1e30), np.ones(7)]
    for body in (b"\xc1junk", b"\x91" * 9000, *(bytes(8) + pack_floats(array) for array in arrays)):
        with pytest.raises(Refusal) as refusal:
            await caller.request(contact_of(agent), route, body, 1000)
        assert refusal.value.reason == "malformed"
    assert (agent.core.matrix == 1).all()


async def test_an_oversized_reply_and_a_refusal_with_escapes_do_no_harm(club):
    async def flood(peer, body):
        return bytes(1_000_000)

    async def refuse(peer, body):
        raise Refusal("busy", "\x1b[2Jgone\n")

    caller, callee = await club.member(), await club.member()
    callee.route("flood", flood, 0)
    callee.route("refuse", refuse, 0)
    with pytest.raises(Refusal, match="over its limit of 1000"):
        await caller.request(contact_of(callee), "flood", b"", 1000)
    with pytest.raises(Refusal) as refusal:
        await caller.request(contact_of(callee), "refuse", b"", 1000)
    assert refusal.value.detail == "[2Jgone"


@pytest.mark.parametrize("one_member", [True, False])
async def test_idle_connections_make_way_for_new_ones(club, monkeypatch, one_member):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 5)
    agent, invitation = await club.quiet(club.make_agent()), club.creator.invite()
    streams = [await connect(club, agent, invitation if one_member else None) for _ in range(8)]
    await until(lambda: sum(not writer.is_closing() for _, writer in streams) == (3 if one_member else 5))
    assert not streams[-1][1].is_closing()
    for _, writer in streams:
        writer.close()


async def test_unfinished_handshakes_are_bounded_and_make_way_for_a_member(club, monkeypatch):
    monkeypatch.setattr(listener, "MAX_HANDSHAKES", 3)
    monkeypatch.setattr(listener, "LONGEST_HANDSHAKE", 1000)
    agent, member = await club.quiet(club.make_agent()), await club.member()
    streams = [await asyncio.open_connection("127.0.0.1", agent.port) for _ in range(9)]
    await until(lambda: sum(not reader.at_eof() for reader, _ in streams) == 3)
    assert not streams[-1][0].at_eof()
    assert (await member.request(contact_of(agent), "ping", b"", 0, persist=True)).peer == agent.peer
    for _, writer in streams:
        writer.close()


async def test_a_refusal_reaches_a_caller_that_is_still_sending(club):
    agent, caller = await club.quiet(club.make_agent()), await club.member()
    with pytest.raises(Refusal, match="over its limit"):
        await caller.request(contact_of(agent), "exchange", bytes(30_000_000), 1000)
    assert (await caller.request(contact_of(agent), "ping", b"", 0)).peer == agent.peer


async def test_a_reply_that_nobody_asked_for_ends_the_connection(club):
    hung_up = asyncio.Event()

    async def answer_twice(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n" * 2)
        await asyncio.gather(reader.read(), return_exceptions=True)
        hung_up.set()
        writer.close()

    caller, identity = await club.member(), club.creator.invite().identity
    context = tls.contexts(identity, club.creator.swarm.root)[0]
    async with await asyncio.start_server(answer_twice, "127.0.0.1", 0, ssl=context) as mock:
        contact = Contact(identity.peer.id, f"127.0.0.1:{mock.sockets[0].getsockname()[1]}")
        with pytest.raises(Refusal, match="no stamp"):
            await caller.request(contact, "ping", b"", 0)
        await until(hung_up.is_set)
