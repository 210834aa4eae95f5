"""A column of text in one buffer: a fifth of the memory of a list of strings."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import overload


class PackedText(Sequence[str]):
    def __init__(self, texts: Iterable[str]) -> None:
        encoded = [text.encode(errors="replace") for text in texts]
        self._buffer = b"".join(encoded)
        self._starts = array("I", accumulate(map(len, encoded), initial=0))

    def __len__(self) -> int:
        return len(self._starts) - 1

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[position] for position in chosen]
        return self._buffer[self._starts[chosen] : self._starts[chosen + 1]].decode()

    def __iter__(self) -> Iterator[str]:
        return (self._buffer[start:end].decode() for start, end in pairwise(self._starts))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackedText | list) and list(self) == list(other)

    def occurrences(self, text: str) -> int:
        return self._buffer.count(text.encode(errors="replace"))

    def containing(self, text: str) -> Iterator[int]:
        """The positions of the entries that hold `text`, which is not empty."""
        needle = text.encode(errors="replace")
        found = self._buffer.find(needle)
        while found >= 0:
            position = bisect_right(self._starts, found) - 1
            end = self._starts[position + 1]
            if found + len(needle) <= end:
                yield position
            found = self._buffer.find(needle, end)
