import msgpack
import numpy as np
import pytest
from pydantic import ValidationError

from peermf.agent.core import REQUEST_ID_BYTES
from peermf.agent.direct import configured_loss
from peermf.agent.rules import make_core
from peermf.learning.history import NO_HISTORY, History
from peermf.protocol import limits
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.peer import Peer
from peermf.protocol.settings import ModelSettings

ITEMS, RANK = 40, 4
PEERS = [Peer(f"peer{number}", number + 1) for number in range(64)]


def likes(*items):
    return History(np.array(items, np.intp), np.ones(len(items), np.float32))


def swarm(histories, loss="wmf", items=ITEMS, rank=RANK, **direct):
    settings = ModelSettings(rule="direct", loss=loss, rank=rank, direct=direct)
    return [make_core(settings, items, history, bytes([n]) * 32) for n, history in enumerate(histories)]


def pair(**direct):
    return swarm([likes(0, 1, 2), likes(30, 31)], **direct)


def exchange(cores, caller=0, callee=1):
    """Returns every message, decoded."""
    messages = []
    request = cores[caller].call(PEERS[callee], 0)
    while request is not None:
        reply = cores[callee].answer(PEERS[caller], request, 0)
        messages += [request[REQUEST_ID_BYTES:], reply]
        request = cores[caller].hear(reply, 0)
    assert max(map(len, messages)) <= limits.exchange_body_limit(*cores[0].factors.shape)
    return [msgpack.unpackb(message) for message in messages]


def train(cores, rounds):
    random = np.random.default_rng(0)
    for _ in range(rounds):
        order = random.permutation(len(cores))
        for caller, callee in zip(order[::2], order[1::2], strict=False):
            exchange(cores, caller, callee)
    return cores


def two_tastes(**options):
    """Even users like six of items 0-7 and odd users six of 8-15."""
    random = np.random.default_rng(1)
    histories = [likes(*(8 * (user % 2) + random.permutation(8)[:6])) for user in range(24)]
    return swarm(histories, settle_rounds=60, **options)


def rows_of(message):
    return set(np.frombuffer(message["rows"], "<u4").tolist())


@pytest.mark.parametrize("loss", ["wmf", "bpr"])
@pytest.mark.parametrize(
    "options", [{}, {"cross_loss": 0}, {"compression": 2}, {"compression": 2, "shared_items": "rated"}]
)
def test_agents_find_the_rest_of_their_taste(loss, options):
    cores = train(two_tastes(loss=loss, **options), 60)
    hits = [item // 8 == user % 2 for user, core in enumerate(cores) for item in core.recommend(2)[0]]
    assert np.mean(hits) > 0.9


@pytest.mark.parametrize(
    ("options", "legs"),
    [
        ({}, ["factors", "gradient"]),
        ({"cross_loss": 0}, ["factors"]),
        ({"compression": 4, "shared_items": "rated"}, ["items", "factors", "gradient"]),
    ],
)
def test_legs(options, legs):
    cores = pair(**options)
    assert [message["leg"] for message in exchange(cores)] == [leg for leg in legs for _ in range(2)]
    assert [core.exchanges for core in cores] == [1, 1]


def test_gossip_leaves_both_with_the_mean():
    cores = pair(cross_loss=0)
    sent = [np.frombuffer(message["values"], "<i2") / 4096 for message in exchange(cores)]
    assert np.abs(sent[0] - sent[1]).max() > 0.01
    for core in cores:
        np.testing.assert_allclose(core.factors.ravel(), np.mean(sent, axis=0), atol=2e-4)


def test_without_consensus_only_the_partners_gradient_moves_the_factors():
    cores = pair(consensus=0, step=0.1, cross_loss=2)
    request, _, _, gradient = exchange(cores)
    expected = np.frombuffer(request["values"], "<i2").reshape(ITEMS, RANK) / 4096
    expected[sorted(rows_of(gradient))] -= 0.2 * np.frombuffer(gradient["values"], "<f4").reshape(-1, RANK)
    np.testing.assert_allclose(cores[0].factors, expected, atol=2e-4)


def test_rated_compression_shares_both_histories_and_nothing_outside_the_agreed_rows():
    _, agreed, *rest = exchange(pair(compression=4, shared_items="rated"))
    assert len(rows_of(agreed)) == ITEMS // 4
    assert rows_of(agreed) >= {0, 1, 2, 30, 31}
    assert all(rows_of(message) <= rows_of(agreed) for message in rest)


def test_one_learn_phase_serves_several_partners():
    cores = pair(partners=3, cross_loss=0, consensus=0)
    sent = [exchange(cores)[0]["values"] for _ in range(4)]
    assert sent[0] == sent[1] == sent[2] != sent[3]


def test_a_repeated_request_merges_once():
    caller, callee = pair()
    request = caller.call(PEERS[1], 0)
    while request is not None:
        reply, after = callee.answer(PEERS[0], request, 0), callee.factors.copy()
        assert callee.answer(PEERS[0], request, 0) == reply
        assert np.array_equal(callee.factors, after)
        request = caller.hear(reply, 0)
    assert callee.exchanges == 1


def test_a_caller_can_answer_others_between_its_legs():
    cores = swarm([likes(0), likes(1), likes(2)])
    request = cores[0].call(PEERS[1], 0)
    while request is not None:
        exchange(cores, 2, 0)
        request = cores[0].hear(cores[1].answer(PEERS[0], request, 0), 0)
    assert [core.exchanges for core in cores] == [3, 1, 2]


def rows(*positions):
    return np.array(positions, "<u4").tobytes()


@pytest.mark.parametrize(
    ("leg", "change"),
    [
        (0, {"values": b"\0" * 6}),
        (0, {"catalogue": ITEMS + 1}),
        (0, {"age": float("nan")}),
        (0, {"rows": rows(1, 2)}),
        (0, {"leg": "items", "rows": rows(1)}),
        (0, {"leg": "gradient", "rows": rows(), "values": b""}),
        (1, {"rows": None}),
        (1, {"rows": b"odd"}),
        (1, {"rows": rows(ITEMS), "values": bytes(4 * RANK)}),
        (1, {"rows": rows(2**31, 1), "values": bytes(8 * RANK)}),
        (1, {"rows": rows(1), "values": np.full(RANK, np.nan, "<f4").tobytes()}),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(leg, change):
    caller, callee = pair()
    request = caller.call(PEERS[1], 0)
    if leg:
        request = caller.hear(callee.answer(PEERS[0], request, 0), 0)
    before = callee.snapshot()
    bad = request[:REQUEST_ID_BYTES] + msgpack.packb(msgpack.unpackb(request[REQUEST_ID_BYTES:]) | change)
    with pytest.raises(Refusal):
        callee.answer(PEERS[0], bad, 0)
    assert callee.snapshot() == before


@pytest.mark.parametrize("loss", ["wmf", "bpr"])
@pytest.mark.parametrize("options", [{}, {"step": 10, "cross_loss": 100, "settle_rounds": 10**6}])
def test_a_tiny_swarm_stays_finite_and_keeps_exchanging(loss, options):
    histories = [likes(0), likes(0, 1), likes(0, 1, 2), NO_HISTORY]
    for core in train(swarm(histories, loss, items=3, rank=15, **options), 500 if options else 2500):
        assert np.isfinite(core.factors @ core.vector).all()


def test_users_who_rate_most_items_do_not_blow_up_wmf():
    random = np.random.default_rng(0)
    chances = [0.8] * 4 + [0.6 / (1 + np.arange(200) / 20)] * 36
    histories = [likes(*np.flatnonzero(random.random(200) < chance)) for chance in chances]
    for core in train(swarm(histories, items=200, rank=20), 40):
        assert np.abs(core.factors).max() < 3
        assert np.abs(core.vector).max() < 3


@pytest.mark.parametrize("loss", ["wmf", "bpr"])
def test_a_newcomer_takes_the_model_and_does_not_dilute_it(loss):
    cores = [*train(two_tastes(loss=loss), 60), *swarm([likes(8, 9, 10)], loss, settle_rounds=60)]
    trained = cores[0].factors.copy()
    exchange(cores, 24, 0)
    np.testing.assert_allclose(cores[0].factors, trained, atol=0.1)
    assert set(cores[24].recommend(3)[0]) < set(range(11, 16))


def test_a_new_history_shows_at_once():
    core = train(two_tastes(), 60)[0]
    core.set_history(likes(8, 9, 10))
    assert set(core.recommend(3)[0]) < set(range(11, 16))
    core.set_history(NO_HISTORY)
    assert not core.vector.any()
    with pytest.raises(ValueError, match="does not fit"):
        core.set_history(likes(ITEMS))


@pytest.mark.parametrize("loss", ["wmf", "bpr"])
def test_popularity_puts_widely_liked_items_first(loss):
    cores = swarm([likes(0, 1, 2 + user) for user in range(20)], loss, settle_rounds=40)
    assert cores[0].popularity is None
    assert set(np.argsort(train(cores, 40)[0].popularity)[-2:]) == {0, 1}


def test_a_snapshot_restores_into_a_longer_catalogue():
    core = train(two_tastes(), 60)[0]
    (restored,) = swarm([core.history], items=ITEMS + 5, settle_rounds=60)
    restored.restore(core.snapshot())
    core.grow(ITEMS + 5)
    assert np.array_equal(restored.factors, core.factors)
    assert set(restored.recommend(2)[0]) == set(core.recommend(2)[0])
    with pytest.raises(UserError, match="saved model"):
        restored.restore(b"rubbish")


@pytest.mark.parametrize("setting", ["step", "consensus", "cross_loss", "compression"])
@pytest.mark.parametrize("value", [-1, float("nan")])
def test_bad_settings_are_named(setting, value):
    with pytest.raises(ValidationError, match=setting):
        pair(**{setting: value})


def test_compression_shortens_the_default_step_but_not_a_chosen_one():
    def step(**direct):
        return configured_loss(ModelSettings(rule="direct", direct=direct)).step

    assert step(compression=16) == pytest.approx(step() / 8)
    assert step(compression=16, step=0.3) == 0.3
