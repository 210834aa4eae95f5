"""Secret Gaussian noise, and how much of it an agent adds."""

import hashlib
from functools import cache
from statistics import NormalDist

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from peermf.learning.history import Floats

TRAINING_CYCLES = 7
TRAINED_NOISE = 2.0
SMALL_SWARM = 24
SMALL_SWARM_NOISE = 2.0
# By members: more noise on all factors but the first. That one is popularity; the others each describe a few.
TASTE_NOISE = ((SMALL_SWARM, 2 * SMALL_SWARM), (1.2, 1.0))
USUAL_RANK = 20
# With fewer fellow contributors than this in sight, an agent's noise rises steeply.
THIN_COMPANY = 6
# With more, their indices would push the table of quantiles out of the cache.
DRAWS_AT_ONCE = 20_000


@cache
def _quantiles() -> Floats:
    half = 1 << 15
    lower = np.fromiter(map(NormalDist().inv_cdf, ((np.arange(half) + 0.5) / (2 * half)).data), np.float32)
    return np.concatenate((lower, -lower[::-1]))


class NoiseStream:
    """A cipher, not a statistical generator, so that noise once seen says nothing of the noise to come."""

    def __init__(self, secret: bytes) -> None:
        key = hashlib.sha256(secret + b"noise").digest()
        self._cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()

    def take(self, count: int) -> bytes:
        return self._cipher.update(bytes(count))

    def normal(self, shape: tuple[int, int], deviation: float | Floats) -> Floats:
        noise = np.empty(shape[0] * shape[1], np.float32)
        for start in range(0, len(noise), DRAWS_AT_ONCE):
            part = noise[start : start + DRAWS_AT_ONCE]
            _quantiles().take(np.frombuffer(self.take(2 * len(part)), "<u2"), out=part, mode="wrap")
        matrix = noise.reshape(shape)
        matrix *= np.float32(deviation)
        return matrix


def public_normal(seed: int, shape: tuple[int, int]) -> Floats:
    """A draw that all members must agree on, which numpy's generators do not promise across its versions."""
    return NoiseStream(b"public %d" % seed).normal(shape, 1.0)


def mask_growth(contributions: int) -> float:
    """The sum of 1 / growth^2 over a lifetime is under 3 x TRAINING_CYCLES, whoever watches."""
    return float(max(1.0, contributions / TRAINING_CYCLES) ** 0.75)


def mask_for_rank(rank: int) -> float:
    """With fewer factors the direction of p is easier to guess, and a share is louder along it."""
    return float(max(1.0, USUAL_RANK / max(rank, 1)) ** 0.5)


def lasting_noise(trained: bool, rank: int, members: float, company: float) -> float:
    """One agent's part of the noise that stays in the sums, if there are `members` contributors.

    `company` is how many contributors its pool has heard of so far in this cycle.
    """
    in_sums = SMALL_SWARM_NOISE * min(1.0, SMALL_SWARM / members) ** 0.75
    if trained:
        in_sums = TRAINED_NOISE * mask_for_rank(rank) ** 0.5
    return float((in_sums**2 / members + (THIN_COMPANY / company) ** 8 / company) ** 0.5)


def by_row(deviation: float, rows: int, members: float) -> Floats:
    """The lasting noise for each row of a pool, as a column."""
    column = np.full((rows, 1), deviation * np.interp(members, *TASTE_NOISE), np.float32)
    column[0] = deviation
    return column
