"""From a cycle's sums to the next model."""

from dataclasses import replace

import numpy as np

from peermf.learning import denoise
from peermf.learning.history import Floats
from peermf.learning.losses import Loss
from peermf.learning.model import Model, affordable_rank, matrix_power
from peermf.learning.newton import newton_step, with_scales
from peermf.learning.noise import public_normal
from peermf.learning.pool import Sums

# Noise in the sums, over the number of members, beyond which a cycle teaches nothing.
HOPELESS = 0.5
# When the swarm's ratings have grown by this much, which no one member can do, training starts over.
GROWTH_TO_RETRAIN = 1.5
RETRAINING = 2.0
# So it does when the swarm can afford this many times its factors, as new ones need large steps.
MORE_FACTORS_TO_RETRAIN = 1.3
WIDENING_SEED = -1
# A new factor's squared length, over the regulariser.
NEW_FACTOR = 0.25

# The first Q's singular values are those of the first gradient, to this power and on this scale.
FIRST_POWER = 0.625
FIRST_SCALE = 3.0
FIRST_NOISE_MARGIN = 1.1


def next_model(model: Model, sums: Sums, loss: Loss, start: Model | None = None) -> Model:
    """With `start`, a model from public data, that data keeps its weight beside the members'."""
    if sums.noise > HOPELESS * sums.members:
        return replace(model, cycles=model.cycles + 1)
    loss = loss.suited_to(model.overlap)
    rank, live = len(model.factors), max(model.live_rank, 1)
    wanted = live if start else min(affordable_rank(sums.members), rank)
    used = wanted if model.maturity == 0 else live
    if used < rank:
        sums = sums._replace(gradient=sums.gradient[:used], moment=sums.moment[:used, :used])
        model = replace(model, factors=model.factors[:used])
        start = start and replace(start, factors=start.factors[:used])
    cycles = model.cycles + 1
    if model.maturity == 0:
        cycles, model = 1, _first_model(model, sums, loss)
    elif start is None and model.maturity > RETRAINING and _outgrown(model, sums):
        cycles, model = 1, newton_step(replace(model, maturity=RETRAINING), sums, loss, None)
    else:
        model = newton_step(model, sums, loss, start)
    model = replace(model, cycles=cycles)
    if wanted > MORE_FACTORS_TO_RETRAIN * used:
        model = replace(model, maturity=1.0, cycles=1)
    return model if used == rank else _widened(model, wanted, rank, loss)


def _first_model(model: Model, sums: Sums, loss: Loss) -> Model:
    """The gradient at a random Q spans the leading factors; they are given a likely spectrum."""
    span = _without_echo(sums.gradient, model.factors)
    span *= denoise.trust(span, FIRST_NOISE_MARGIN * sums.noise**2)
    gram = (span @ span.T).astype(float)
    largest = max(float(np.linalg.eigvalsh(gram)[-1]), 1e-20)
    size = FIRST_SCALE * loss.score_scale * (largest / sums.members) ** 0.5
    reshape = matrix_power(gram / largest, (FIRST_POWER - 1) / 2) * (size / largest) ** 0.5
    reach = np.sqrt(denoise.item_energy(span))
    curvature = denoise.denoised_curvature(sums.curvature, sums.curvature_noise, reach)
    first = Model(reshape.astype(np.float32) @ span, model.trust, curvature, 1.0, variance=sums.noise**2)
    # Balanced factors have equal Gram matrices, so Q's stands in for the users' until that is measured.
    clip_ratio = loss.first_clip * max(1.0, sums.members / 1000) ** 0.4
    return with_scales(first, first.gram, clip_ratio, sums.members, loss)


def _without_echo(gradient: Floats, draw: Floats) -> Floats:
    """Each rater's p carries an item's own random row back to it, which says nothing of other items."""
    leading = np.linalg.eigh(gradient @ gradient.T)[1][:, -1]
    popularity = leading @ gradient
    echo = draw * np.abs(popularity)
    part = np.vdot(gradient - np.outer(leading, popularity), echo) / max(np.vdot(echo, echo), 1e-20)
    cleaned: Floats = gradient - np.float32(part) * echo
    return cleaned


def _outgrown(model: Model, sums: Sums) -> bool:
    known = model.curvature * np.float32(model.user_weight)
    size = float(np.linalg.norm(known))
    return bool(sums.curvature @ known - 4 * sums.curvature_noise * size > GROWTH_TO_RETRAIN * size**2)


def _widened(model: Model, wanted: int, rank: int, loss: Loss) -> Model:
    """Back to `rank` rows. Those that a grown swarm can newly afford start from a small public draw."""
    used, items = model.factors.shape
    factors = np.pad(model.factors, ((0, rank - used), (0, 0)))
    if wanted > used:
        draw = public_normal(WIDENING_SEED, (wanted, items))[used:]
        seeds = draw * np.sqrt(np.maximum(model.curvature, 0) + 1e-6)
        factors[used:wanted] = seeds * (NEW_FACTOR * loss.regulariser) ** 0.5 / np.linalg.norm(seeds[0])
    return replace(model, factors=factors)
