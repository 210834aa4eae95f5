"""The model settings on which all members of a swarm must agree."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from peermf.protocol import limits
from peermf.protocol.direct import DirectSettings


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    loss: str = "wmf"
    rule: Literal["pooled", "direct"] = "pooled"
    rank: int = Field(20, ge=1, le=limits.MAX_RANK)
    initial_seed: int = Field(0, ge=0, lt=2**63)
    """Draws the first item factors, which are public. It reaches no key and no noise."""
    mask_noise: float = Field(9.0, ge=1, le=1000)
    """A share's noise over its bound. Doubling it costs about two rounds a cycle, more under crashes."""
    epsilon: float | None = Field(None, gt=0, le=1000)
    """Each member's lifetime budget of differential privacy for the shared model."""
    delta: float = Field(1e-5, gt=0, lt=1)
    direct: DirectSettings = DirectSettings()

    @model_validator(mode="after")
    def _epsilon_needs_pooled(self) -> Self:
        if self.epsilon is not None and self.rule != "pooled":
            raise ValueError("epsilon needs the pooled rule: direct sends gradients in the clear")
        return self
