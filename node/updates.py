"""Spreads the newest signed description. The dialling side does the work, whichever side is behind."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from peermf.node import logs
from peermf.node.channel import Channel
from peermf.node.client import Silence
from peermf.node.description import Description, Swarm, verified
from peermf.node.neighbours import Contact
from peermf.node.saved_swarm import save_swarm
from peermf.node.server import Caller
from peermf.node.store import Store
from peermf.protocol.codec import decode, encode
from peermf.protocol.errors import Refusal, UserError
from peermf.protocol.membership import MAX_DESCRIPTION_BYTES, SignedDescription

ROUTES = DESCRIPTION, FETCH, DELIVER = "description", "catalogue", "new-catalogue"


class Updates:
    def __init__(
        self, channel: Channel, store: Store | None, take: Callable[[Swarm], Awaitable[None]]
    ) -> None:
        self._channel = channel
        self._store = store
        self._take = take
        self._taking = asyncio.Lock()
        self._awaited: tuple[SignedDescription, Description] | None = None
        """The newest description seen, while its catalogue has yet to come."""
        channel.open_route(DESCRIPTION, self._swap_descriptions, MAX_DESCRIPTION_BYTES)
        channel.open_route(FETCH, self._give_catalogue, 0)
        # So a large body is read only once the creator's signature has announced its size.
        channel.open_route(DELIVER, self._accept_catalogue, self._awaited_bytes)

    async def reconcile(self, contact: Contact) -> Description:
        """Leaves both sides with the newer description. Returns the one that the contact's reply held."""
        channel = self._channel
        ours = channel.swarm
        reply = await channel.request(contact, DESCRIPTION, encode(ours.signed), MAX_DESCRIPTION_BYTES)
        theirs = await self._consider(reply.body)
        if theirs.version < ours.description.version:
            await channel.request(contact, DELIVER, ours.catalogue, 0)
        elif self._awaited and self._awaited[1].catalogue_digest == theirs.catalogue_digest:
            reply = await channel.request(contact, FETCH, b"", theirs.catalogue_bytes)
            await self._complete(reply.body)
        return theirs

    async def try_to_reconcile(self, contact: Contact) -> None:
        with suppress(Refusal, Silence):  # the next message with a different stamp tries again
            await self.reconcile(contact)

    async def _swap_descriptions(self, _: Caller, body: bytes) -> bytes:
        await self._consider(body)
        return encode(self._channel.swarm.signed)

    async def _give_catalogue(self, _caller: Caller, _body: bytes) -> bytes:
        return self._channel.swarm.catalogue

    async def _accept_catalogue(self, _: Caller, catalogue: bytes) -> bytes:
        await self._complete(catalogue)
        return b""

    def _awaited_bytes(self) -> int:
        return self._awaited[1].catalogue_bytes if self._awaited else 0

    async def _consider(self, body: bytes) -> Description:
        ours = self._channel.swarm
        signed = decode(SignedDescription, body)
        offered = verified(signed, ours.root)
        if offered.version > ours.description.version:
            if offered.catalogue_digest == ours.description.catalogue_digest:
                await self._adopt(Swarm(ours.root, signed, offered, ours.catalogue, ours.start))
            elif not self._awaited or offered.version > self._awaited[1].version:
                self._awaited = signed, offered
        return offered

    async def _complete(self, catalogue: bytes) -> None:
        if self._awaited:
            ours = self._channel.swarm
            await self._adopt(Swarm.verify(ours.root, self._awaited[0], catalogue, ours.start))

    async def _adopt(self, swarm: Swarm) -> None:
        async with self._taking:
            old, new = self._channel.swarm.description, swarm.description
            if new.version <= old.version:
                return
            if new.settings != old.settings or new.items < old.items:
                raise Refusal(
                    "settings", "a new description may not change the model or shorten the catalogue"
                )
            if self._store is not None:
                # Saved first: a model for a longer catalogue than the saved one could not be restored.
                try:
                    await asyncio.to_thread(save_swarm, swarm, self._store)
                except (UserError, OSError):
                    raise Refusal("busy", "the new description cannot be saved") from None
            await self._take(swarm)
            if self._awaited and self._awaited[1].version <= new.version:
                self._awaited = None
            logs.event("new description", version=new.version, items=new.items, revoked=len(new.revoked))
