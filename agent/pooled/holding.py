"""The model that an agent holds, and the one that it recommends from."""

import numpy as np

from peermf.agent.pooled import lineage
from peermf.agent.pooled.packing import pack_model, unpack_model
from peermf.learning.history import Floats, History
from peermf.learning.losses import Loss
from peermf.learning.model import Model, explained, fit_vector
from peermf.learning.pool import Sums
from peermf.learning.step import next_model
from peermf.protocol import limits
from peermf.protocol.errors import Refusal
from peermf.protocol.pooled import Standing

# Younger copies of one model can differ by more noise than a fingerprint allows.
RECOGNISABLE = 3
SUDDEN_CHANGE = 0.8


class Holding:
    def __init__(self, model: Model, loss: Loss, cycle: int = 0, line: int = 0) -> None:
        self._loss = loss
        self._previous: Standing | None = None
        self._served = model
        self._served_print = lineage.fingerprint(model.factors)
        self._fitted: tuple[Model, History, Floats] | None = None
        self.take(model, cycle, line)

    def take(self, model: Model, cycle: int, line: int) -> None:
        self.model = model
        self.standing = Standing(
            items=model.factors.shape[1],
            cycle=min(cycle, limits.MAX_CYCLE),
            line=line,
            members=model.members,
            fingerprint=lineage.fingerprint(model.factors),
        )
        self._previous = None
        served = self._served
        if served.maturity < RECOGNISABLE or served.factors.shape != model.factors.shape or self._gradual():
            self._serve()

    def step(self, sums: Sums, line: int, start: Model | None) -> None:
        previous = self.standing
        try:
            with np.errstate(all="ignore"):
                model = next_model(self.model, sums, self._loss, start)
            # Sums that a member has forged must not leave a model that cannot be stored or sent.
            unpack_model(pack_model(model), len(model.factors))
        except (ArithmeticError, ValueError, Refusal):
            model = self.model
        self.take(model, previous.cycle + 1, line)
        self._previous = previous

    def grow(self, items: int) -> None:
        self.take(self.model.grown(items), self.standing.cycle, self.standing.line)

    def is_same(self, theirs: Standing) -> bool:
        ours = self.standing
        return (theirs.cycle, theirs.line) == (ours.cycle, ours.line) and self.resembles(theirs)

    def resembles(self, theirs: Standing) -> bool:
        if self.model.maturity < RECOGNISABLE:
            return True
        return lineage.likeness(theirs.fingerprint, self.standing.fingerprint) > lineage.ALIKE

    def is_previous(self, theirs: Standing) -> bool:
        ours = self._previous
        return ours is not None and (theirs.cycle, theirs.line) == (ours.cycle, ours.line)

    def served(self, history: History) -> Model:
        """A sudden new model is used only if it explains the history about as well. Peers cannot see this."""
        if (
            self._served is not self.model
            and self._merit(self.model, history) >= self._merit(self._served, history) / 2
        ):
            self._serve()
        return self._served

    def vector(self, history: History) -> Floats:
        model = self.served(history)
        if self._fitted is None or self._fitted[0] is not model or self._fitted[1] is not history:
            self._fitted = (model, history, fit_vector(model, self._loss, history))
        return self._fitted[2]

    def _gradual(self) -> bool:
        return lineage.likeness(self._served_print, self.standing.fingerprint) > SUDDEN_CHANGE

    def _serve(self) -> None:
        self._served, self._served_print, self._fitted = self.model, self.standing.fingerprint, None

    def _merit(self, model: Model, history: History) -> float:
        return explained(model, self._loss, history, fit_vector(model, self._loss, history))
