"""A matrix as small integers with one scale for each column."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from peermf.protocol import limits
from peermf.protocol.codec import Floats
from peermf.protocol.errors import Refusal

Bits = Literal[4, 8]

# A scale travels as the upper half of its float32, so positive scales compare as integers do.
_LARGEST_SCALE = int(np.float32(limits.MAX_MAGNITUDE / 127).view(np.uint32)) >> 16


class Quantised(NamedTuple):
    codes: NDArray[np.int8]
    scales: Floats
    bits: Bits

    def values(self, factor: float = 1.0) -> Floats:
        values = self.codes.astype(np.float32)
        values *= self.scales * np.float32(factor)
        return values

    def last_columns(self, count: int) -> Floats:
        return self.codes[:, -count:] * self.scales[-count:]


def quantise(matrix: Floats, bits: Bits) -> Quantised:
    scratch = np.abs(matrix)
    largest = scratch.max(axis=0)
    largest *= np.float32(1 / (127 if bits == 8 else 7))
    # Rounded up, so that no code overflows, and never zero.
    scales = ((largest.view(np.uint32) | np.uint32(0xFFFF)) + np.uint32(1)).view(np.float32)
    np.maximum(scales, np.float32(2.0**-60), out=scales)
    np.multiply(matrix, 1 / scales, out=scratch)
    return Quantised(np.rint(scratch, out=scratch).astype(np.int8), scales, bits)


def pack(matrix: Quantised) -> bytes:
    codes = matrix.codes.ravel().view(np.uint8)
    if matrix.bits == 4:
        # The first half of the codes goes into the high nibbles, the rest into the low ones.
        half = (len(codes) + 1) // 2
        low, codes = codes[half:] & np.uint8(15), codes[:half] * np.uint8(16)
        codes[: len(low)] |= low
    return b"".join(((matrix.scales.view(np.uint32) >> 16).astype("<u2").data, codes.data))


def unpack(blob: bytes, shape: tuple[int, int], bits: Bits) -> Quantised:
    rows, columns = shape
    count = rows * columns
    if len(blob) != 2 * columns + (count * bits + 7) // 8:
        raise Refusal("malformed", f"{len(blob)} bytes are not a {bits}-bit array of shape {shape}")
    halves = np.frombuffer(blob, "<u2", columns)
    if halves.max() > _LARGEST_SCALE:
        raise Refusal("malformed", "an array holds a huge, negative or non-finite scale")
    codes = np.frombuffer(blob, np.int8, offset=2 * columns)
    if bits == 4:
        codes = np.concatenate((codes, codes * np.int8(16)))[:count]
        codes >>= 4
    return Quantised(codes.reshape(shape), (halves.astype(np.uint32) << 16).view(np.float32), bits)
