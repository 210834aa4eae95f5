"""Whether an agent contributes to a cycle, and under how much noise."""

import math

from peermf.agent.pooled.crowd import Crowd
from peermf.agent.pooled.cycle import Cycle
from peermf.agent.pooled.looks import Looks
from peermf.agent.pooled.safeguards import Safeguards
from peermf.agent.pooled.shares import Shares
from peermf.learning import budget, census, noise
from peermf.learning.history import Floats, History
from peermf.learning.losses import Loss
from peermf.learning.model import Model, affordable_rank
from peermf.learning.pool import contribute
from peermf.protocol.pooled import CENSUS_DRAWS
from peermf.protocol.settings import ModelSettings

# Merges for which the last share waits to hear of more contributors, before it pays for their lack in noise.
PATIENCE = 2


class Contributor:
    def __init__(
        self, settings: ModelSettings, loss: Loss, crowd: Crowd, safeguards: Safeguards, secret: bytes
    ) -> None:
        self.contributions = 0
        """Over the member's lifetime. Masks and the budget follow it, so it is stored before each is sent."""
        self.looks = Looks()
        self.budget = None if settings.epsilon is None else budget.Budget(settings.epsilon, settings.delta)
        self._mask_noise = settings.mask_noise if safeguards.masks else 0.0
        self._loss = loss
        self._crowd = crowd
        self._safeguards = safeguards
        self._noise = noise.NoiseStream(secret)

    @property
    def retired(self) -> bool:
        return self.budget is not None and not self.budget.allows(self.contributions)

    def obstacle(self, history: History) -> str | None:
        met, needed = len(self._crowd), self._safeguards.crowd
        if self.retired:
            return "nothing: its privacy budget is spent, so it only relays"
        if met < needed:
            return f"a crowd to hide in: {met} of {needed} other members with ratings met lately"
        # Contributing zeros would make the few who have ratings believe that they had cover.
        return None if len(history.items) else "a first rating"

    def shows_caller(self, cycle: Cycle, peer_id: str) -> bool:
        """Whether a peer that called may see the pool now. If so, the look is counted against it."""
        if not cycle.may_show(peer_id) or (cycle.shares and cycle.shares.withheld_from(peer_id)):
            return False
        rationed = self._safeguards.ration_looks and cycle.fresh
        return not rationed or self.looks.take(peer_id, self._crowd.invited)

    def join(self, cycle: Cycle, model: Model, history: History, debt: Floats | None) -> None:
        self.contributions += 1
        self.looks.begin(self.contributions)
        bounds = budget.BOUNDS if self.budget else self._safeguards.bounds
        growth = noise.mask_growth(self.contributions) if self._safeguards.growing_masks else 1.0
        members = self._crowd.believable(model.members or math.inf)
        if model.maturity == 0:
            model = model.with_live_rank(affordable_rank(members))
        shares = Shares(
            contribute(model, self._loss, history, bounds),
            self._noise,
            self._mask_noise * growth * noise.mask_for_rank(model.live_rank),
            lambda merges, company: self._lasting_noise(model, members, merges, company),
            self._safeguards,
            debt,
        )
        draws = census.own_draws(self._noise.take(4 * CENSUS_DRAWS))
        cycle.join(shares, draws, int.from_bytes(self._noise.take(8)) >> 1)

    def _lasting_noise(self, model: Model, members: float, merges: int, company: float) -> Floats | None:
        if company < 2 * noise.THIN_COMPANY and merges < self._safeguards.shares + PATIENCE:
            return None
        deviation = noise.lasting_noise(model.trained, model.live_rank, members, company)
        usual = noise.by_row(deviation * self._safeguards.lasting_noise, len(model.factors) + 1, members)
        if self.budget is None:
            return usual
        # Only this cycle's contributors add noise, so the last share waits until they have been counted.
        if merges < math.log2(self._crowd.invited) + self._safeguards.shares:
            return None
        return usual.clip(min=self.budget.noise(company))
