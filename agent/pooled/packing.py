"""The model as it is sent to a member who lacks it, stored across restarts, or published as a start."""

from typing import Literal

import numpy as np
from pydantic import Field

from peermf.learning.denoise import LEAST_TRUST
from peermf.learning.model import Model
from peermf.protocol import limits
from peermf.protocol.codec import Message, pack_floats, unpack_floats
from peermf.protocol.pooled import ModelPart, Standing


class DebtPart(Message):
    cycle: int = Field(ge=0, le=limits.MAX_CYCLE)
    items: int = Field(ge=1, le=limits.MAX_ITEMS)
    values: bytes
    """As a pool's, in four bits."""


class Snapshot(Message):
    """A cycle is never resumed from it: partners have moved on."""

    format: Literal[1] = 1
    standing: Standing
    model: ModelPart
    contributions: int = Field(ge=0)
    looks: bytes
    rest_until: float
    debt: DebtPart | None = None


def pack_model(model: Model) -> ModelPart:
    return ModelPart(
        factors=pack_floats(model.factors),
        trust=pack_floats(model.trust),
        curvature=pack_floats(model.curvature),
        maturity=model.maturity,
        cycles=min(model.cycles, limits.MAX_CYCLE),
        variance=model.variance,
        clip=model.clip,
        stiffness=model.stiffness,
        user_weight=model.user_weight,
        overlap=model.overlap,
        members=model.members,
    )


def unpack_model(part: ModelPart, rank: int, items: int = -1) -> Model:
    trust = np.clip(unpack_floats(part.trust, items), np.float32(LEAST_TRUST), np.float32(1))
    return Model(
        factors=unpack_floats(part.factors, rank, len(trust)),
        trust=trust,
        curvature=unpack_floats(part.curvature, len(trust)),
        **part.model_dump(exclude={"factors", "trust", "curvature"}),
    )
