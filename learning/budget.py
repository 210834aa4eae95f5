"""User-level differential privacy for the settled sums."""

from dataclasses import dataclass
from functools import cache

from peermf.learning.pool import Bounds

# Three cycles give a good model, and each further one would add noise to all of them.
CONTRIBUTIONS = 3
# Tighter than usual, so that little of the noise is spent on covering a few long histories.
BOUNDS = Bounds(gradient=8.0, curvature=0.8, moment=1.5)
# The census errs by about 6%, and contributors may drop out.
CONTRIBUTORS_COUNTED_ON = 0.75


@cache
def _epsilon(multiplier: float, releases: int, delta: float) -> float:
    import dp_accounting  # it loads scipy, which a default daemon does without

    return float(dp_accounting.get_epsilon_gaussian(multiplier / releases**0.5, delta))


@cache
def _multiplier(epsilon: float, delta: float) -> float:
    import dp_accounting

    return float(dp_accounting.get_sigma_gaussian(epsilon, delta) * CONTRIBUTIONS**0.5)


@dataclass(frozen=True)
class Budget:
    """Each cycle is a Gaussian mechanism; n of them equal one with 1 / sqrt(n) of the noise."""

    epsilon: float
    delta: float

    def allows(self, contributions: int) -> bool:
        return contributions < CONTRIBUTIONS

    def spent(self, contributions: int) -> float:
        return (
            _epsilon(_multiplier(self.epsilon, self.delta), contributions, self.delta)
            if contributions
            else 0.0
        )

    def noise(self, contributors: float) -> float:
        """One agent's part of the noise in the sums. Counting too few contributors only adds more."""
        in_sums = _multiplier(self.epsilon, self.delta) * BOUNDS.total
        return float(in_sums / max(1.0, CONTRIBUTORS_COUNTED_ON * contributors) ** 0.5)
