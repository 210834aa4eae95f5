"""Settings and messages of the block agents."""

from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from peermf.protocol import limits
from peermf.protocol.codec import Message
from peermf.protocol.errors import Refusal

MAX_GRID_SIDE = 64
MAX_GRID_MESSAGE = 2**31
MAX_ID_LIST_BYTES = 2**28
MAX_FETCH_BYTES = 64

Position = tuple[int, int]
"""A block's row and column, from zero."""

Body = bytes | memoryview

_IDS = TypeAdapter(list[str])


class GridSettings(BaseModel):
    """What all blocks of a grid must agree on."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rows: int = Field(ge=1, le=MAX_GRID_SIDE)
    columns: int = Field(ge=1, le=MAX_GRID_SIDE)
    rank: int = Field(10, ge=1, le=limits.MAX_RANK)
    method: Literal["sums", "published"] = "sums"
    sweeps: int | None = Field(None, ge=1)
    """Stop after this many sweeps even if the fit still moves."""
    rho: float | None = Field(None, gt=0)
    regularisation: float | None = Field(None, ge=0)
    step: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _constants_need_published(self) -> Self:
        if self.method != "published" and (self.rho, self.regularisation, self.step) != (None, None, None):
            raise ValueError("rho, regularisation and step belong to the published method")
        return self

    def positions(self) -> list[Position]:
        return [(row, column) for row in range(self.rows) for column in range(self.columns)]

    def neighbours(self, position: Position) -> list[Position]:
        row, column = position
        around = [(row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column)]
        return [(r, c) for r, c in around if 0 <= r < self.rows and 0 <= c < self.columns]


class Fetch(Message):
    """Asks a neighbour for one of its messages to the caller. Asking again gives the same bytes."""

    stage: int = Field(ge=0)
    index: int = Field(ge=0)


def label(position: Position) -> str:
    return f"block-{position[0] + 1}-{position[1] + 1}"


def pack_ids(ids: list[str]) -> bytes:
    return _IDS.dump_json(ids)


def unpack_ids(body: Body) -> list[str]:
    try:
        return _IDS.validate_json(bytes(body))
    except ValidationError:
        raise Refusal("malformed", "the body is not a list of ids") from None


def pack_array(array: NDArray[np.float64] | NDArray[np.int64]) -> memoryview:
    """A view, not a copy: the sender must leave the array alone from now on."""
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data


def unpack_integers(body: Body, *shape: int) -> NDArray[np.int64]:
    try:
        return np.frombuffer(body, "<i8").reshape(shape).copy()
    except ValueError:
        raise Refusal("malformed", f"{len(body)} bytes are not an array of shape {shape}") from None


def unpack_doubles(body: Body, *shape: int) -> NDArray[np.float64]:
    array = unpack_integers(body, *shape).view("<f8")
    if not np.isfinite(array).all():
        raise Refusal("malformed", "an array holds a non-finite number")
    return array
