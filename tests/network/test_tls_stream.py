"""A node's connections share TLS buffers, so nothing of one may reach another."""

import asyncio
import os

import pytest

from peermf.node import listener, tls_stream
from support.network import contact_of, until


async def echoing(club):
    async def echo(peer, body):
        return body

    node = await club.member()
    node.route("echo", echo, 1 << 20)
    return node


async def test_messages_that_overlap_stay_apart(club):
    nodes = [await echoing(club) for _ in range(3)]
    calls = [
        (caller, callee, os.urandom(size))
        for size in (0, 1, 16_384, 16_385, 900_000)
        for caller in nodes
        for callee in nodes
    ]
    replies = await asyncio.gather(
        *(caller.request(contact_of(callee), "echo", body, len(body)) for caller, callee, body in calls)
    )
    assert [reply.body for reply in replies] == [body for _, _, body in calls]


@pytest.mark.parametrize("stray", [b"not TLS at all " * 2000, b"\x16\x03\x01\x02\x00half a record"])
async def test_what_a_stranger_leaves_unread_reaches_no_other_connection(club, stray):
    caller, callee = await club.member(), await echoing(club)
    await caller.request(contact_of(callee), "echo", b"before", 9)
    _, writer = await asyncio.open_connection("127.0.0.1", callee.port)
    writer.write(stray)
    await asyncio.sleep(0.05)
    assert (await caller.request(contact_of(callee), "echo", b"after", 9)).body == b"after"
    assert caller.traffic.handshakes == 1
    writer.close()


async def test_a_silent_handshake_is_given_up(club, monkeypatch):
    monkeypatch.setattr(listener, "LONGEST_HANDSHAKE", 0.01)
    reader, writer = await asyncio.open_connection("127.0.0.1", (await club.member()).port)
    await until(reader.at_eof)
    writer.close()


async def test_a_closed_connection_ends_though_the_other_side_reads_nothing(club, monkeypatch):
    monkeypatch.setattr(tls_stream, "CLOSING_SECONDS", 0.05)
    caller, callee = await club.member(), await echoing(club)
    await caller.request(contact_of(callee), "echo", b"", 0)
    (handler,) = callee._server.connections
    (link,) = caller._client._links.values()
    link._idle[0].transport.pause_reading()
    handler.transport.write(bytes(20_000_000))
    handler.transport.close()
    await until(lambda: not callee._server.connections)
