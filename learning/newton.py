"""One Newton step for each item, as large as the noise in the sums allows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from peermf.learning import denoise
from peermf.learning.history import Floats
from peermf.learning.losses import Loss
from peermf.learning.model import Doubles, Model, hessian_shape, whitener
from peermf.learning.pool import MOMENT_UNIT, Sums

# By maturity: the variance, in the pool's units, by which a step's target is expected to have moved.
DRIFT = ((1, 2, 3, 4, 5.9, 6, 7), (200.0, 100.0, 10.0, 1.5, 0.4, 0.05, 0.005))
# By members: more of them move the sums further.
DRIFT_SCALE = ((0, 400, 1000, 1e6), (0, 1, 1, 1000))
# Much of a crash's noise cancels later, so a shaken model can take larger steps than the canaries suggest.
SHAKEN_DRIFT = 4
MATURE = 5
# An item's factors count only where their energy is this many times that of noise.
NOISE_MARGIN = 1.4
# A noisy model is regularised by its variance, because its weakest factors would be mostly noise. This is the
# limit, by members: a small swarm has few factors, and one that shrinks away takes long to grow back.
LARGEST_NOISE_RIDGE = ((50, 250), (0.0, 10.0))
CLIP_OVER_TYPICAL = 0.8


def newton_step(model: Model, sums: Sums, loss: Loss, start: Model | None) -> Model:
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
        diagonal: Floats = ((matrix @ basis) * basis).sum(axis=0).astype(np.float32)
        return diagonal[:, None]

    # Everything below is in the eigenbasis of the users' moment, where each item's Hessian is diagonal.
    rotate = basis.T.astype(np.float32)
    to_pool = (np.linalg.inv(from_pool) @ basis).astype(np.float32)
    rotated = rotate @ model.factors
    offset = rotated if start is None else rotated - rotate @ start.factors
    gradient = (basis.T @ from_pool).astype(np.float32) @ sums.gradient

    reach = np.sqrt(values.astype(np.float32) @ np.square(rotated))
    measured = denoise.denoised_curvature(sums.curvature, sums.curvature_noise, reach) / user_weight
    known = model.curvature if start is None else model.curvature - start.curvature
    curvature = np.maximum(known + measured, 0) * np.float32(loss.curvature_bound / 2)
    mean_curvature = curvature / np.float32(sums.members)
    user_hessian = (model.factors * (loss.base_curvature + mean_curvature)) @ model.factors.T
    self_influence = along_basis(np.linalg.inv(user_hessian + loss.regulariser * np.eye(rank)))
    ridge = loss.regulariser + loss.self_influence * self_influence * curvature
    ridge += min(model.variance, float(np.interp(sums.members, *LARGEST_NOISE_RIDGE))) / loss.score_scale
    if start is not None:
        # The public users hold the items that they rated in place, as firmly as if they were members.
        ridge += along_basis(start.gram / loss.score_scale) * (start.curvature > 0)
    # An eigenvalue that noise has made too small would make the step overshoot.
    moment = values.astype(np.float32)[:, None] + sums.noise / 2 * along_basis(moment_unit)
    data_hessian = moment * (loss.base_curvature + loss.caution * mean_curvature)
    hessian = np.maximum(data_hessian, along_basis(hessian_shape(model, loss) * sums.members)) + ridge

    residual = gradient - ridge * offset
    step, noise_variance = _step_size(model, sums, loss, to_pool @ residual, curvature)
    # A small step averages with the estimate as it was before shrinking; a large one starts afresh.
    kept = max(1 - step, 0.0)
    estimate = offset / model.trust if kept else offset
    estimate = estimate + np.float32(step) * (offset + residual / hessian - estimate)
    variance = kept**2 * model.variance + step**2 * noise_variance
    evidence = to_pool @ (estimate * hessian)
    # The variance takes cycles as independent, but members who return from a crash cancel earlier noise.
    present = min(variance, denoise.most_noise(evidence)) if model.shaken else variance
    trust = denoise.trust(evidence, NOISE_MARGIN * present)
    factors = rotate.T @ (estimate * trust)

    stepped = Model(
        factors=_kept_alive(factors, loss) if start is None else factors + start.factors,
        trust=trust,
        curvature=(model.curvature + (1 - kept) / 2 * (measured - known)).astype(np.float32),
        maturity=model.maturity + 1 - kept,
        variance=variance,
        user_weight=user_weight,
        overlap=model.overlap,
    )
    users_moment = (basis * values) @ basis.T + moment_unit * sums.noise / (MOMENT_UNIT * rank)
    scaled = with_scales(stepped, users_moment, CLIP_OVER_TYPICAL, sums.members, loss)
    blend = min(blend, 3 * step)
    return replace(
        scaled,
        clip=model.clip * min(scaled.clip / model.clip, 4) ** blend,
        stiffness=model.stiffness + blend * (scaled.stiffness - model.stiffness),
        overlap=model.overlap + (0 if start else blend) * (scaled.overlap - model.overlap),
    )


def with_scales(model: Model, moment: Doubles, clip_ratio: float, members: float, loss: Loss) -> Model:
    """Sets what the next cycle's contributions are measured by, from the users' second `moment`."""
    whiten = whitener(model, loss)
    typical = max(float(np.trace(whiten @ moment @ whiten)) / members, 0.0) ** 0.5
    raters = np.maximum(model.curvature, 0)
    mean_curvature = loss.caution * loss.curvature_bound * float(raters.mean()) / members
    stiffness = max(loss.base_curvature, mean_curvature) * float(np.linalg.eigvalsh(moment)[len(moment) // 2])
    return replace(
        model,
        clip=max(clip_ratio * typical, 1e-6),
        stiffness=max(stiffness / members, 0.0),
        overlap=min(float(raters @ raters) / max(float(raters.sum()) * members, 1e-20), 1.0),
        members=members,
    )


def _step_size(model: Model, sums: Sums, loss: Loss, residual: Floats, raters: Floats) -> tuple[float, float]:
    """A Kalman gain, and the variance of the noise that it assumed."""
    noise_variance = sums.noise**2
    drift = float(np.interp(model.maturity, *DRIFT))
    drift = max(drift * float(np.interp(sums.members, *DRIFT_SCALE)), DRIFT[1][-1])
    if model.shaken:
        drift *= SHAKEN_DRIFT
    if model.maturity >= MATURE:
        energy = denoise.item_energy(residual)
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
