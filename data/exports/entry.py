"""One item of a person's history, with only what matching and learning need."""

from dataclasses import dataclass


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
