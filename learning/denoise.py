"""Telling what a noisy sum says of each item."""

import numpy as np

from peermf.learning.history import Floats

LEAST_TRUST = 0.02
# How far, relatively, an item's curvature is expected to lie from the guess that its reach gives.
GUESS_ERROR = 0.3
# Pure noise has a quarter of its items under about three quarters of its variance.
QUARTILE_TO_VARIANCE = 1.35


def item_energy(matrix: Floats) -> Floats:
    energy: Floats = np.einsum("ki,ki->i", matrix, matrix) / len(matrix)
    return energy


def trust(estimate: Floats, noise_variance: float) -> Floats:
    """By item, a factor that shrinks what could be noise alone. Most items of a long tail are."""
    ratio = noise_variance / np.maximum(item_energy(estimate), noise_variance + 1e-20)
    factor: Floats = np.maximum(1 - ratio * np.sqrt(ratio), LEAST_TRUST)
    return factor


def most_noise(estimate: Floats) -> float:
    """The largest variance of noise that the quietest items allow."""
    return QUARTILE_TO_VARIANCE * float(np.quantile(item_energy(estimate), 0.25))


def denoised_curvature(curvature: Floats, noise: float, reach: Floats) -> Floats:
    """Curvature is shared quietly, so where noise hides it, it is taken to follow the item's `reach`."""
    guess = reach * max(float(curvature @ reach) / max(float(reach @ reach), 1e-20), 0)
    doubt = (GUESS_ERROR * (guess + guess.mean())) ** 2
    estimate: Floats = np.maximum(guess + doubt / (doubt + noise**2 + 1e-20) * (curvature - guess), 0)
    return estimate
