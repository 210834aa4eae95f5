"""Settings and messages of the `direct` rule."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from peermf.protocol import limits
from peermf.protocol.codec import Message
from peermf.protocol.errors import Refusal


class DirectSettings(BaseModel):
    """None stands for the loss's own default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    consensus: float = Field(1.0, ge=0, le=1)
    """How far partners move to the mean of their factors. 0 leaves only the cross-loss."""
    cross_loss: float | None = Field(None, ge=0, le=100)
    """The cross-loss step over the local step. 0 leaves only gossip. More is faster and noisier."""
    step: float | None = Field(None, gt=0, le=10)
    """The local step at the start. More is faster and noisier."""
    regulariser: float | None = Field(None, ge=0, le=1)
    """Weight decay per sample. More overfits less and personalises less."""
    negatives: int | None = Field(None, ge=1, le=64)
    """Unrated items sampled per rated item in each pass. CPU time grows with it."""
    confidence: float = Field(1.0, ge=0, le=100)
    """WMF weighs a rated item by 1 + confidence x its strength."""
    settle_rounds: int = Field(400, ge=2, le=1_000_000)
    """The step falls to its floor over the last three quarters of this many rounds."""
    partners: int = Field(1, ge=1, le=1000)
    """Exchanges per local learning phase."""
    compression: int = Field(1, ge=1, le=1024)
    """An exchange covers one item in this many. Messages shrink and learning slows."""
    shared_items: Literal["random", "rated"] = "random"
    """Which items a compressed exchange covers. `rated` learns faster and names the user's items."""


class DirectMessage(Message):
    """A request and its reply have the same leg."""

    leg: Literal["items", "factors", "gradient"]
    catalogue: int = Field(ge=0, le=limits.MAX_ITEMS)
    age: float = Field(ge=0)
    rows: bytes | None
    """Rising catalogue positions as uint32; None is the whole catalogue."""
    values: bytes
    """For each row, factors as 16-bit fixed point or a gradient as float32. Empty in the `items` leg."""


def pack_rows(rows: NDArray[np.intp]) -> bytes:
    return rows.astype("<u4").tobytes()


def unpack_rows(blob: bytes | None, items: int) -> NDArray[np.intp]:
    if blob is None or len(blob) % 4:
        raise Refusal("malformed", "the rows are not a uint32 array")
    rows = np.frombuffer(blob, "<u4").astype(np.intp)
    # The compiled kernels index with these unchecked.
    if len(rows) and (rows[-1] >= items or (rows[1:] <= rows[:-1]).any()):
        raise Refusal("malformed", "the rows are not rising positions in the catalogue")
    return rows


def unpack_fixed(blob: bytes, rows: int, rank: int) -> NDArray[np.int16]:
    """Any 16 bits are a small finite number, so only the length needs a check."""
    if len(blob) != 2 * rows * rank:
        raise Refusal("malformed", f"{len(blob)} bytes are not {rows} rows of {rank} factors")
    return np.frombuffer(blob, "<i2").reshape(rows, rank)
