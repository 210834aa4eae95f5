"""What a member carries over a restart: the addresses that it knew, and the day's traffic."""

import asyncio

from peermf.node.files import pack, unpacked
from peermf.node.member import Member
from peermf.node.neighbours import MAX_HEARD, Contact
from peermf.node.store import Store

_KEY = "addresses"


async def remember(member: Member, store: Store) -> None:
    contacts = [*member.neighbours.contacts, *member.neighbours.reserve][: MAX_HEARD // 2]
    blob = pack(_KEY, contacts=contacts, day=member.traffic.day, used=member.traffic.today)
    await asyncio.to_thread(store.save, _KEY, blob)


def recall(member: Member, store: Store) -> None:
    saved = store.load(_KEY)
    if saved is None:
        return
    with unpacked(_KEY, saved, "the saved list of addresses") as fields:
        contacts = (Contact(*contact) for contact in fields["contacts"])
        member.neighbours.hear("the last run", filter(member.welcomes, contacts))
        if fields["day"] == member.traffic.day:
            member.traffic.charge(fields["used"])
