"""The `direct` rule: Algorithms 1 and 2 of Duriakova et al. Its messages give the user away.

An exchange has up to three legs, each a request and a reply of the same kind:

    items     agree on the rows to share; only when compressing by rated items
    factors   both send those rows of Q, and move towards each other
    gradient  both send their own loss's gradient at the other's Q; not with gossip alone
"""

from dataclasses import replace
from functools import lru_cache
from random import Random
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from peermf.agent.core import Core, Progress
from peermf.learning import direct
from peermf.learning.direct_losses import SAMPLED, SampledLoss
from peermf.learning.history import Floats, History, Indices
from peermf.learning.sgd import LIMIT
from peermf.protocol import codec
from peermf.protocol.direct import DirectMessage, pack_rows, unpack_fixed, unpack_rows
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.peer import Peer
from peermf.protocol.settings import ModelSettings

Leg = Literal["items", "factors", "gradient"]

SNAPSHOT_VERSION = 1
MOST_OWED_GRADIENTS = 32
NEWCOMER_GAP = 20


class Snapshot(codec.Message):
    """Without p, which is fitted again."""

    version: int
    age: float
    factors: bytes


class DirectCore(Core):
    def __init__(
        self, settings: ModelSettings, items: int, history: History, secret: bytes, start: bytes | None = None
    ) -> None:
        super().__init__(settings, items, history, secret)
        self._options = settings.direct
        self._loss = configured_loss(settings)
        self._seeds = Random(secret + b"direct")
        self._random = np.random.default_rng(self._seeds.getrandbits(256))
        self._q = _initial_factors(items, settings.rank, settings.initial_seed).copy()
        self._p: Floats = np.float32(0.1) * self._random.standard_normal(settings.rank, np.float32)
        self.set_history(history)
        self._p_is_stale = len(history.items) == 0
        self._age = 0.0
        """Rounds of learning in these factors, whoever did them; it sets the step."""
        self._merges = 0
        self._learned_at = -self._options.partners
        self._awaited: Leg = "factors"
        self._offered: Indices | None = None
        self._owed: dict[str, bytes] = {}
        """Gradient replies for callers that are between their two legs."""
        if start is not None:
            self._take(start, self._options.settle_rounds)

    def _open(self, peer: Peer, now: float) -> bytes:
        if self._options.compression == 1:
            return self._offer_factors(None)
        if self._options.shared_items == "random":
            return self._offer_factors(self._resized(np.empty(0, np.intp), self._shared_rows))
        # Padded to half the rows, which leaves the callee room for its own.
        size = min(max(len(self.history.items), self._shared_rows // 2), self._shared_rows)
        self._awaited = "items"
        return self._message("items", self._resized(self.history.items, size))

    def _answer(self, peer: Peer, request: bytes, now: float) -> bytes:
        message, rows = self._decode(request)
        if message.leg == "items":
            if rows is None or self._options.shared_items != "rated":
                raise Refusal("malformed", "this swarm does not choose rows by rated items")
            union = np.union1d(rows, self.history.items)
            return self._message("items", self._resized(union, self._shared_rows))
        if message.leg == "gradient":
            if peer.id not in self._owed:
                raise Refusal("expired", "a gradient must follow an exchange of factors")
            self._apply_gradient(message, rows)
            self.exchanges += 1
            return self._owed.pop(peer.id)

        theirs = self._unpack_factors(message, rows)
        reply = self._factors_message(rows)
        gradient = self._merge(theirs, rows, message.age)
        if gradient is None:
            self.exchanges += 1
        else:
            self._owed[peer.id] = gradient
            if len(self._owed) > MOST_OWED_GRADIENTS:
                del self._owed[next(iter(self._owed))]
        return reply

    def _hear(self, peer: Peer, reply: bytes, now: float) -> bytes | None:
        message, rows = self._decode(reply)
        if message.leg != self._awaited:
            raise Refusal("malformed", f"expected {self._awaited}, not {message.leg}")
        if message.leg == "items":
            self._check_size(rows)
            return self._offer_factors(rows)
        if message.leg == "gradient":
            self._apply_gradient(message, rows)
            return None
        theirs = self._unpack_factors(message, rows)
        if rows is not None and self._offered is not None and not np.array_equal(rows, self._offered):
            raise Refusal("malformed", "the reply holds other rows than the request")
        self._awaited = "gradient"
        return self._merge(theirs, rows, message.age)

    def _offer_factors(self, rows: Indices | None) -> bytes:
        self._awaited, self._offered = "factors", rows
        return self._factors_message(rows)

    def _factors_message(self, rows: Indices | None) -> bytes:
        """Runs the learn phase first, if one is due."""
        if self._merges - self._learned_at >= self._options.partners:
            self._learned_at = self._merges
            direct.preload(self._q)
            self._loss.learn(self.vector, self._q, self.history, self._step, self._seeds.getrandbits(63))
        shared = self._q if rows is None else self._q.take(rows, axis=0)
        return self._message("factors", rows, direct.to_fixed(shared).tobytes())

    def _merge(self, theirs: direct.Fixed, rows: Indices | None, their_age: float) -> bytes | None:
        """Returns the message with the cross-loss gradient, unless the swarm only gossips."""
        their_age = min(their_age, self._options.settle_rounds)
        weight = self._consensus_weight(their_age)
        if rows is None:
            at, shared = direct.approach(self._q, theirs, weight), _every(self.items)
        else:
            # Own rows stand in for those not sent: a BPR pair may have one item on each side.
            at, shared, own = self._q.copy(), np.zeros(self.items, np.bool_), self._q.take(rows, axis=0)
            at[rows], shared[rows] = direct.approach(own, theirs, weight), True
            self._q[rows] = own
        self._merges += 1
        self._age += weight * (their_age - self._age) / self._options.compression + 1 / self._options.partners
        self._age = min(self._age, self._options.settle_rounds)
        self._p_is_stale |= weight == 1
        if self._loss.cross_loss == 0:
            return None
        step, seed = self._step * self._loss.cross_loss, self._seeds.getrandbits(63)
        touched, by_q, by_p = self._loss.gradients(self.vector, at, self.history, shared, step, seed)
        self._p = (self._p - np.float32(step) * by_p).clip(-LIMIT, LIMIT)
        return self._message("gradient", touched, codec.pack_floats(by_q))

    def _consensus_weight(self, their_age: float) -> float:
        """A newcomer takes a trained partner's factors; an average would halve them."""
        young, old = sorted((self._age, their_age))
        if self._options.consensus > 0 and old > 2 * young + NEWCOMER_GAP:
            return float(self._age == young)
        return self._options.consensus / 2

    def _apply_gradient(self, message: DirectMessage, rows: Indices | None) -> None:
        if rows is None:
            raise Refusal("malformed", "a gradient names its rows")
        gradient = codec.unpack_floats(message.values, len(rows), self.settings.rank)
        direct.step_rows(self._q, rows, gradient, self._step * self._loss.cross_loss)

    def _message(self, leg: Leg, rows: Indices | None, values: bytes = b"") -> bytes:
        packed = None if rows is None else pack_rows(rows)
        return codec.encode(
            DirectMessage(leg=leg, catalogue=self.items, age=self._age, rows=packed, values=values)
        )

    def _decode(self, body: bytes) -> tuple[DirectMessage, Indices | None]:
        message = codec.decode(DirectMessage, body)
        if message.catalogue != self.items:
            raise Refusal("catalogue", f"the peer has {message.catalogue} items, this agent {self.items}")
        return message, None if message.rows is None else unpack_rows(message.rows, self.items)

    def _unpack_factors(self, message: DirectMessage, rows: Indices | None) -> direct.Fixed:
        self._check_size(rows)
        return unpack_fixed(message.values, self._shared_rows, self.settings.rank)

    def _check_size(self, rows: Indices | None) -> None:
        expected = None if self._options.compression == 1 else self._shared_rows
        if (None if rows is None else len(rows)) != expected:
            raise Refusal("settings", f"this swarm shares {self._shared_rows} rows in an exchange")

    def _resized(self, rows: Indices, size: int) -> Indices:
        return direct.resized(rows, size, self.items, self._random)

    def _take(self, factors: bytes, age: float) -> None:
        known = codec.unpack_floats(factors, -1, self.settings.rank)[: self.items]
        self._q[: len(known)] = known.clip(-LIMIT, LIMIT)
        self._age = float(age)
        self._p_is_stale = True

    @property
    def _shared_rows(self) -> int:
        return -(-self.items // self._options.compression)

    @property
    def _step(self) -> float:
        return self._loss.step * direct.annealing(self._age, self._options.settle_rounds)

    @property
    def factors(self) -> Floats:
        return self._q

    @property
    def vector(self) -> Floats:
        if self._p_is_stale:
            self._p, self._p_is_stale = self._loss.fit(self._q, self.history), False
        return self._p

    @property
    def popularity(self) -> Floats | None:
        return direct.principal_scores(self._q) if self._age > 0 else None

    def set_history(self, history: History) -> None:
        # The compiled kernels index with these unchecked.
        rated = history.items
        if len(rated) != len(history.strengths) or ((rated < 0) | (rated >= self.items)).any():
            raise ValueError("the history does not fit the catalogue")
        super().set_history(history)
        self._p_is_stale = True

    def progress(self) -> Progress:
        return Progress(cycle=int(self._age), contributions=self._merges)

    def grow(self, items: int) -> None:
        initial = _initial_factors(items, self.settings.rank, self.settings.initial_seed)
        self._q = np.vstack([self._q, initial[self.items :]])
        self.items = items

    def snapshot(self) -> bytes:
        self.must_save = False
        factors = codec.pack_floats(self._q)
        return codec.encode(Snapshot(version=SNAPSHOT_VERSION, age=self._age, factors=factors))

    def restore(self, snapshot: bytes) -> None:
        try:
            saved = codec.decode(Snapshot, snapshot)
            if saved.version != SNAPSHOT_VERSION:
                raise UserError(f"the saved model has format {saved.version}, not {SNAPSHOT_VERSION}")
            self._take(saved.factors, saved.age)
        except Refusal as refusal:
            raise UserError(f"the saved model cannot be read: {refusal.detail}") from None


def configured_loss(settings: ModelSettings) -> SampledLoss:
    if settings.loss not in SAMPLED:
        raise UserError(f"the direct rule has only {' and '.join(SAMPLED)}; {settings.loss!r} needs pooled")
    names = {"step", "cross_loss", "regulariser", "negatives", "confidence"}
    loss = SAMPLED[settings.loss]
    # Rows that are seldom shared drift apart for longer, so each step must be shorter.
    loss = replace(loss, step=loss.step / settings.direct.compression**0.75)
    return replace(loss, **settings.direct.model_dump(include=names, exclude_none=True))


@lru_cache(maxsize=1)
def _initial_factors(items: int, rank: int, seed: int) -> Floats:
    """The same public draw on every agent; a longer catalogue only adds rows."""
    return np.float32(0.1) * np.random.default_rng(seed).standard_normal((items, rank), np.float32)


@lru_cache(maxsize=1)
def _every(items: int) -> NDArray[np.bool_]:
    return np.ones(items, np.bool_)
