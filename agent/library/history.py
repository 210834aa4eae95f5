"""Changes to a person's history, and how it lies against the swarm's catalogue. Every call blocks."""

import hashlib
import math
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

from peermf.agent.library.view import Answer, Shelf
from peermf.agent.store.database import StorageError
from peermf.agent.store.folder import StateFolder
from peermf.agent.store.journal import Journal, Opinion, Pages, Placement, Stored, packed_fields
from peermf.data.catalogue import Catalogue
from peermf.data.csv_output import csv_text
from peermf.data.exports.entry import Entry
from peermf.data.matching import Match, match
from peermf.data.strength import personal_strength
from peermf.protocol.errors import UserError

EXPORT_COLUMNS = ("item", "title", "year", "creator", "rating", "strength", "time")
USUAL_TOPS = (5, 10, 1, 20, 100)


class PersonalHistory:
    def __init__(self, folder: StateFolder, catalogue: bytes) -> None:
        self.journal = Journal(folder.history_file)
        self.set_catalogue(catalogue)

    def set_catalogue(self, catalogue: bytes) -> None:
        # One assignment, because other threads read the two together.
        self._edition = Catalogue.from_bytes(catalogue), hashlib.sha256(catalogue).hexdigest()

    @property
    def catalogue(self) -> Catalogue:
        return self._edition[0]

    def shelf(self) -> Shelf:
        catalogue, edition = self._edition
        with self.journal.read() as pages:
            outdated = pages.matched_with() not in (None, edition)
        if outdated:
            # On a full disk the old matches still hold, and the next change tries again.
            with suppress(StorageError), self.journal.write() as pages:
                self._match(pages, pages.entries())
        with self.journal.read() as pages:
            return Shelf(catalogue, pages.opinions(), pages.unmatched_count())

    def rate(self, position: int, stars: float | None) -> None:
        with self.journal.write() as pages:
            pages.add_rating(self.catalogue.ids[position], stars, personal_strength(stars))

    def add(self, entries: list[Entry]) -> Answer:
        """Import rows, all or none. The same rows again change nothing, whatever was rated in between."""
        rows = sorted(f"{entry.source} {entry.key!a} {packed_fields(entry)}" for entry in entries)
        digest = hashlib.sha256("\n".join(rows).encode()).hexdigest()
        with self.journal.write() as pages:
            stored = pages.entries()
            news = [entry for entry in entries if _is_news(entry, stored.get((entry.source, entry.key)))]
            if news and not pages.has_imported(digest):
                at = pages.add_entries(news, digest)
                stored |= {(entry.source, entry.key): Stored(entry, at) for entry in news}
                self._match(pages, stored)
            else:
                news = []
            keys = {(entry.source, entry.key) for entry in entries}
            unmatched = [_reported(row) for row in pages.unmatched() if (row.source, row.key) in keys]
        return {
            "rows": len(entries),
            "changed": len(news),
            "matched": len(entries) - len(unmatched),
            "unmatched": unmatched,
        }

    def undo(self) -> str | int:
        """Returns the item whose rating was taken back, or the number of imported rows."""
        with self.journal.write() as pages:
            undone = pages.drop_last_change()
            if undone is None:
                raise UserError("there is nothing to undo")
            if isinstance(undone, int):
                self._match(pages, pages.entries())
            return undone

    def forget(self, position: int) -> None:
        with self.journal.write() as pages:
            pages.forget(self.catalogue.ids[position])
        self.journal.compact()

    def forget_all(self) -> None:
        with self.journal.write() as pages:
            pages.forget_all()
        self.journal.compact()

    def unmatched(self, offset: int, count: int) -> Answer:
        with self.journal.read() as pages:
            rows = pages.unmatched(offset, count)
            return {"total": pages.unmatched_count(), "items": list(map(_reported, rows))}

    def as_csv(self, shelf: Shelf) -> str:
        """Matched and unmatched alike, in a form that `peermf import` reads back."""
        rows: list[tuple[object, ...]] = []
        for position in shelf.newest_first:
            item, opinion = shelf.catalogue[position], shelf.opinions[position]
            rows.append((*item[:4], opinion.stars, round(opinion.strength, 4), round(opinion.time)))
        with self.journal.read() as pages:
            stored = pages.entries() if shelf.unmatched else {}
            for place in pages.unmatched() if stored else ():
                entry = stored[place.source, place.key].entry
                own_id = unquote(entry.links.split()[0][3:]) if entry.links.startswith("id:") else None
                rating = _stars(entry), round(entry.strength, 4), entry.time and round(entry.time)
                rows.append((own_id, entry.title, entry.year, entry.creator, *rating))
        return csv_text(EXPORT_COLUMNS, rows)

    def _match(self, pages: Pages, stored: dict[tuple[str, str], Stored]) -> None:
        catalogue, edition = self._edition
        # A row with no date, or one in the future, counts from when it was imported.
        dated = [replace(entry, time=min(entry.time or at, at)) for entry, at in stored.values()]
        matches = match(dated, catalogue)
        opinions = [_opinion(catalogue.ids[found.position], found) for found in matches.matched]
        placements = [
            Placement(entry.source, entry.key, catalogue.ids[found.position])
            for found in matches.matched
            for entry in found.entries
        ]
        placements += [
            Placement(entry.source, entry.key, None, entry.label, reason)
            for entry, reason in matches.unmatched
        ]
        pages.set_matching(opinions, placements, edition)


def _is_news(entry: Entry, stored: Stored | None) -> bool:
    """Exports overlap, and may be imported in any order: an older or poorer row never replaces a better."""
    if stored is None:
        return True
    old = stored.entry
    if entry.counted and old.counted and min(entry.strength, old.strength) > 0:
        return (entry.value or 0) > (old.value or 0)
    return entry != old and entry.replaces(old)


def _opinion(item: str, found: Match) -> Opinion:
    rated = [entry for entry in found.entries if entry.value is not None and not entry.counted]
    if rated:
        latest = max(reversed(rated), key=lambda entry: entry.time or 0)
        return Opinion(item, found.strength, _stars(latest), None, latest.time or 0, rated=True)
    # A dislike without a value, such as a hated track, is a judgement too.
    plays = found.value if found.strength > 0 else None
    return Opinion(item, found.strength, None, plays, found.time or 0, rated=found.strength < 0)


def _stars(entry: Entry) -> float | None:
    """The rating out of five, if its scale is a usual one."""
    if entry.value is None or entry.counted:
        return None
    for top in (10,) if entry.source == "imdb" else USUAL_TOPS:
        if entry.value <= top and math.isclose(
            personal_strength(entry.value, top), entry.strength, abs_tol=1e-3
        ):
            return entry.value * 5 / top
    return None


def _reported(row: Placement) -> Answer:
    return {"title": row.label, "reason": row.reason}
