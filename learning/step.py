"""From a cycle's sums to the next model: one Newton step for each item, as large as the noise allows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from peermf.learning.history import Floats
from peermf.learning.losses import Loss
from peermf.learning.model import Doubles, Model, affordable_rank, matrix_power, whitener
from peermf.learning.pool import CURVATURE_UNIT, MOMENT_UNIT, Sums

# By maturity: the variance, in the pool's units, by which a step's target is expected to have moved.
DRIFT = ((1, 2, 3, 4, 5.9, 6, 7), (200.0, 100.0, 10.0, 1.5, 0.4, 0.05, 0.005))
DRIFT_MEMBERS = 400  # fewer members move the sums less
MATURE = 5
# When the swarm's ratings have grown by this much, which no one member can do, training starts over.
GROWTH_TO_RETRAIN = 1.5
RETRAINING = 2.0

# An item's factors count only where their energy is this many times that of noise.
NOISE_MARGIN = 1.5
FIRST_NOISE_MARGIN = 1.1
LEAST_TRUST = 0.02
CLIP_OVER_TYPICAL = 0.8
FIRST_SCALE = 3.0
GUESS_ERROR = 0.3
NEW_FACTOR = 0.25
# Noise in the sums, over the number of members, beyond which a cycle teaches nothing.
HOPELESS = 0.5
FIRST_SLOPE = 1.25


def next_model(model: Model, sums: Sums, loss: Loss, start: Model | None = None) -> Model:
    """With `start`, a model from public data, that data keeps its weight beside the members'."""
    if sums.noise > HOPELESS * sums.members:
        return model
    rank, live = len(model.factors), model.live_rank
    wanted = live if start else min(affordable_rank(sums.members), rank)
    used = wanted if model.maturity == 0 else live
    sums = sums._replace(gradient=sums.gradient[:used], moment=sums.moment[:used, :used])
    if used < rank:
        model = replace(model, factors=model.factors[:used])
        start = start and replace(start, factors=start.factors[:used])
    if model.maturity == 0:
        model = _first_model(model, sums, loss)
    elif start is None and model.maturity > RETRAINING and _outgrown(model, sums, loss):
        model = _later_model(replace(model, maturity=RETRAINING), sums, loss, None)
    else:
        model = _later_model(model, sums, loss, start)
    return model if used == rank else _widened(model, wanted, rank, loss)


def _widened(model: Model, wanted: int, rank: int, loss: Loss) -> Model:
    """Back to `rank` rows. Those that a grown swarm can newly afford start from a small public draw."""
    used, items = model.factors.shape
    factors = np.pad(model.factors, ((0, rank - used), (0, 0)))
    if wanted > used:
        draw = np.random.default_rng(0).standard_normal((wanted, items), np.float32)[used:]
        seeds = draw * np.sqrt(np.maximum(model.curvature, 0) + 1e-6)
        factors[used:wanted] = seeds * (NEW_FACTOR * loss.regulariser) ** 0.5 / np.linalg.norm(seeds[0])
    return replace(model, factors=factors)


def _outgrown(model: Model, sums: Sums, loss: Loss) -> bool:
    known = model.curvature * np.float32(model.user_weight)
    size = float(np.linalg.norm(known))
    noise = sums.noise * loss.curvature_bound / CURVATURE_UNIT
    return bool(sums.curvature @ known - 4 * noise * size > GROWTH_TO_RETRAIN * size**2)


def _denoised(curvature: Floats, noise: float, reach: Floats) -> Floats:
    """Curvature is shared quietly, so where noise hides it, it is taken to follow the item's `reach`."""
    guess = reach * max(float(curvature @ reach) / max(float(reach @ reach), 1e-20), 0)
    doubt = (GUESS_ERROR * (guess + guess.mean())) ** 2
    estimate: Floats = np.maximum(guess + doubt / (doubt + noise**2 + 1e-20) * (curvature - guess), 0)
    return estimate


def _item_energy(matrix: Floats) -> Floats:
    energy: Floats = np.einsum("ki,ki->i", matrix, matrix) / len(matrix)
    return energy


def _trust(estimate: Floats, noise_variance: float) -> Floats:
    energy = _item_energy(estimate)
    ratio = noise_variance / np.maximum(energy, noise_variance + 1e-20)
    trust: Floats = np.maximum(1 - ratio * np.sqrt(ratio), LEAST_TRUST)
    return trust


def _first_model(model: Model, sums: Sums, loss: Loss) -> Model:
    """The gradient at a random Q spans the leading factors; they are given a likely spectrum."""
    span = sums.gradient * _trust(sums.gradient, FIRST_NOISE_MARGIN * sums.noise**2)
    gram = (span @ span.T).astype(float)
    largest = max(float(np.linalg.eigvalsh(gram)[-1]), 1e-20)
    size = FIRST_SCALE * loss.score_scale * (largest / sums.members) ** 0.5
    reshape = matrix_power(gram / largest, FIRST_SLOPE / 4 - 0.5) * (size / largest) ** 0.5
    noise = sums.noise * loss.curvature_bound / CURVATURE_UNIT
    curvature = _denoised(sums.curvature, noise, np.sqrt(_item_energy(span)))
    first = Model(reshape.astype(np.float32) @ span, model.trust, curvature, 1.0, sums.noise**2)
    # Balanced factors have equal Gram matrices, so Q's stands in for the users' until that is measured.
    return _with_scales(first, first.gram, loss.first_clip, sums.members, loss)


def _with_scales(model: Model, moment: Doubles, clip_ratio: float, members: float, loss: Loss) -> Model:
    whiten = whitener(model, loss)
    typical = (np.trace(whiten @ moment @ whiten) / members) ** 0.5
    curvature = max(loss.base_curvature, loss.caution * float(model.curvature.mean()) / members)
    stiffness = curvature * float(np.median(np.linalg.eigvalsh(moment))) / members
    clip = max(clip_ratio * float(typical), 1e-6)
    return replace(model, clip=clip, stiffness=max(stiffness, 0.0), members=members)


def _later_model(model: Model, sums: Sums, loss: Loss, start: Model | None) -> Model:
    rank = len(model.factors)
    # Scales settle at once while the model is young, and are averaged over cycles afterwards.
    blend = (1.0 if model.maturity < MATURE else 0.3) / (1 + (10 * sums.noise / sums.members) ** 2)
    user_weight = model.user_weight + blend * (sums.user_weight - model.user_weight)
    unwhiten = np.linalg.inv(whitener(model, loss)) * model.clip
    from_pool = unwhiten * loss.bound / user_weight
    moment_unit = unwhiten @ unwhiten / user_weight
    values, basis = np.linalg.eigh(unwhiten @ sums.moment @ unwhiten / user_weight)
    values = np.maximum(values, 0)

    def along_basis(matrix: NDArray[np.floating]) -> Floats:
        diagonal: Floats = np.einsum("ij,ik,kj->j", basis, matrix, basis).astype(np.float32)
        return diagonal[:, None]

    # Everything below is in the eigenbasis of the users' moment, where each item's Hessian is diagonal.
    rotate = basis.T.astype(np.float32)
    to_pool = (np.linalg.inv(from_pool) @ basis).astype(np.float32)
    centre, public = (0, 0) if start is None else (start.factors, start.curvature)
    offset = rotate @ (model.factors - centre)
    gradient = (basis.T @ from_pool).astype(np.float32) @ sums.gradient

    reach = np.sqrt(values.astype(np.float32) @ np.square(rotate @ model.factors))
    curvature = _denoised(sums.curvature, sums.noise * loss.curvature_bound / CURVATURE_UNIT, reach)
    curvature /= np.float32(user_weight)
    raters: Floats = np.maximum(model.curvature - public + curvature, 0) * np.float32(0.5)
    mean_curvature = raters / np.float32(sums.members)
    user_hessian = (model.factors * (loss.base_curvature + mean_curvature)) @ model.factors.T
    self_influence = along_basis(np.linalg.inv(user_hessian + loss.regulariser * np.eye(rank)))
    ridge = loss.regulariser + loss.self_influence * self_influence * raters
    if start is not None:
        ridge += along_basis(start.gram / loss.score_scale) * (start.curvature > 0)
    # An eigenvalue that noise has made too small would make the step overshoot.
    moment = values.astype(np.float32)[:, None] + sums.noise / 2 * along_basis(moment_unit)
    data_hessian = moment * (loss.base_curvature + loss.caution * mean_curvature)
    hessian = np.maximum(data_hessian, model.stiffness * sums.members) + ridge

    residual = gradient - ridge * offset
    step, noise_variance = _step_size(model, sums, loss, to_pool @ residual, raters)
    target = offset + residual / hessian
    # A small step averages with the estimate as it was before shrinking; a large one starts afresh.
    kept = max(1 - step, 0.0)
    estimate = offset / model.trust if kept else offset
    estimate += np.float32(step) * (target - estimate)
    variance = kept**2 * model.variance + step**2 * noise_variance
    trust = _trust(to_pool @ (estimate * hessian), NOISE_MARGIN * variance)

    stepped = Model(
        factors=_kept_alive(rotate.T @ (estimate * trust) + centre, loss),
        trust=trust,
        curvature=model.curvature + np.float32((1 - kept) / 2) * (public + curvature - model.curvature),
        maturity=model.maturity + 1 - kept,
        variance=variance,
        user_weight=user_weight,
    )
    users_moment = (basis * values) @ basis.T + moment_unit * sums.noise / (MOMENT_UNIT * rank)
    scaled = _with_scales(stepped, users_moment, CLIP_OVER_TYPICAL, sums.members, loss)
    blend = min(blend, 3 * step)
    return replace(
        scaled,
        clip=model.clip * min(scaled.clip / model.clip, 4) ** blend,
        stiffness=model.stiffness + blend * (scaled.stiffness - model.stiffness),
    )


def _step_size(model: Model, sums: Sums, loss: Loss, residual: Floats, raters: Floats) -> tuple[float, float]:
    """A Kalman gain, and the variance of the noise that it assumed."""
    noise_variance = sums.noise**2
    drift = float(np.interp(model.maturity, *DRIFT))
    drift = max(drift * min(1.0, sums.members / DRIFT_MEMBERS), DRIFT[1][-1])
    if model.maturity >= MATURE:
        energy = _item_energy(residual)
        # A member can add noise and spare the canaries, but it then shows in the typical item.
        noise_variance = max(noise_variance, float(np.median(energy)) / 2)
        # New members and ratings show first in the popular items.
        news = float(np.average(energy, weights=raters + 1e-9)) - 2 * (noise_variance + model.variance)
        drift = max(drift, min(news, noise_variance) / 2)
    uncertainty = model.variance + drift
    boost = float(np.interp(model.maturity, (loss.boosted_steps, loss.boosted_steps + 1), (loss.boost, 1)))
    return boost * uncertainty / (uncertainty + noise_variance), noise_variance


def _kept_alive(factors: Floats, loss: Loss) -> Floats:
    """With little data the regulariser would shrink Q to nothing, from where it could not grow back."""
    size, least = float(np.vdot(factors, factors)), loss.regulariser / 4
    return factors * np.float32((least / size) ** 0.5) if 0 < size < least else factors
