"""Who gets in, and what the creator's signature covers."""

import asyncio
import ssl
from dataclasses import replace

import pytest
from cryptography import x509

from peermf.bootstrap.service import Bootstrap
from peermf.node import tls
from peermf.node.announce import announce
from peermf.node.client import Silence
from peermf.node.description import Swarm
from peermf.node.identity import host_name
from peermf.node.invitation import Invitation
from peermf.node.member import Member
from peermf.node.neighbours import Contact
from peermf.node.node import Node
from peermf.node.saved_swarm import newest_swarm
from peermf.protocol import limits
from peermf.protocol.codec import encode, pack_floats
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.settings import ModelSettings
from support.network import Club, MemoryStore, agreed, contact_of, exchanging, local, until


def exchange(caller, agent):
    return caller.request(contact_of(agent), "exchange", bytes(8) + pack_floats(agent.core.matrix), 1000)


async def test_a_member_is_known_by_its_certificate(club):
    agent, caller = await club.quiet(club.make_agent()), await club.member()
    assert (await exchange(caller, agent)).peer == agent.peer
    assert agent.core.members_met == {(caller.peer.id, 2)}


async def test_a_strangers_certificate_is_refused(club):
    agent = await club.quiet(club.make_agent())
    # The stranger trusts this swarm's root, so only the server can be the one to refuse.
    stranger = await club.member(Invitation(club.creator.swarm, Club().creator.invite().identity))
    with pytest.raises(Silence):
        await exchange(stranger, agent)
    assert not agent.was_called
    assert agent.traffic.received == 0


async def test_nothing_is_sent_to_a_stranger_or_to_the_wrong_member(club):
    caller, other = await club.member(), await club.member()
    stranger = await club.member(Invitation(club.creator.swarm, Club().creator.invite().identity))
    for contact in (contact_of(stranger), Contact(caller.peer.id, other.address)):
        with pytest.raises(Silence, match="certificate"):
            await caller.request(contact, "ping", b"secret", 0)
    assert caller.traffic.sent == 0


@pytest.mark.parametrize("kind", ["plaintext", "no certificate", "TLS 1.2"])
async def test_only_mutual_tls_13_gets_an_answer(club, kind):
    agent = await club.quiet(club.make_agent())
    context = tls.contexts(club.creator.invite().identity, club.creator.swarm.root)[1]
    if kind == "TLS 1.2":
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_2
    elif kind == "no certificate":
        context = ssl.create_default_context(cadata=club.creator.swarm.root)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    options = {} if kind == "plaintext" else {"ssl": context, "server_hostname": host_name(agent.peer.id)}
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", agent.port, **options)
        writer.write(b"POST /ping HTTP/1.1\r\nHost: a\r\n\r\n")
        answer = await reader.read(100)
        writer.close()
    except OSError:
        answer = b""
    assert b"HTTP" not in answer


async def test_a_bootstrap_identity_cannot_exchange_and_roles_cannot_be_swapped(club):
    agent = await club.quiet(club.make_agent())
    service = await club.quiet(Node(club.creator.invite_service(), local()))
    with pytest.raises(Refusal, match="no such route"):
        await exchange(service, agent)
    assert not agent.core.members_met
    with pytest.raises(UserError, match="for a bootstrap service"):
        Member(club.creator.invite_service(), local())
    with pytest.raises(UserError, match="member's invitation"):
        Bootstrap(club.creator.invite(), local())


def test_certificates_outlast_any_clock():
    invitation = Club().creator.invite()
    for blob in (invitation.swarm.root, invitation.identity.certificate):
        certificate = x509.load_der_x509_certificate(blob)
        assert (certificate.not_valid_before_utc.year, certificate.not_valid_after_utc.year) == (1970, 9999)


async def test_another_protocol_version_gets_a_clear_refusal(club, monkeypatch):
    await club.bootstrap()
    monkeypatch.setattr(limits, "PROTOCOL_VERSION", limits.PROTOCOL_VERSION + 1)
    agent = await club.agent()
    await until(lambda: agent.rejection)
    assert "upgrade the older peermf" in agent.status()["waiting_for"]


async def test_other_settings_get_a_clear_refusal(club):
    agent = await club.quiet(club.make_agent())
    club.creator.amend(settings=ModelSettings(rank=2, loss="bpr"))
    with pytest.raises(Refusal, match="different model settings"):
        await exchange(await club.member(), agent)
    assert agent.refusals_given == {"settings": 1}
    assert agent.core.exchanges == 0


async def test_a_revocation_told_to_one_member_spreads_to_all(club):
    service = await club.bootstrap()
    *honest, outcast = await club.agents(5)
    await until(lambda: all(len(agent.neighbours) == 4 for agent in honest))
    await service.close()
    club.creator.revoke(outcast.peer.id)
    assert (await announce(club.creator, [honest[0].address])).reached == [honest[0].address]
    await until(lambda: all(agent.swarm.description.version == 2 for agent in honest))
    await until(lambda: "revoked" in (outcast.status()["waiting_for"] or ""))
    frozen = outcast.core.exchanges
    await exchanging(honest, 10)
    assert outcast.core.exchanges == frozen
    assert not any(outcast.peer.id in agent.neighbours for agent in honest)


@pytest.mark.parametrize("told", ["the bootstrap service", "an agent that only dials out"])
async def test_a_longer_catalogue_spreads_and_keeps_what_was_learned(club, told):
    await club.bootstrap()
    store = MemoryStore()
    agents = [
        await club.agent(3.0, store=store),
        await club.agent(3.0),
        await club.agent(3.0, dial_out_only=True),
    ]
    await exchanging(agents)
    longer = bytes(range(256)) * 2000
    club.creator.publish(longer, 6)
    if told == "the bootstrap service":
        await announce(club.creator, [])
    else:
        agents.append(await club.agent(3.0, dial_out_only=True))
        agents[-1].core.matrix[4:] = 0
    await until(lambda: all(agent.swarm.catalogue == longer for agent in agents))
    await exchanging(agents)
    assert agreed(agents)
    assert agents[0].core.matrix[:, 0].tolist() == [3, 3, 3, 3, 0, 0]
    assert newest_swarm(agents[0].invitation, store).catalogue == longer


async def test_a_member_cannot_forge_or_roll_back_a_description(club):
    first = club.creator.swarm
    club.creator.amend(interval=5)
    agent, liar = await club.quiet(club.make_agent()), await club.member()
    forged = Swarm.sign(
        Club().creator.root, first.description.model_copy(update={"version": 9}), first.catalogue, None
    )
    with pytest.raises(Refusal, match="not signed"):
        await liar.request(contact_of(agent), "description", encode(forged.signed), 9999)
    await liar.request(contact_of(agent), "description", encode(first.signed), 9999)
    club.creator.publish(b"the real one", 9)
    await liar.request(contact_of(agent), "description", encode(club.creator.swarm.signed), 9999)
    with pytest.raises(Refusal, match="not the one that the creator signed"):
        await liar.request(contact_of(agent), "new-catalogue", b"a false one!", 0)
    assert agent.swarm.description.version == 2


def test_a_damaged_invitation_is_named_as_such():
    invitation = Club().creator.invite()
    blob = invitation.to_bytes()
    assert Invitation.from_bytes(blob) == invitation
    other_key = replace(invitation, identity=replace(invitation.identity, key=bytes(32))).to_bytes()
    for damaged in (b"", b"user,item\n", blob[:-9], blob.replace(b"first cat", b"other cat"), other_key):
        with pytest.raises(UserError, match="the invitation"):
            Invitation.from_bytes(damaged)
    with pytest.raises(UserError, match="another version"):
        Invitation.from_bytes(blob.replace(b"\xa6format\x01", b"\xa6format\x02"))
