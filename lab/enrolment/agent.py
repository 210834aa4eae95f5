"""An ordinary agent that gets its invitation and history from an enrolment service, and reports to it."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from peermf.agent.api.client import ask
from peermf.agent.daemon import Daemon
from peermf.agent.library.history import PersonalHistory
from peermf.agent.store.folder import StateFolder
from peermf.agent.store.membership import has_member, join
from peermf.data.exports.entry import Entry
from peermf.data.links import own_link
from peermf.lab.enrolment.messages import REPORT_SECONDS, EnrolmentClient, Report
from peermf.node import logs
from peermf.node.files import unpacked
from peermf.node.invitation import Invitation
from peermf.node.own_key import make_key
from peermf.node.service import Tasks, until_signalled
from peermf.protocol.errors import UserError


def move_in(folder: StateFolder, invitation: Invitation, history: dict[str, float]) -> None:
    """Harmless to repeat. The caller holds the folder's lock."""
    join(folder, invitation)
    stored = PersonalHistory(folder, invitation.swarm.catalogue)
    with closing(stored.journal):
        stored.add(
            [Entry("table", item, None, weight, links=own_link(item)) for item, weight in history.items()]
        )


class EnrolledAgent:
    def __init__(self, daemon: Daemon, service: EnrolmentClient) -> None:
        self._daemon = daemon
        self._folder = daemon.folder
        self._service = service
        self._key_file = daemon.folder.path / "enrolling.key"
        """Kept until the seat is stored, so that a start after a crash asks for the same one."""
        self._failure: str | None = None

    async def run(self) -> None:
        """Until SIGINT or SIGTERM."""
        stop = until_signalled()
        while not await self._attempt(self.take_seat, "waiting for a seat"):
            if (await asyncio.wait([stop], timeout=REPORT_SECONDS))[0]:
                return
        async with self._daemon.running():
            tasks = Tasks()
            tasks.spawn(self._keep_reporting())
            await stop
            await tasks.close()

    async def _keep_reporting(self) -> None:
        while True:
            await self._attempt(self._report, "progress cannot be reported")
            await asyncio.sleep(REPORT_SECONDS)

    async def _attempt(self, step: Callable[[], None], complaint: str) -> bool:
        try:
            await asyncio.to_thread(step)
        except UserError as error:
            if str(error) != self._failure:
                logs.warn(complaint, cause=str(error))
            self._failure = str(error)
            return False
        self._failure = None
        return True

    def take_seat(self) -> None:
        if has_member(self._folder) and not self._key_file.exists():
            return
        with self._folder.locked():
            if not self._key_file.exists():
                make_key(self._key_file)
            with unpacked("key", self._key_file.read_bytes(), self._key_file) as fields:
                key = Ed25519PrivateKey.from_private_bytes(fields["key"])
            seat = self._service.claim(key.public_key().public_bytes_raw().hex())
            keyless = Invitation.from_bytes(seat.invitation)
            identity = replace(keyless.identity, key=key.private_bytes_raw())
            move_in(self._folder, replace(keyless, identity=identity), seat.history)
            self._key_file.unlink()
        logs.event("seated", user=seat.user, member=identity.peer.number)

    def _report(self) -> None:
        status = ask(self._folder, "status")
        fields = {name: status[name] for name in Report.model_fields.keys() & status.keys()}
        recommended = [row["item"] for row in ask(self._folder, "recommend")["items"]]
        self._service.report(Report(**fields, recommended=recommended))
