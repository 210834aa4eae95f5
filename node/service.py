"""Running a service: its event loop, its background tasks and its end."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

from peermf.node.logs import logger

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


def until_signalled() -> asyncio.Future[None]:
    """Done at the first SIGTERM or SIGINT after this call. A second one ends the process at once."""
    loop = asyncio.get_running_loop()
    signalled: asyncio.Future[None] = loop.create_future()
    numbers = (signal.SIGTERM, signal.SIGINT)

    def finish() -> None:
        if not signalled.done():
            signalled.set_result(None)

    def handle(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(finish)

    for number in numbers:
        signal.signal(number, handle)
    return signalled


class Tasks:
    """Owns background tasks: reports their errors, and cancels them at the end."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._closed = False

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        if self._closed:
            task.cancel()
        return task

    async def close(self) -> None:
        self._closed = True
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and task.exception():
            logger.error("a background task failed", exc_info=task.exception())
