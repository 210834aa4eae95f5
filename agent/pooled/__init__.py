"""The `pooled` share rule."""

from peermf.agent.pooled.core import PooledCore

__all__ = ["PooledCore"]
