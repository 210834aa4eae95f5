"""The one way to a running agent's core: calls are serialised, and what must be saved is, before a send."""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from peermf.agent.core import Core
from peermf.agent.rules import make_core
from peermf.learning.history import History
from peermf.node import logs
from peermf.node.invitation import Invitation
from peermf.node.saved_swarm import newest_swarm
from peermf.node.store import Store
from peermf.protocol.errors import Refusal, UserError

T = TypeVar("T")

SNAPSHOT_KEY = "core"
# Handing a step to a thread costs about as much as a small model's step, so only slow cores get one.
LARGEST_INLINE_MODEL = 200_000
SLOW_STEP_SECONDS = 0.1
QUICK_STEPS_TO_RETURN = 64


def load_core(invitation: Invitation, store: Store | None, history: History) -> Core:
    swarm = newest_swarm(invitation, store)
    description = swarm.description
    core = make_core(
        description.settings,
        description.items,
        history,
        os.urandom(32),
        start=swarm.start,
        rest=description.rest,
    )
    if store is not None and (snapshot := store.load(SNAPSHOT_KEY)) is not None:
        core.restore(snapshot)
    return core


class CoreRunner:
    def __init__(self, core: Core, store: Store | None) -> None:
        self._core = core
        self._store = store
        self._thread = ThreadPoolExecutor(1, "core")
        self._queued = 0
        self._quick_steps = QUICK_STEPS_TO_RETURN
        self._snapshot: bytes | None = None
        """Taken but not yet stored. Nothing is sent until it is."""
        self._saved: bytes | None = None
        self._saving = asyncio.Lock()
        self.save_failure: str | None = None

    async def run(self, step: Callable[[Core], T]) -> T:
        core = self._core
        small = core.items * core.settings.rank <= LARGEST_INLINE_MODEL
        if small and not self._queued and self._quick_steps >= QUICK_STEPS_TO_RETURN:
            return self._timed(step)
        self._queued += 1
        job = asyncio.get_running_loop().run_in_executor(self._thread, self._timed, step)
        job.add_done_callback(self._dequeue)
        return await asyncio.shield(job)  # the thread cannot be interrupted, and must stay counted

    async def run_to_send(self, step: Callable[[Core], T]) -> T:
        """For a step whose result goes to a peer. Raises `Refusal` while the state cannot be saved."""

        def step_and_snapshot(core: Core) -> T:
            try:
                return step(core)
            finally:
                if core.must_save:
                    self._take_snapshot(core)

        if self._snapshot is not self._saved:
            await self._flush_or_refuse()
        result = await self.run(step_and_snapshot)
        if self._snapshot is not self._saved:
            await self._flush_or_refuse()
        return result

    async def save(self, *, if_changed: bool = False) -> None:
        """Raises UserError or OSError if the store does."""
        await self.run(lambda core: self._take_snapshot(core, if_changed))
        await self._flush()

    async def close(self) -> None:
        if self._queued:
            await asyncio.to_thread(self._thread.shutdown)

    def _timed(self, step: Callable[[Core], T]) -> T:
        began = time.thread_time()  # not the wall clock: a thread is no help on a machine that is merely busy
        try:
            return step(self._core)
        finally:
            self._quick_steps = 0 if time.thread_time() - began > SLOW_STEP_SECONDS else self._quick_steps + 1

    def _dequeue(self, job: asyncio.Future[T]) -> None:
        self._queued -= 1
        if not job.cancelled():
            job.exception()  # marks it as seen, in case the caller was cancelled

    def _take_snapshot(self, core: Core, if_changed: bool = False) -> None:
        if self._store is not None:
            snapshot = core.snapshot()
            if not (if_changed and snapshot == self._snapshot):
                self._snapshot = snapshot
        core.must_save = False

    async def _flush(self) -> None:
        async with self._saving:
            snapshot = self._snapshot
            if self._store is None or snapshot is None or snapshot is self._saved:
                return
            try:
                await asyncio.to_thread(self._store.save, SNAPSHOT_KEY, snapshot)
            except (UserError, OSError) as error:
                if not self.save_failure:
                    logs.warn("the model cannot be saved, so nothing is sent", cause=str(error))
                self.save_failure = str(error)
                raise
            self._saved, self.save_failure = snapshot, None

    async def _flush_or_refuse(self) -> None:
        try:
            await self._flush()
        except (UserError, OSError):
            raise Refusal("busy", "this member cannot save its state") from None
