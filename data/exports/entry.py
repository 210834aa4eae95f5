"""One item of a person's history, with only what matching and learning need."""

from collections.abc import Iterable
from dataclasses import dataclass

from peermf.data.catalogue import Item

MUSIC = "music"


@dataclass(frozen=True, slots=True)
class Entry:
    """Every field is a plain JSON value: store `asdict(entry)` and restore with `Entry(**fields)`."""

    source: str
    """One of imdb, letterboxd, goodreads, music (all listening services) and table."""
    key: str
    """Stable within `source`: importing a file again gives the same keys."""
    value: float | None
    """A rating on the source's own scale or a count of plays. None is seen but unrated."""
    strength: float
    time: float | None = None
    """Seconds since 1970 of the rating or the latest play."""
    title: str = ""
    year: int | None = None
    creator: str = ""
    links: str = ""
    """Outside ids, as in a catalogue. "id:" marks an id of the catalogue itself."""
    original_title: str = ""
    counted: bool = False
    """Whether `value` is a count of plays."""

    @property
    def label(self) -> str:
        return Item(self.key, self.title or self.key, self.year, self.creator).label

    def replaces(self, older: "Entry") -> bool:
        """Whether this entry, read later, takes the place of one for the same item.

        A rating outlasts a mere sighting, and a file from last year does not undo a newer rating.
        """
        if (self.value is None) != (older.value is None):
            return older.value is None
        return self.time is None or older.time is None or self.time >= older.time


def latest(entries: Iterable[Entry]) -> list[Entry]:
    """One entry for each key."""
    kept: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        key = entry.source, entry.key
        if key not in kept or entry.replaces(kept[key]):
            kept[key] = entry
    return list(kept.values())
