"""The pause between cycles. It follows the cycles since training began, so a new rating wakes nobody."""

from peermf.learning.noise import TRAINING_CYCLES

# After training the pause doubles with each cycle, and reaches its full length after this many.
DOUBLINGS = 8
# A partner that has begun is joined once this much of the pause is over, so clocks need not agree.
LEAST_PART = 1 / 32


class Rest:
    def __init__(self, longest: float) -> None:
        self.until = 0.0
        self._longest = longest
        self._length = 0.0

    def resume(self, cycle: int, until: float) -> None:
        doublings = min(cycle - TRAINING_CYCLES - DOUBLINGS, 0)
        self._length = self._longest * 2.0**doublings if cycle >= TRAINING_CYCLES else 0.0
        self.until = until

    def begin(self, cycle: int, now: float, at_most: float = float("inf")) -> None:
        self.resume(cycle, now)
        self.until += min(self._length, at_most)

    def left(self, now: float) -> float:
        self.until = min(self.until, now + self._length)  # the clock may have been set back
        return max(self.until - now, 0.0)

    def may_cut_short(self, now: float) -> bool:
        return self.left(now) <= self._length * (1 - LEAST_PART)
