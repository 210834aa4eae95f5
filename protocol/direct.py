"""Settings and messages of the `direct` rule."""

from pydantic import BaseModel, ConfigDict


class DirectSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
