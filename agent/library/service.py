"""The operations behind the commands, the API and the page. They are the same with or without a daemon."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from peermf.agent.core import Core
from peermf.agent.library import requests
from peermf.agent.library.history import PersonalHistory
from peermf.agent.library.recommender import Recommender
from peermf.agent.library.view import Answer, Shelf, View
from peermf.agent.store.folder import StateFolder
from peermf.node.description import Swarm
from peermf.protocol.errors import UserError

T = TypeVar("T")

WHAT_IS_SHARED = {
    "pooled": "Item factors, and gradients cut into shares that are masked with noise. Never your history.",
    "direct": "Item factors and plain gradients, from which any neighbour can work out your history.",
}


class Driver(Protocol):
    """Whatever owns the core."""

    @property
    def swarm(self) -> Swarm: ...

    async def with_core(self, use: Callable[[Core], T], /) -> T: ...

    def status(self) -> Mapping[str, Any]: ...


class Library:
    """The history on disk is the truth. Whoever changed it, the next answer reflects the change."""

    def __init__(self, folder: StateFolder, history: PersonalHistory, driver: Driver) -> None:
        self.folder = folder
        self.history = history
        self._driver = driver
        self._view: View | None = None
        self._revision: int | None = None
        self._exchanges: int | None = None
        self._reloading = asyncio.Lock()

    async def perform(self, name: str, fields: object) -> Answer:
        operation = OPERATIONS[name]
        return await operation.run(self, requests.checked(operation.request, fields))

    async def view(self) -> View:
        view = self._current()
        if view is not None:
            return view
        async with self._reloading:
            return self._current() or await self._reload()

    async def keep_up(self) -> None:
        """Take in what the core has learned. Answers come from the old model meanwhile."""
        view = await self.view()
        exchanges = self._driver.status()["exchanges"]
        if exchanges == self._exchanges:
            return
        items = len(view.shelf.catalogue)
        model = await self._driver.with_core(lambda core: Recommender.of(core, items, view.model))
        if self._view is view:
            self._exchanges = exchanges
            self._view = view if model is view.model else View(view.shelf, model)

    def _current(self) -> View | None:
        if self._view is None or self._view.shelf.catalogue is not self.history.catalogue:
            return None
        revision = self.history.journal.revision()
        return self._view if revision is not None and revision == self._revision else None

    async def _reload(self) -> View:
        revision = self.history.journal.revision()
        shelf = await asyncio.to_thread(self.history.shelf)
        previous = self._view.model if self._view else None
        self._view = View(shelf, await self._driver.with_core(partial(_refit, shelf, previous)))
        self._revision = revision
        return self._view

    async def _learned_view(self) -> View:
        if not (await self.view()).model.learned:
            await self.keep_up()
        return await self.view()

    async def recommend(self, request: requests.Recommend) -> Answer:
        return (await self._learned_view()).recommend(request.count)

    async def similar(self, request: requests.Similar) -> Answer:
        return await asyncio.to_thread((await self._learned_view()).similar, request.item, request.count)

    async def search(self, request: requests.Search) -> Answer:
        shelf = (await self.view()).shelf
        found = await asyncio.to_thread(shelf.catalogue.search, request.query, request.count)
        return {"items": list(map(shelf.describe, found))}

    async def seen(self, request: requests.Listing) -> Answer:
        shelf = (await self.view()).shelf
        page = shelf.newest_first[request.offset : request.offset + request.count]
        return {"total": len(shelf.opinions), "items": list(map(shelf.describe, page))}

    async def unmatched(self, request: requests.Listing) -> Answer:
        await self.view()
        return await asyncio.to_thread(self.history.unmatched, request.offset, request.count)

    async def rate(self, request: requests.Rate) -> Answer:
        position = await asyncio.to_thread((await self.view()).shelf.find, request.item)
        await asyncio.to_thread(self.history.rate, position, request.rating)
        return (await self.view()).shelf.describe(position)

    async def undo(self, request: requests.Request) -> Answer:
        undone = await asyncio.to_thread(self.history.undo)
        shelf = (await self.view()).shelf
        if isinstance(undone, int):
            return {"undone": "import", "rows": undone}
        return {"undone": "rating"} | shelf.describe(shelf.find(undone))

    async def forget(self, request: requests.AboutItem) -> Answer:
        shelf = (await self.view()).shelf
        position = await asyncio.to_thread(shelf.find, request.item)
        if position not in shelf.opinions:
            raise UserError("that item is not in your history")
        await asyncio.to_thread(self.history.forget, position)
        return (await self.view()).shelf.describe(position)

    async def export(self, request: requests.Request) -> Answer:
        return {"csv": await asyncio.to_thread(self.history.as_csv, (await self.view()).shelf)}

    async def delete(self, request: requests.Delete) -> Answer:
        """The core's snapshot stays. It tells no more than a share, and bounds what may still be shared."""
        shelf = (await self.view()).shelf
        await asyncio.to_thread(self.history.forget_all)
        await asyncio.to_thread(shutil.rmtree, self.folder.uploads, ignore_errors=True)
        await self.view()
        return {"items": len(shelf.opinions), "unmatched": shelf.unmatched}

    async def status(self, request: requests.Request) -> Answer:
        view = await self._learned_view()
        settings = self._driver.swarm.description.settings
        status: Answer = {"running": True, **self._driver.status()}
        # The network gives a sentence, the core only the thing that it waits for.
        if (awaited := status.get("waiting_for")) and awaited[0].islower():
            status["waiting_for"] = f"Waiting for {awaited}."
        return status | {
            "rule": settings.rule,
            "epsilon": settings.epsilon,
            "state": str(self.folder.path),
            "catalogue_items": len(view.shelf.catalogue),
            "history_items": len(view.shelf.opinions),
            "unmatched": view.shelf.unmatched,
            "basis": view.model.basis,
            "shared": WHAT_IS_SHARED[settings.rule],
        }


def _refit(shelf: Shelf, previous: Recommender | None, core: Core) -> Recommender:
    core.set_history(shelf.history)
    return Recommender.of(core, len(shelf.catalogue), previous)


class Operation(NamedTuple):
    run: Callable[[Library, Any], Awaitable[Answer]]
    request: type[requests.Request]
    changes: bool = False


OPERATIONS = {
    "status": Operation(Library.status, requests.Request),
    "recommend": Operation(Library.recommend, requests.Recommend),
    "similar": Operation(Library.similar, requests.Similar),
    "search": Operation(Library.search, requests.Search),
    "history": Operation(Library.seen, requests.Listing),
    "unmatched": Operation(Library.unmatched, requests.Listing),
    "export": Operation(Library.export, requests.Request),
    "rate": Operation(Library.rate, requests.Rate, changes=True),
    "undo": Operation(Library.undo, requests.Request, changes=True),
    "forget": Operation(Library.forget, requests.AboutItem, changes=True),
    "delete": Operation(Library.delete, requests.Delete, changes=True),
}
