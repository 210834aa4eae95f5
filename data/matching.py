"""Finds a history's entries in a catalogue: by id, else by title with year or creator, never by guessing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from peermf.data.catalogue import Catalogue, Item
from peermf.data.exports.entry import MUSIC, Entry
from peermf.data.links import ARTIST_LINK, link_by_shape, own_link
from peermf.data.strength import count_strengths
from peermf.data.titles import alias_keys, same_creator, short_key, title_key

# A title with more namesakes than this is looked at no further.
_MAX_NAMESAKES = 2_000


class Match(NamedTuple):
    position: int
    strength: float
    value: float | None
    time: float | None
    entries: list[Entry]


class Unmatched(NamedTuple):
    entry: Entry
    reason: str


class Matches(NamedTuple):
    matched: list[Match]
    """One for each catalogue item that any entry names."""
    unmatched: list[Unmatched]


def match(entries: Iterable[Entry], catalogue: Catalogue) -> Matches:
    """Reads the catalogue once, so give it all of a history at a time."""
    entries = list(entries)
    named = [_named_position(entry, catalogue) for entry in entries]
    index = _Index(catalogue, [entry for entry, at in zip(entries, named, strict=True) if at is None])
    found: dict[int, list[Entry]] = defaultdict(list)
    unmatched = []
    for entry, position in zip(entries, named, strict=True):
        positions = index.find(entry) if position is None else [position]
        if len(positions) == 1:
            found[positions[0]].append(entry)
        else:
            names = "; ".join(f"{catalogue[at].label} [{catalogue.ids[at]}]" for at in positions[:3])
            reason = (
                f"ambiguous: {len(positions)} items fit ({names})" if positions else "not in the catalogue"
            )
            unmatched.append(Unmatched(entry, reason))
    by_artist = any(_is_artist_of(entry, catalogue[at]) for at, group in found.items() for entry in group)
    return Matches(_combine(found, by_artist=by_artist), unmatched)


def _named_position(entry: Entry, catalogue: Catalogue) -> int | None:
    own = [name.removeprefix("id:") for name in entry.links.split() if name.startswith("id:")]
    return catalogue.position(unquote(own[0])) if own else None


class _Index:
    """Only the links and titles that some entry asks for, so that its size follows the history's."""

    def __init__(self, catalogue: Catalogue, entries: Sequence[Entry]) -> None:
        self.catalogue = catalogue
        self.linked: dict[str, list[int]] = {
            name.removeprefix(ARTIST_LINK): [] for entry in entries for name in entry.links.split()
        }
        wanted = {key for entry in entries for key in _wanted_keys(entry)} - {""}
        self.titled: dict[str, list[int]] = defaultdict(list)
        self.nicknamed: dict[str, list[int]] = defaultdict(list)
        for position, item in enumerate(catalogue if entries else ()):
            for name in {*item.links.split(), link_by_shape(item.id)}:
                if name in self.linked:
                    self.linked[name].append(position)
            if (key := title_key(item.title)) in wanted:
                self.titled[key].append(position)
            if "(" in item.title or "[" in item.title or " - " in item.title:
                aliases = alias_keys(item.title) if item.year and not item.creator else ()
                for other in wanted.intersection([short_key(item.title), *aliases]):
                    self.nicknamed[other].append(position)

    def find(self, entry: Entry) -> list[int]:
        """The items that fit equally well."""
        links = entry.links.split()
        linked = next((self.linked[name] for name in links if self.linked.get(name)), [])
        if len(linked) == 1:
            return linked
        titled = self._by_title(entry)
        if linked:
            return [at for at in titled if at in linked] or linked
        if len(titled) > 1:
            return [at for at in titled if own_link(self.catalogue.ids[at], "hint") in links] or titled
        return titled or (self._by_artist(entry) if _is_track(entry) else [])

    def _by_title(self, entry: Entry) -> list[int]:
        titles = [title for title in (entry.title, entry.original_title) if title]
        full, short = [title_key(title) for title in titles], [short_key(title) for title in titles]
        # Two titles that differ within their brackets, "(Part 1)" and "(Part 2)", are different works.
        tiers = [(self.titled, full), (self.nicknamed, full), (self.titled, short)]
        best: dict[int, int] = {}
        for tier, (index, keys) in enumerate(tiers):
            for position in (at for key in keys for at in index.get(key, ())[: _MAX_NAMESAKES + 1]):
                distance = _distance(entry, self.catalogue[position])
                if distance is not None:
                    best.setdefault(position, distance * len(tiers) + tier)
            if len(best) > _MAX_NAMESAKES:
                return list(best)
        if not best and entry.creator:
            joint = (title_key(f"{entry.creator} {entry.title}"), title_key(f"{entry.title} {entry.creator}"))
            return sorted({at for key in joint for at in self.titled.get(key, ())})
        closest = min(best.values(), default=0)
        return [position for position, distance in best.items() if distance == closest]

    def _by_artist(self, entry: Entry) -> list[int]:
        """A catalogue of artists has neither years nor creators, unlike the film "Chicago"."""
        for name in entry.links.split():
            if name.startswith(ARTIST_LINK) and (linked := self.linked[name.removeprefix(ARTIST_LINK)]):
                return linked
        namesakes = ((at, self.catalogue[at]) for at in self.titled.get(title_key(entry.creator), ()))
        artists = {at: item.title for at, item in namesakes if not (item.year or item.creator)}
        return [at for at, name in artists.items() if name == entry.creator] or list(artists)


def _is_track(entry: Entry) -> bool:
    return entry.source == MUSIC or (entry.counted and bool(entry.creator))


def _is_artist_of(entry: Entry, item: Item) -> bool:
    return _is_track(entry) and not item.creator and title_key(entry.title) not in title_key(item.title)


def _wanted_keys(entry: Entry) -> list[str]:
    titles = [entry.title, entry.original_title]
    keys = [key(title) for title in titles if title for key in (title_key, short_key)]
    if entry.creator:
        keys += map(
            title_key, (entry.creator, f"{entry.creator} {entry.title}", f"{entry.title} {entry.creator}")
        )
    return keys


def _distance(entry: Entry, item: Item) -> int | None:
    """How well a namesake fits, 0 being best. None if it is another work."""
    # Editions and recordings have ids of their own, but a film has one.
    theirs = f"{item.links} {link_by_shape(item.id)}"
    if "imdb:" in entry.links and "imdb:" in theirs and set(entry.links.split()).isdisjoint(theirs.split()):
        return None
    gap = abs(entry.year - item.year) if entry.year and item.year else None
    if entry.creator and item.creator:
        return (0 if gap == 0 else 1) if same_creator(entry.creator, item.creator) else None
    if _is_track(entry):
        return None
    # Sources differ by a year when a film's premiere and release do.
    return 3 if gap is None else {0: 2, 1: 3}.get(gap)


def _combine(found: dict[int, list[Entry]], *, by_artist: bool) -> list[Match]:
    """The latest rating wins. Without one, plays add up, over all of an artist's tracks if need be."""
    matches, played = {}, {}
    for position, entries in found.items():
        rated = [entry for entry in entries if not entry.counted and entry.value is not None]
        liked = [entry for entry in entries if entry.counted and entry.strength > 0]
        if liked and not rated and (len(liked) > 1 or by_artist):
            played[position] = liked
            continue
        chosen, *others = rated or liked or entries
        for entry in others:
            chosen = entry if entry.replaces(chosen) else chosen
        matches[position] = Match(position, chosen.strength, chosen.value, chosen.time, entries)
    totals = [_total_plays(entries) for entries in played.values()]
    for (position, liked), total, strength in zip(
        played.items(), totals, count_strengths(totals), strict=True
    ):
        time = max(entry.time or 0 for entry in liked) or None
        matches[position] = Match(position, float(strength), total, time, found[position])
    return [matches[position] for position in found]


def _total_plays(entries: list[Entry]) -> float:
    """Two services may have logged the same plays under two spellings."""
    tracks: dict[str, float] = {}
    for entry in entries:
        key = title_key(entry.title)
        tracks[key] = max(tracks.get(key, 0), entry.value or 0)
    return sum(tracks.values())
