"""The remedies for known leaks. Daemons always run the defaults; the audit turns them off one by one."""

from dataclasses import dataclass, field

from peermf.learning.pool import Bounds


@dataclass(frozen=True)
class Safeguards:
    masks: bool = True
    growing_masks: bool = True
    lasting_noise: bool = True
    ration_looks: bool = True
    crowd: int = 8
    """Distinct members that an agent must have met lately before it contributes."""
    shares: int = 6
    """Parts of a contribution, each for another partner. Each adds about half a round to a cycle."""
    own_picks: int = 2
    """Shares kept for partners that the agent dials itself."""
    spacing: int = 3
    """Merges with others that must come between two looks at the pool by one peer."""
    bounds: Bounds = field(default_factory=Bounds)
