"""Messages and arrays to bytes and back. Everything decoded here came from an untrusted peer."""

from typing import TypeVar

import msgpack
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from peermf.protocol import limits
from peermf.protocol.errors import Refusal

Floats = NDArray[np.float32]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


M = TypeVar("M", bound=Message)


def encode(message: Message) -> bytes:
    return msgpack.packb(message, default=vars)  # a third of the cost of model_dump


def decode(kind: type[M], body: bytes) -> M:
    try:
        fields = msgpack.unpackb(
            body,
            max_map_len=limits.MAX_FIELDS,
            max_array_len=limits.MAX_LIST,
            max_str_len=limits.MAX_TEXT,
            max_ext_len=0,
        )
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise Refusal("malformed", f"field {str(first['loc'])[:80]!a}: {first['msg']}") from None
    except (ValueError, TypeError, msgpack.UnpackException):
        raise Refusal("malformed", "the body is not msgpack within the limits") from None


def pack_floats(array: Floats) -> bytes:
    return array.astype("<f4", copy=False).tobytes()


def unpack_floats(blob: bytes, *shape: int) -> Floats:
    """A read-only view of `blob`, checked for shape and size."""
    try:
        array = np.frombuffer(blob, "<f4").reshape(shape)
    except ValueError:
        raise Refusal("malformed", f"{len(blob)} bytes are not a float32 array of shape {shape}") from None
    # Written so that NaN fails too.
    if array.size and not (array.max() <= limits.MAX_MAGNITUDE and array.min() >= -limits.MAX_MAGNITUDE):
        raise Refusal("malformed", "an array holds a huge or non-finite number")
    return array
