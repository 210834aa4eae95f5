"""A matrix as small integers with one scale for each column."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from peermf.protocol import limits
from peermf.protocol.codec import Floats
from peermf.protocol.errors import Refusal

Bits = Literal[4, 8, 16]

# A scale travels as the upper half of its float32, so positive scales compare as integers do.
_LARGEST_SCALE = {
    bits: int(np.float32(limits.MAX_MAGNITUDE / largest).view(np.uint32)) >> 16
    for bits, largest in ((4, 127), (8, 127), (16, 32767))
}
_UPPER_HALF = np.uint32(0xFFFF0000)
_NEVER_ZERO = np.float32(2.0**-56)
# From a column's largest number to its scale, with room for the bits cut off, so that no code overflows.
_TO_SCALE = {bits: np.float32((1 + 2**-7) / (2 ** (bits - 1) - 1)) for bits in (4, 8, 16)}
# So that a large matrix passes through the cache once.
_NUMBERS_AT_ONCE = 100_000
_CODE_TYPES = {4: "i1", 8: "i1", 16: "<i2"}


class Quantised(NamedTuple):
    codes: NDArray[np.signedinteger]
    scales: Floats
    bits: Bits

    def values(self) -> Floats:
        values = self.codes.astype(np.float32)
        values *= self.scales
        return values

    def add_to(self, matrix: Floats, factor: float) -> None:
        scales = self.scales * factor
        rows = max(1, _NUMBERS_AT_ONCE // len(scales))
        for top in range(0, len(matrix), rows):
            values, band = self.codes[top : top + rows].astype(np.float32), matrix[top : top + rows]
            values *= scales
            band += values


def quantise(matrix: Floats, bits: Bits) -> Quantised:
    scratch = np.abs(matrix)
    scales = np.maximum.reduce(scratch, 0, initial=_NEVER_ZERO)
    scales *= _TO_SCALE[bits]
    scale_bits = scales.view(np.uint32)
    scale_bits &= _UPPER_HALF
    np.divide(matrix, scales, out=scratch)
    return Quantised(np.rint(scratch, out=scratch).astype(_CODE_TYPES[bits]), scales, bits)


def pack(matrix: Quantised) -> bytes:
    codes = matrix.codes.ravel().view(np.uint8)
    if matrix.bits == 4:
        # The first half of the codes goes into the high nibbles, the rest into the low ones.
        half = (len(codes) + 1) // 2
        low, codes = codes[half:] & 15, codes[:half] * 16
        codes[: len(low)] |= low
    return matrix.scales.astype("<f4", copy=False).view("<u2")[1::2].tobytes() + codes.data


def unpack(blob: bytes, shape: tuple[int, int], bits: Bits) -> Quantised:
    rows, columns = shape
    count = rows * columns
    if len(blob) != 2 * columns + (count * bits + 7) // 8:
        raise Refusal("malformed", f"{len(blob)} bytes are not a {bits}-bit array of shape {shape}")
    halves = np.frombuffer(blob, "<u2", columns)
    if np.maximum.reduce(halves) > _LARGEST_SCALE[bits]:
        raise Refusal("malformed", "an array holds a huge, negative or non-finite scale")
    codes = np.frombuffer(blob, _CODE_TYPES[bits], offset=2 * columns)
    if bits == 4:
        codes = np.concatenate((codes, codes * 16))[:count]
        codes >>= 4
    return Quantised(codes.reshape(shape), np.left_shift(halves, 16, dtype=np.uint32).view(np.float32), bits)
