"""The items that a swarm can recommend. An item's position is its row in the model."""

import heapq
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import msgpack

from peermf.data.errors import DataError
from peermf.data.limits import MAX_CATALOGUE_BYTES
from peermf.data.packed import PackedText
from peermf.data.text import fold, quoted

MAX_ITEMS = 1_000_000
_FORMAT_VERSION = 1
# A search ranks this many hits at most, so that a one-letter query stays quick.
_MAX_HITS = 5_000
# Finding a query's rarest word takes a pass over all titles for each word.
_WORDS_COUNTED = 8


class Item(NamedTuple):
    id: str
    title: str
    year: int | None = None
    creator: str = ""
    """The author or artist."""
    links: str = ""
    """Outside ids with spaces between them: "imdb:tt0113828 isbn:9780000000118"."""

    @property
    def label(self) -> str:
        """The title with what tells it from its namesakes."""
        dated = self.year is None or f"({self.year}" in self.title
        title = self.title if dated else f"{self.title} ({self.year})"
        return f"{title} by {self.creator}" if self.creator else title


class Catalogue:
    """Immutable. Iterating or indexing by position gives `Item`s."""

    def __init__(
        self,
        ids: Iterable[str],
        titles: Sequence[str] = (),
        years: Sequence[int | None] = (),
        creators: Sequence[str] = (),
        links: Sequence[str] = (),
    ) -> None:
        self.ids = list(ids)
        size = len(self.ids)
        if size > MAX_ITEMS:
            raise DataError(f"a catalogue holds at most {MAX_ITEMS:,} items, not {size:,}")
        if any(len(column) not in (0, size) for column in (titles, years, creators, links)):
            raise DataError("the catalogue's columns differ in length")
        if len(set(self.ids)) < size:
            raise DataError(
                f"the catalogue has the id {quoted(Counter(self.ids).most_common(1)[0][0])} twice"
            )
        self.titles = PackedText(titles or self.ids)
        self.creators = PackedText(creators or [""] * size)
        self.links = PackedText(links or [""] * size)
        self._years = array("h", (year or 0 for year in years or [0] * size))

    @classmethod
    def from_ids(cls, ids: Iterable[str]) -> Self:
        return cls(ids)

    @classmethod
    def from_items(cls, items: Iterable[Item]) -> Self:
        return cls(*(list(zip(*items, strict=True)) or [()]))

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> Self:
        """The inverse of `to_columns`; anything else is refused."""
        kinds = {"ids": str, "titles": str, "years": int, "creators": str, "links": str}
        for name, kind in kinds.items():
            column = columns.get(name, None if name == "ids" else [])
            if not isinstance(column, list | tuple) or not set(map(type, column)) <= {kind}:
                raise DataError(f"the catalogue's {name} are malformed")
        if any(abs(year) > 9999 for year in columns.get("years", ())):
            raise DataError("the catalogue's years are malformed")
        return cls(*(columns.get(name, ()) for name in kinds))

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        try:
            plain = zlib.decompressobj().decompress(packed, MAX_CATALOGUE_BYTES)
            columns = msgpack.unpackb(plain, max_array_len=MAX_ITEMS, max_map_len=32)
        except (zlib.error, ValueError, msgpack.UnpackException):
            raise DataError("the catalogue is damaged or over its size limit") from None
        if not isinstance(columns, dict) or columns.get("version") != _FORMAT_VERSION:
            raise DataError("the catalogue has a format that this peermf does not know; upgrade it")
        return cls.from_columns(columns)

    def to_bytes(self) -> bytes:
        """The form in which a catalogue is signed, stored and passed on."""
        plain = msgpack.packb({"version": _FORMAT_VERSION, **self.to_columns()})
        if len(plain) > MAX_CATALOGUE_BYTES:
            raise DataError(f"the catalogue's text is over the limit of {MAX_CATALOGUE_BYTES >> 20} MiB")
        return zlib.compress(plain)

    def to_columns(self) -> dict[str, list[Any]]:
        """Plain lists for msgpack or JSON. A column that says nothing is left out."""
        columns: dict[str, list[Any]] = {
            "titles": [] if self.titles == self.ids else list(self.titles),
            "years": self._years.tolist(),
            "creators": list(self.creators),
            "links": list(self.links),
        }
        return {"ids": list(self.ids)} | {name: column for name, column in columns.items() if any(column)}

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, position: int) -> Item:
        year = self._years[position] or None
        return Item(
            self.ids[position], self.titles[position], year, self.creators[position], self.links[position]
        )

    def __iter__(self) -> Iterator[Item]:
        years = (year or None for year in self._years)
        return map(Item, self.ids, self.titles, years, self.creators, self.links)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Catalogue) and self.to_columns() == other.to_columns()

    def position(self, item_id: str | int) -> int | None:
        return self._positions.get(str(item_id))

    def search(self, query: str, limit: int = 20) -> list[int]:
        """Positions of the items with a word that starts with each word of `query`, best first."""
        folded = fold(query)
        if not folded:
            return []
        words = [f" {word}" for word in folded.split()]
        rarest = min(words[:_WORDS_COUNTED], key=self._words.occurrences)
        candidates = ((at, self._words[at]) for at in self._words.containing(rarest))
        hits = islice(((at, text) for at, text in candidates if all(w in text for w in words)), _MAX_HITS)
        ranks = ((f" {folded} " not in text, len(text), at) for at, text in hits)
        best = [at for *_, at in heapq.nsmallest(limit, ranks)]
        by_id = self.position(query.strip())
        return best if by_id is None or by_id in best else [*best[: limit - 1], by_id][:limit]

    def extends(self, older: "Catalogue") -> bool:
        """Whether every item of `older` stands here at the same position."""
        return self.ids[: len(older)] == older.ids

    def extended(self, newer: "Catalogue") -> Self:
        """This catalogue, then the items that only `newer` has. Where both have one, `newer` describes it."""
        items = {item.id: item for item in self}
        for item in newer:
            old = items.get(item.id, item)
            items[item.id] = Item(
                item.id,
                old.title if item.title == item.id else item.title,
                item.year or old.year,
                item.creator or old.creator,
                item.links or old.links,
            )
        return self.from_items(items.values())

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {item_id: position for position, item_id in enumerate(self.ids)}

    @cached_property
    def _words(self) -> PackedText:
        return PackedText(f" {fold(item.label)} " for item in self)
