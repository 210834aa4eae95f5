"""Counting contributors by gossip: the minimum of n exponential draws has mean 1 / n."""

import numpy as np
from numpy.typing import NDArray

Minima = NDArray[np.uint16]

# Draws are kept as logarithms in 16 bits: code c stands for exp((c - ORIGIN) / STEPS).
ORIGIN = 57344
STEPS = 2048
NOBODY = 65535


def own_draws(random_bytes: bytes) -> Minima:
    """One draw from each four bytes."""
    uniform = (np.frombuffer(random_bytes, "<u4") + 0.5) / 2**32
    draws: Minima = np.rint(np.log(-np.log(uniform)) * STEPS + ORIGIN).astype(np.uint16)
    return draws


def count(minima: Minima) -> float:
    draws = np.exp((minima - np.float32(ORIGIN)) / np.float32(STEPS))
    return max(1.0, (len(minima) - 1) / float(draws.sum()))
