"""The noise that a crash takes out of a cycle, and its repayment in a later one.

What an agent holds mid-cycle would have cancelled the masks in other pools. Where that is lost often, the
model is an average over many noisy cycles, and noise that returns a cycle later still cancels in it.
"""

import numpy as np

from peermf.agent.pooled.cycle import Cycle
from peermf.agent.pooled.packing import DebtPart
from peermf.learning.history import Floats
from peermf.learning.losses import Loss
from peermf.learning.model import Model
from peermf.learning.pool import anchor, canaries, pool_shape
from peermf.protocol import quantise

# A fifth of a mask. A pool that is quieter than this is not worth a write to the disk.
NEGLIGIBLE = 0.3
LASTS_CYCLES = 4
# Far beyond any mask. A partner's forged pool must not leave a snapshot that cannot be read.
LARGEST = 100.0


def is_exposed(cycle: Cycle) -> bool:
    return not cycle.shares_out or float(np.mean(np.square(canaries(cycle.pool)))) > NEGLIGIBLE**2


def record(cycle: Cycle, number: int, model: Model, loss: Loss) -> DebtPart:
    """What the sums of cycle `number` would lack if the agent died now."""
    lost = cycle.pool + (cycle.shares.unsent_noise() if cycle.shares else np.float32(0))
    lost[:-1, : model.factors.shape[1]] -= np.float32(cycle.weight) * anchor(model, loss)
    values = quantise.pack(quantise.quantise(lost.clip(-LARGEST, LARGEST), 4))
    return DebtPart(cycle=number, items=model.factors.shape[1], values=values)


def due(debt: DebtPart | None, number: int, model: Model) -> Floats | None:
    """What to add to cycle `number`, if the model still bears the debt's mark."""
    rank, items = model.factors.shape
    if debt is None or debt.items != items or not model.shaken:
        return None
    if not 0 <= number - debt.cycle <= LASTS_CYCLES:
        return None
    return amount(debt, rank)


def amount(debt: DebtPart, rank: int) -> Floats:
    """Raises `Refusal` if it is damaged."""
    return quantise.unpack(debt.values, pool_shape(debt.items, rank), 4).values()
