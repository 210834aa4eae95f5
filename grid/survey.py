"""What a block learns from its neighbours before any fitting: the shared ids, the scale, and mask keys."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from numpy.typing import NDArray

from peermf.data.errors import DataError
from peermf.data.interactions import Interactions
from peermf.data.splits import positions_in
from peermf.grid.talk import SIDES, Doubles, Line, Place, Receive, Send, Talk
from peermf.protocol.errors import Refusal
from peermf.protocol.grid import MAX_ID_LIST_BYTES, pack_ids, unpack_ids

KEY_BYTES = 32


@dataclass(frozen=True)
class Survey:
    ids: list[list[str]]
    """The users of the block's row and the items of its column."""
    mask_keys: list[bytes]
    """By side. Empty except at the two ends of a line that has blocks in between."""
    count: int
    mean: float
    deviation: float
    lowest: float
    highest: float


class Rows(NamedTuple):
    """A block's entries grouped by user, or by item."""

    starts: NDArray[np.int64]
    others: NDArray[np.uint32]
    values: Doubles


def take_survey(place: Place, entries: Interactions, secret: bytes) -> Talk[Survey]:
    ids, keys = [], []
    for side, own in zip(SIDES, (entries.users, entries.items), strict=True):
        ids.append((yield from _unite(place.lines[side], own)))
        keys.append((yield from _agree_key(place.lines[side], secret + bytes([side]))))
    values = entries.values.astype(np.float64)
    count, total = yield from place.total([len(values), values.sum()])
    if count < 1:
        raise DataError("no block of the grid has a rating")
    (squares,) = yield from place.total([np.square(values - total / count).sum()])
    nothing = float(np.finfo(np.float32).max)
    extremes = [values.min(initial=nothing), -values.max(initial=-nothing)]
    lowest, minus_highest = yield from place.total(extremes, np.minimum)
    deviation = float(np.sqrt(abs(squares) / count))
    return Survey(
        ids, keys, int(count), float(total / count), deviation, float(lowest), -float(minus_highest)
    )


def group(entries: Interactions, shared_ids: list[list[str]], offset: float, scale: float) -> list[Rows]:
    """By side, with the values as (value - offset) / scale."""
    indices = []
    own = (entries.users, entries.user_index), (entries.items, entries.item_index)
    for shared, (ids, index) in zip(shared_ids, own, strict=True):
        positions = positions_in(shared, ids)
        # The compiled loops do not check their indices.
        if (positions < 0).any():
            raise Refusal("malformed", "the shared list of ids lacks some of this block's")
        # numpy sorts 16-bit keys in linear time.
        indices.append(positions.astype(np.min_scalar_type(len(shared)))[index])
    values = (entries.values.astype(np.float64) - offset) / scale
    grouped = []
    for side in SIDES:
        order = np.argsort(indices[side], kind="stable")
        starts = np.zeros(len(shared_ids[side]) + 1, np.int64)
        np.cumsum(np.bincount(indices[side], minlength=len(shared_ids[side])), out=starts[1:])
        grouped.append(Rows(starts, indices[1 - side][order].astype(np.uint32), values[order]))
    return grouped


def _unite(line: Line, own: list[str]) -> Talk[list[str]]:
    earlier = [] if line.before is None else unpack_ids((yield Receive(line.before, MAX_ID_LIST_BYTES)))
    # Sorted, so that the order does not tell which block added an id.
    body = pack_ids(sorted([*earlier, *set(own).difference(earlier)]))
    if line.after is not None:
        yield Send(line.after, body)
    return unpack_ids((yield from line.spread(body, MAX_ID_LIST_BYTES)))


def _agree_key(line: Line, secret: bytes) -> Talk[bytes]:
    """Diffie-Hellman between the line's ends, relayed by the blocks in between."""
    if line.length < 3:
        return b""
    private = X25519PrivateKey.from_private_bytes(hashlib.sha256(secret).digest())
    own = private.public_key().public_bytes_raw()
    first = own if line.before is None else (yield Receive(line.before, KEY_BYTES))
    if line.after is not None:
        yield Send(line.after, first)
    last = yield from line.spread(own, KEY_BYTES)
    if line.before is not None and line.after is not None:
        return b""
    try:
        other = X25519PublicKey.from_public_bytes(bytes(last if line.before is None else first))
        return hashlib.sha256(private.exchange(other)).digest()
    except ValueError:
        raise Refusal("malformed", "the other end of the line sent no usable key") from None
