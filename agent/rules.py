"""The core for a swarm's share rule."""

from peermf.agent.core import Core
from peermf.learning.history import History
from peermf.protocol.settings import ModelSettings


def make_core(
    settings: ModelSettings,
    items: int,
    history: History,
    secret: bytes,
    *,
    start: bytes | None = None,
    rest: float = 0.0,
) -> Core:
    """`start` is a model trained on public data; `rest` is the longest pause between cycles, in seconds."""
    if settings.rule == "direct":
        # Imported here because its compiled kernels would double a default daemon's memory.
        from peermf.agent.direct import DirectCore

        return DirectCore(settings, items, history, secret, start=start)
    from peermf.agent.pooled import PooledCore

    return PooledCore(settings, items, history, secret, start=start, rest=rest)
