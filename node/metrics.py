"""A figure for Prometheus, kept apart so that a node without a health port never loads the client library."""

from typing import NamedTuple


class Measure(NamedTuple):
    name: str
    """A counter if it ends in _total, else a gauge."""
    meaning: str
    value: float
