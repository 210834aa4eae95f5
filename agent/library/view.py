"""The catalogue, the history and the model at one moment, as the answers that people ask for."""

from functools import cached_property
from typing import Any

import numpy as np

from peermf.agent.library.recommender import Pick, Recommender
from peermf.agent.library.requests import UnknownItem
from peermf.agent.store.journal import Opinion
from peermf.data.catalogue import Catalogue
from peermf.data.text import fold, printable, quoted
from peermf.data.titles import short_key, title_key
from peermf.learning.history import History

Answer = dict[str, Any]

NOTES = {
    "personal": None,
    "popular": "These are the items popular in the swarm. Rate something you liked to get your own.",
    "unlearned": "The swarm has not learned anything yet, so these are the first items of the catalogue.",
}
NO_SIMILARITY_YET = "The swarm has not learned anything yet, so it cannot tell what is similar."
SUGGESTIONS = 5


class Shelf:
    """A history against a catalogue."""

    def __init__(self, catalogue: Catalogue, opinions: dict[str, Opinion], unmatched: int) -> None:
        self.catalogue = catalogue
        self.unmatched = unmatched
        self.opinions = {
            position: opinion
            for item, opinion in opinions.items()
            if (position := catalogue.position(item)) is not None
        }
        strengths = [opinion.strength for opinion in self.opinions.values()]
        self.history = History(np.fromiter(self.opinions, np.intp), np.array(strengths, np.float32))

    @cached_property
    def newest_first(self) -> list[int]:
        return sorted(self.opinions, key=lambda position: -self.opinions[position].time)

    def name(self, position: int) -> Answer:
        return {"item": self.catalogue.ids[position], "title": self.catalogue[position].label}

    def describe(self, position: int) -> Answer:
        opinion = self.opinions.get(position)
        return self.name(position) | {
            "seen": opinion is not None,
            "rating": opinion and opinion.stars,
            "plays": opinion and opinion.plays,
            "liked": opinion and opinion.strength > 0,
        }

    def find(self, name: str) -> int:
        """By id, else by whole title, with or without its year. A part of a title is never guessed at."""
        position = self.catalogue.position(name)
        if position is not None:
            return position
        hits = self.catalogue.search(name, 100)
        items = {at: self.catalogue[at] for at in hits}
        exact = [at for at, item in items.items() if fold(item.label) == fold(name)] or [
            at
            for at, item in items.items()
            if title_key(name) in (title_key(item.title), short_key(item.title))
        ]
        if len(exact) == 1:
            return exact[0]
        problem = f"several items are called {quoted(name)}" if exact else f"unknown item {quoted(name)}"
        near = [
            printable("{item} for {title}".format_map(self.name(at))) for at in (exact or hits)[:SUGGESTIONS]
        ]
        raise UnknownItem(f"{problem}; try the id {', or '.join(near)}" if near else problem)


class View:
    def __init__(self, shelf: Shelf, model: Recommender) -> None:
        self.shelf = shelf
        self.model = model
        self._ranked: list[Answer] = []

    def recommend(self, count: int) -> Answer:
        if count > len(self._ranked):
            self._ranked = [
                self._line(pick) | {"because": list(map(self.shelf.name, pick.because))}
                for pick in self.model.recommend(count)
            ]
        return {"basis": self.model.basis, "note": NOTES[self.model.basis], "items": self._ranked[:count]}

    def similar(self, name: str, count: int) -> Answer:
        position = self.shelf.find(name)
        return {
            "to": self.shelf.name(position),
            "note": None if self.model.learned else NO_SIMILARITY_YET,
            "items": list(map(self._line, self.model.similar(position, count))),
        }

    def _line(self, pick: Pick) -> Answer:
        return self.shelf.describe(pick.position) | {"score": round(pick.score, 6)}
