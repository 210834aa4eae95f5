"""A member's daemon: the networked agent, its state folder, and the local API."""

import asyncio
import gc
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from peermf.agent.api.server import serving
from peermf.agent.library.history import PersonalHistory
from peermf.agent.library.importer import import_in_child
from peermf.agent.library.service import Library
from peermf.agent.network import NetworkedAgent
from peermf.agent.network_core import load_core
from peermf.agent.store.folder import ApiAddress, StateFolder
from peermf.agent.store.membership import join, member_of
from peermf.node import heap, logs
from peermf.node.description import Swarm
from peermf.node.invitation import Invitation
from peermf.node.saved_swarm import newest_swarm
from peermf.node.service import Tasks, until_signalled
from peermf.node.settings import NetworkSettings
from peermf.protocol.errors import UserError

KEEP_UP_SECONDS = 0.5
TRIM_SECONDS = 5


@dataclass(frozen=True)
class Daemon:
    folder: StateFolder
    network: NetworkSettings
    invitation: Path | None = None
    """Needed only at the first start."""
    history_file: Path | None = None
    """Imported at each start; the same file again changes nothing."""
    api_port: int | None = None

    async def run(self, ready: Callable[[ApiAddress], None]) -> None:
        """Until SIGINT or SIGTERM."""
        # Listening from the start, so that a signal during a slow start is a clean stop too.
        stop = until_signalled()
        async with self.running() as address:
            ready(address)
            await stop

    @asynccontextmanager
    async def running(self) -> AsyncIterator[ApiAddress]:
        invitation = Invitation.read(self.invitation) if self.invitation else member_of(self.folder)
        with self.folder.locked():
            invitation = join(self.folder, invitation)
            shutil.rmtree(self.folder.uploads, ignore_errors=True)
            if self.history_file is not None:
                await import_in_child(self.folder, self.history_file)
            library, agent = self._assemble(invitation)
            async with AsyncExitStack() as stack:
                address = await stack.enter_async_context(serving(library, self.api_port))
                stack.callback(self.folder.announce, None)  # while the port is still ours
                await stack.enter_async_context(agent)
                tasks = Tasks()
                stack.push_async_callback(tasks.close)
                tasks.spawn(_keep_up(library, agent))
                tasks.spawn(_give_memory_back())
                self.folder.announce(address)
                yield address
            library.history.journal.close()

    def _assemble(self, invitation: Invitation) -> tuple[Library, NetworkedAgent]:
        records = self.folder.records
        history = PersonalHistory(self.folder, newest_swarm(invitation, records).catalogue)

        async def take_catalogue(swarm: Swarm) -> None:
            await asyncio.to_thread(history.set_catalogue, swarm.catalogue)

        core = load_core(invitation, records, history.shelf().history)
        agent = NetworkedAgent(invitation, core, self.network, records, take_catalogue)
        return Library(self.folder, history, agent), agent


async def _keep_up(library: Library, agent: NetworkedAgent) -> None:
    """Brings the core an import by another process, and the library and the disk a new model."""
    failing, saved_cycle = False, agent.learning.progress.cycle
    while True:
        try:
            await library.keep_up()
            # A busy agent saves as it joins the next cycle; a resting one would not for a while.
            if agent.learning.resting and agent.learning.progress.cycle != saved_cycle:
                saved_cycle = agent.learning.progress.cycle
                await agent.save()
            failing = False
        except UserError as error:
            if not failing:
                logs.warn("the state folder cannot be used", cause=str(error))
            failing = True
        await asyncio.sleep(KEEP_UP_SECONDS)


async def _give_memory_back() -> None:
    """glibc would keep for ever what reading the catalogue or finishing a cycle once needed."""
    gc.collect()
    gc.freeze()  # so that the collections below look only at what came later
    while True:
        gc.collect()  # a closed connection's buffers are held by reference cycles
        await asyncio.to_thread(heap.release_freed_memory)
        await asyncio.sleep(TRIM_SECONDS)
