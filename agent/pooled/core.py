"""The pooled rule's side of an exchange: compare models, then mix pools or fetch the partner's model."""

import numpy as np

from peermf.agent.core import Core, Progress
from peermf.agent.pooled import debt, lineage
from peermf.agent.pooled.contributor import Contributor
from peermf.agent.pooled.crowd import Crowd
from peermf.agent.pooled.cycle import FOLLOWING, LEAST_WEIGHT, Cycle, Offer
from peermf.agent.pooled.duty import Duty, carries
from peermf.agent.pooled.holding import Holding
from peermf.agent.pooled.looks import Looks
from peermf.agent.pooled.packing import DebtPart, Snapshot, pack_model, unpack_model
from peermf.agent.pooled.rest import Rest
from peermf.agent.pooled.safeguards import Safeguards
from peermf.learning.history import Floats, History
from peermf.learning.losses import LOSSES
from peermf.learning.model import initial_model
from peermf.learning.pool import anchor, pool_shape, read_sums
from peermf.protocol import codec, quantise
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.peer import Peer
from peermf.protocol.pooled import ModelPart, PooledMessage, PoolPart
from peermf.protocol.settings import ModelSettings

# Masks added to an older pool would keep everyone waiting, so a late agent only relays.
LATEST_AGE_TO_JOIN = 6
# Calls in a row that mixed nothing: first the agent slows down, then it gives the pool up.
STALLED_CALLS = 16
ABANDONED_CALLS = 32


class PooledCore(Core):
    def __init__(
        self,
        settings: ModelSettings,
        items: int,
        history: History,
        secret: bytes,
        *,
        start: bytes | None = None,
        rest: float = 0.0,
        safeguards: Safeguards | None = None,
    ) -> None:
        super().__init__(settings, items, history, secret)
        if settings.loss not in LOSSES:
            raise UserError(f"unknown loss {settings.loss!r}; choose from {', '.join(LOSSES)}")
        self.loss = LOSSES[settings.loss]
        self.safeguards = safeguards or Safeguards()
        self._start = None
        if start is not None:
            self._start = unpack_model(codec.decode(ModelPart, start), settings.rank).grown(items)
        model = self._start or initial_model(
            items, settings.rank, settings.initial_seed, self.loss.regulariser
        )
        self.holding = Holding(model, self.loss)
        self.crowd = Crowd()
        self.contributor = Contributor(settings, self.loss, self.crowd, self.safeguards, secret)
        self.cycle: Cycle | None = None
        self._votes = lineage.Votes()
        self._rest = Rest(rest)
        self._duty = Duty(self.crowd)
        self._result: PoolPart | None = None
        self._debt: DebtPart | None = None  # from before a restart
        self._saved_a_debt = False
        self._sent: tuple[Cycle, Offer] | None = None
        self._asked_for_model: str | None = None
        self._following_up = False
        self._fruitless_calls = 0
        self._leaving = False

    def _open(self, peer: Peer, now: float) -> bytes:
        self._following_up = False
        self._votes.called()
        self._duty.dialled()
        self._fruitless_calls += 1
        if self._fruitless_calls > ABANDONED_CALLS:
            self._drop_cycle()
        if self.cycle is None and not self._rest.left(now) and self._may_contribute:
            self._enter(age=0)
        return self._message(now, self._send_pool(peer))

    def _answer(self, peer: Peer, request: bytes, now: float) -> bytes:
        message, theirs = self._read(peer, request)
        self._duty.called()
        if message.follow_up and message.settled is None:
            self._adopt(peer, message, now)
            return self._message(now, send_model=message.wants_model)
        same_model, wants_model = self._compare(peer, message, now)
        cycle = self.cycle
        if same_model and cycle and theirs and self.contributor.shows_caller(cycle, peer.id):
            ours = self._offer(cycle, peer, False, theirs.part.role == "take")
            reply = self._message(now, ours)
            self._mix(cycle, peer, False, ours, theirs, now)
        elif same_model and cycle and theirs and not message.follow_up:
            raise Refusal("too-soon", "other partners must come first")
        else:
            reply = self._message(now, wants_model=wants_model, settled=self._result_for(message))
        self.exchanges += not message.follow_up
        return reply

    def _hear(self, peer: Peer, reply: bytes, now: float) -> bytes | None:
        message, theirs = self._read(peer, reply)
        sent, self._sent = self._sent, None
        if sent and theirs:
            # The callee has mixed already, so only doing the same keeps the sum.
            if sent[0] is self.cycle and self.holding.is_same(message.standing):
                self._votes.record(peer.id, None)
                self._mix(sent[0], peer, True, sent[1], theirs, now)
            return None
        if self._following_up:
            self._adopt(peer, message, now)
            return None
        _, wants_model = self._compare(peer, message, now)
        self._following_up = True
        if result := self._result_for(message):
            return self._message(now, self._send_pool(peer), settled=result, follow_up=True)
        if not (wants_model or message.wants_model):
            return None
        return self._message(now, wants_model=wants_model, send_model=message.wants_model, follow_up=True)

    def _send_pool(self, peer: Peer) -> Offer | None:
        cycle, self._sent = self.cycle, None
        if cycle is None or cycle.waiting or not cycle.may_show(peer.id):
            return None
        self._sent = (cycle, self._offer(cycle, peer, True, carries(peer.id, self.holding.standing)))
        return self._sent[1]

    def _offer(self, cycle: Cycle, peer: Peer, dialled: bool, to_carrier: bool) -> Offer:
        # While a call of its own is under way, the pool may be promised to another.
        role = self._duty.role(self.holding.standing, to_carrier and self._sent is None)
        return cycle.offer(peer.id, dialled, role)

    def _result_for(self, message: PooledMessage) -> PoolPart | None:
        return self._result if message.waiting and self.holding.is_previous(message.standing) else None

    def _read(self, peer: Peer, body: bytes) -> tuple[PooledMessage, Offer | None]:
        message = codec.decode(PooledMessage, body)
        if message.standing.items != self.items:
            raise Refusal(
                "catalogue", f"one catalogue has {message.standing.items} items, the other {self.items}"
            )
        self.crowd.note_idle(peer.id, message.idle)
        if message.pool is None or message.age is None:
            return message, None
        return message, self._unpack(message.pool, message.age)

    def _unpack(self, part: PoolPart, age: float) -> Offer:
        shape = pool_shape(self.items, self.settings.rank)
        return Offer(part, quantise.unpack(part.values, shape, part.bits), age)

    def _message(
        self,
        now: float,
        offer: Offer | None = None,
        *,
        settled: PoolPart | None = None,
        wants_model: bool = False,
        send_model: bool = False,
        follow_up: bool = False,
    ) -> bytes:
        message = PooledMessage(
            standing=self.holding.standing,
            idle=self.contributor.retired or not len(self.history.items),
            age=min(self.cycle.age, 1e6) if self.cycle else None,
            rest=self._rest.left(now),
            pool=offer.part if offer else None,
            waiting=self.cycle is not None and self.cycle.waiting,
            settled=settled,
            wants_model=wants_model,
            model=pack_model(self.holding.model) if send_model else None,
            follow_up=follow_up,
        )
        return codec.encode(message)

    def _compare(self, peer: Peer, message: PooledMessage, now: float) -> tuple[bool, bool]:
        """Catch up with the partner if possible. Returns: same model now, and wanting the partner's."""
        theirs = message.standing
        if (cycle := self.cycle) and theirs.cycle == self.holding.standing.cycle + 1:
            if cycle.waiting and message.settled and message.settled.weight >= LEAST_WEIGHT:
                cycle.receive(self._unpack(message.settled, cycle.age))
                self._close(cycle, now, message.settled)
            elif theirs.line == cycle.draw and cycle.settled(FOLLOWING):
                self._close(cycle, now)
        same_model = self.holding.is_same(theirs)
        if same_model or self.holding.is_previous(theirs):
            self._votes.record(peer.id, None)
            if (
                same_model
                and self.cycle is None
                and message.age is not None
                and self._rest.may_cut_short(now)
            ):
                self._enter(message.age)
            return same_model, False
        self._votes.record(peer.id, theirs.line)
        members = theirs.members and self.crowd.believable(theirs.members)
        wanted = self._votes.favour(theirs.line, lineage.outranks(theirs, self.holding.standing, members))
        if wanted:
            self._asked_for_model = peer.id
        return False, wanted

    def _adopt(self, peer: Peer, message: PooledMessage, now: float) -> None:
        if message.model is None or peer.id != self._asked_for_model:
            return
        model = unpack_model(message.model, self.settings.rank, self.items)
        self._asked_for_model = None
        if self.holding.is_same(message.standing):
            return  # it caught up by itself in the meantime
        self.holding.take(model, message.standing.cycle, message.standing.line)
        self._votes.changed_model()
        self._drop_cycle()
        self._rest.begin(model.cycles, now, at_most=message.rest)
        if message.age is not None:
            self._enter(message.age)

    def _enter(self, age: float) -> None:
        model = self.holding.model
        pool = np.zeros(pool_shape(self.items, self.settings.rank), np.float32)
        self.cycle = Cycle(pool, self.crowd, model, self.safeguards.spacing)
        self.cycle.age = age
        self._fruitless_calls = 0
        if age <= LATEST_AGE_TO_JOIN and self._may_contribute:
            pool[:-1, : self.items] = anchor(model, self.loss)
            due = debt.due(self._debt, self.holding.standing.cycle, model)
            self.contributor.join(self.cycle, model, self.history, due)
            self._debt, self.must_save = None, True

    def _mix(self, cycle: Cycle, peer: Peer, dialled: bool, ours: Offer, theirs: Offer, now: float) -> None:
        cycle.mix(peer.id, dialled, ours, theirs)
        self._fruitless_calls = 0
        if cycle.settled() and self._sent is None:
            self._close(cycle, now)
        self.must_save |= self._saved_a_debt or self._at_risk() is not None

    def _at_risk(self) -> Cycle | None:
        """The cycle, if its loss would be worth repaying. A privacy budget leaves no room for that."""
        cycle = self.cycle
        worthwhile = cycle and not self.contributor.budget and self.holding.model.shaken
        return cycle if cycle and worthwhile and debt.is_exposed(cycle) else None

    def _close(self, cycle: Cycle, now: float, received: PoolPart | None = None) -> None:
        self._result = received or (cycle.result() if self._duty.applies(self.holding.standing) else None)
        sums = read_sums(cycle.pool, cycle.weight, cycle.members, self.holding.model, self.loss)
        self.holding.step(sums, cycle.draw, self._start)
        self._votes.changed_model()
        self._drop_cycle()
        self._rest.begin(self.holding.model.cycles, now)

    def _drop_cycle(self) -> None:
        """An unfinished pool is never handed over: with its last mask it would unmask the earlier shares."""
        self.cycle = None
        self._fruitless_calls = 0

    @property
    def _may_contribute(self) -> bool:
        return not self._leaving and self.contributor.obstacle(self.history) is None

    def abandon(self) -> None:
        super().abandon()
        self._sent = None

    def meet(self, peer: Peer) -> None:
        self.crowd.meet(peer)

    def wants(self, peer_id: str) -> bool:
        return self.cycle is None or not self.cycle.merged_lately(peer_id)

    def prefers(self, peer_id: str) -> bool:
        return self._duty.prefers(peer_id, self.holding.standing, self.cycle)

    def identify(self, own_id: str) -> None:
        self._duty.own_id = own_id

    def resting(self, now: float) -> bool:
        if self.cycle:
            return self.cycle.waiting or self._fruitless_calls > STALLED_CALLS
        return self._rest.left(now) > 0 or self.contributor.retired

    def leave(self) -> None:
        self._leaving = True

    @property
    def may_stop(self) -> bool:
        """Leaving mid-cycle takes masks away that others' would have cancelled, and costs them the cycle."""
        cycle = self.cycle
        return cycle is None or cycle.merges == 0 or cycle.waiting or cycle.settled(FOLLOWING)

    @property
    def factors(self) -> Floats:
        return self.holding.served(self.history).factors.T

    @property
    def vector(self) -> Floats:
        return self.holding.vector(self.history)

    @property
    def popularity(self) -> Floats | None:
        model = self.holding.served(self.history)
        return model.curvature if model.maturity else None

    def progress(self) -> Progress:
        budget, count = self.contributor.budget, self.contributor.contributions
        waiting_for = self.contributor.obstacle(self.history)
        if waiting_for is None and self.cycle and self._fruitless_calls > STALLED_CALLS:
            waiting_for = "more members to be online at once"
        return Progress(
            self.holding.standing.cycle, count, waiting_for, budget.spent(count) if budget else None
        )

    def grow(self, items: int) -> None:
        if items != self.items:
            self.items = items
            self._start = self._start and self._start.grown(items)
            self.holding.grow(items)
            self._drop_cycle()

    def snapshot(self) -> bytes:
        standing, model, cycle = self.holding.standing, self.holding.model, self._at_risk()
        self.must_save, self._saved_a_debt = False, cycle is not None
        unpaid = self._debt or (debt.record(cycle, standing.cycle, model, self.loss) if cycle else None)
        snapshot = Snapshot(
            standing=standing,
            model=pack_model(model),
            contributions=self.contributor.contributions,
            looks=self.contributor.looks.to_bytes(),
            rest_until=self._rest.until,
            debt=unpaid,
        )
        return codec.encode(snapshot)

    def restore(self, snapshot: bytes) -> None:
        try:
            stored = codec.decode(Snapshot, snapshot)
            model = unpack_model(stored.model, self.settings.rank).grown(self.items)
            if stored.debt:
                debt.amount(stored.debt, self.settings.rank)
        except Refusal as refusal:
            raise UserError(f"the stored model is damaged or from a later peermf: {refusal.detail}") from None
        self.holding = Holding(model, self.loss, stored.standing.cycle, stored.standing.line)
        self.contributor.contributions = stored.contributions
        self.contributor.looks = Looks(stored.looks)
        self._rest.resume(model.cycles, stored.rest_until)
        self._debt = stored.debt
        self._drop_cycle()
