import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from peermf.protocol import codec, limits
from peermf.protocol.errors import Refusal
from peermf.protocol.quantise import pack, quantise, unpack
from support.pooled import ITEMS, REQUEST_ID, SETTINGS, core, peer

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
matrices = arrays(
    np.float32,
    st.tuples(st.integers(1, 7), st.integers(1, 9)),
    elements=st.floats(-32768, 32768, width=32),
)


@seeded
@given(matrices, st.sampled_from([4, 8]))
def test_both_sides_see_the_same_numbers_within_half_a_step(matrix, bits):
    sent = quantise(matrix, bits)
    received = unpack(pack(sent), matrix.shape, bits)
    assert np.array_equal(received.values(), sent.values())
    step = np.abs(matrix).max(axis=0) / (2 ** (bits - 1) - 1)
    assert (np.abs(received.values() - matrix) <= 0.51 * step + 1e-17).all()


def request_fields():
    return msgpack.unpackb(core(0).call(peer(1), 0.0)[len(REQUEST_ID) :])


def with_scale(value):
    scale = int(np.float32(value).view(np.uint32)) >> 16
    return lambda fields: fields["pool"].update(
        values=scale.to_bytes(2, "little") + fields["pool"]["values"][2:]
    )


@pytest.mark.parametrize(
    "spoil",
    [
        with_scale(np.nan),
        with_scale(np.inf),
        with_scale(1e30),
        with_scale(-1),
        lambda fields: fields["pool"].update(values=fields["pool"]["values"][:-1]),
        lambda fields: fields["pool"].update(bits=8),
        lambda fields: fields["pool"].update(bits=0),
        lambda fields: fields["pool"].update(weight=float("nan")),
        lambda fields: fields["pool"].update(weight=1e9),
        lambda fields: fields["pool"].update(spread=-1.0),
        lambda fields: fields["pool"].update(census=b""),
        lambda fields: fields["standing"].update(items=ITEMS + 1),
        lambda fields: fields["standing"].update(cycle=2**62),
        lambda fields: fields.update(age="old"),
        lambda fields: fields.update(unknown=1),
    ],
)
def test_a_bad_request_is_refused_before_any_merge(spoil):
    fields = request_fields()
    spoil(fields)
    callee = core(1)
    with pytest.raises(Refusal):
        callee.answer(peer(0), REQUEST_ID + msgpack.packb(fields), 0.0)
    assert callee.cycle is None


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xc1",
        b"\x91" * 100_000,
        b"\xdd\xff\xff\xff\xff",
        b"\x81\x90\x01",
        b"\xd4\x01\x01",
        b"\xa2\xff\xfe",
    ],
    ids=["empty", "reserved", "nested", "long list", "list as key", "extension", "bad text"],
)
def test_garbage_is_refused(body):
    with pytest.raises(Refusal, match="malformed"):
        core(1).answer(peer(0), REQUEST_ID + body, 0.0)


@seeded
@given(st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_damaged_request_is_refused_or_leaves_a_finite_pool(changes):
    request = bytearray(core(0).call(peer(1), 0.0))
    for position, byte in changes:
        request[position % len(request)] = byte
    callee = core(1)
    try:
        callee.answer(peer(0), bytes(request), 0.0)
    except Refusal:
        assert callee.cycle is None
    else:
        assert callee.cycle is None or np.isfinite(callee.cycle.pool).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_floats_must_be_finite_and_modest(value):
    with pytest.raises(Refusal):
        codec.unpack_floats(codec.pack_floats(np.array([1, value], np.float32)), 2)


def test_the_body_limit_has_room_for_a_model():
    assert len(core(0).snapshot()) < limits.exchange_body_limit(ITEMS, SETTINGS.rank)


def test_a_matrix_larger_than_one_band_is_added_whole():
    quantised = quantise(np.random.default_rng(0).standard_normal((5, 40_000), np.float32), 8)
    total = np.ones((5, 40_000), np.float32)
    quantised.add_to(total, -0.5)
    assert np.array_equal(total, 1 - quantised.values() / 2)
