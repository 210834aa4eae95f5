"""The library with no daemon: the model is the one that the agent last saved."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

from peermf.agent.core import Core
from peermf.agent.library.history import PersonalHistory
from peermf.agent.library.service import Library
from peermf.agent.library.view import Answer
from peermf.agent.network_core import load_core
from peermf.agent.store.folder import StateFolder
from peermf.agent.store.membership import member_of
from peermf.learning.history import NO_HISTORY
from peermf.node.saved_swarm import newest_swarm

T = TypeVar("T")


class StoppedAgent:
    """Only reads the saved model, so it needs no lock and cannot disturb an agent that is starting."""

    def __init__(self, folder: StateFolder) -> None:
        invitation = member_of(folder)
        self.swarm = newest_swarm(invitation, folder.records)
        self._peer = invitation.identity.peer
        self._core = load_core(invitation, folder.records, NO_HISTORY)

    async def with_core(self, step: Callable[[Core], T]) -> T:
        return step(self._core)

    def status(self) -> dict[str, Any]:
        progress = self._core.progress()
        return {
            "running": False,
            "peer_id": self._peer.id,
            "member": self._peer.number,
            "swarm": self.swarm.description.name,
            "exchanges": 0,
            "cycle": progress.cycle,
            "contributions": progress.contributions,
            "epsilon_spent": progress.epsilon_spent,
        }


def perform_offline(folder: StateFolder, operation: str, fields: object) -> Answer:
    agent = StoppedAgent(folder)
    history = PersonalHistory(folder, agent.swarm.catalogue)
    with closing(history.journal):
        return asyncio.run(Library(folder, history, agent).perform(operation, fields))
