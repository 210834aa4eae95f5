"""The users of a data set as seats in a swarm, and who sits in each."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from peermf.data.catalogue import Catalogue
from peermf.data.generated import taste_groups
from peermf.lab.datasets import Split, read_split, split_data
from peermf.lab.enrolment.messages import Seat
from peermf.node import logs
from peermf.node.creator import Admitted, Creator
from peermf.node.creator_folder import CreatorFolder
from peermf.node.identity import SERVICE, Identity, key_id
from peermf.node.invitation import Invitation
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

GENERATED_USERS = 10_000
# A container that was removed cannot say so. Its seat is given away only when no other is left.
VACANT_AFTER_SECONDS = 60.0


@dataclass(frozen=True)
class Population:
    """The catalogue lists the split's items first, so a position means the same in both."""

    split: Split
    catalogue: Catalogue

    @classmethod
    def generated(cls, users: int = GENERATED_USERS, holdout: float = 0.2, seed: int = 0) -> Self:
        data, catalogue = taste_groups(users, seed)
        return cls(split_data(data, holdout=holdout, seed=seed), catalogue)

    @classmethod
    def read(cls, ratings: Path | None, titles: Path | None, holdout: float, seed: int) -> Self:
        """A device such as /dev/null counts as no file, because a compose file must mount something."""
        from peermf.data.catalogue_files import read_catalogue

        if ratings is None or ratings.is_char_device():
            return cls.generated(holdout=holdout, seed=seed)
        split = read_split(ratings, holdout=holdout, seed=seed)
        catalogue = Catalogue.from_ids(split.train.items)
        if titles is not None and not titles.is_char_device():
            catalogue = catalogue.extended(read_catalogue(titles))
        return cls(split, catalogue)

    def history(self, user: int) -> dict[str, float]:
        history = self.split.histories[user]
        items = (self.catalogue.ids[item] for item in history.items.tolist())
        return dict(zip(items, history.strengths.tolist(), strict=True))

    def found_swarm(
        self, settings: ModelSettings, bootstrap: Sequence[str], interval: float, rest: float
    ) -> Creator:
        # The name tells a later start whether it was given the same, whatever has been published since.
        given = repr((list(self.catalogue), list(bootstrap), float(interval), float(rest))).encode()
        fingerprint = hashlib.sha256(given + self.split.train.pair_keys().tobytes()).hexdigest()[:8]
        return Creator.new(
            f"trial-{fingerprint}",
            catalogue=self.catalogue.to_bytes(),
            items=len(self.catalogue),
            settings=settings,
            bootstrap=bootstrap,
            interval=interval,
            rest=rest,
        )


class Seats(CreatorFolder):
    """The creator's own record is the ledger: a member's name there is the number of its seat."""

    def __init__(self, path: Path, population: Population, fresh: Creator) -> None:
        """`fresh` becomes the swarm, unless the folder already holds one like it."""
        super().__init__(path)
        self.population = population
        if not self.key_file.exists():
            self.create(fresh)
        self._note(self.read())
        held, wanted = self._creator.swarm.description, fresh.swarm.description
        if (held.name, held.settings) != (wanted.name, wanted.settings):
            raise UserError(
                f"{path} holds a swarm made with other data or settings. Go back to those, or end that swarm "
                "first (`docker compose down`)"
            )
        self._started = time.monotonic()
        self._heard: dict[str, float] = {}

    def user_of(self, peer_id: str) -> int:
        """Also counts as a sign of life."""
        if peer_id not in self._holders:
            raise UserError("this agent has no seat: remove its container, and a new one will get one")
        self._heard[peer_id] = time.monotonic()
        return int(self._holders[peer_id].name) - 1

    def claim(self, key: Ed25519PublicKey) -> Seat:
        """The same key gets the same seat, so a lost reply costs none."""
        peer_id = key_id(key)
        if peer_id not in self._holders:
            name = self._free_seat()
            with self._editing() as creator:
                creator.invite(name, key)
            self._note(creator)
            logs.event("seated", seat=int(name), peer=peer_id)
        user, creator = self.user_of(peer_id), self._creator
        identity = Identity(creator.root.certify(key, self._holders[peer_id].number), None)
        return Seat(
            user=self.population.split.train.users[user],
            invitation=Invitation(creator.swarm, identity).to_bytes(),
            history=self.population.history(user),
        )

    def _note(self, creator: Creator) -> None:
        revoked = creator.swarm.description.revoked
        self._creator = creator
        self._holders: dict[str, Admitted] = {
            entry.id: entry
            for entry in creator.admitted
            if entry.number != SERVICE and entry.name.isdecimal() and entry.id not in revoked
        }

    def _free_seat(self) -> str:
        self._note(self.read())
        users = len(self.population.split.train.users)
        taken = {entry.name for entry in self._holders.values()}
        if len(taken) < users:
            return next(name for name in map(str, range(1, users + 1)) if name not in taken)
        heard, peer_id = min((self._heard.get(holder, self._started), holder) for holder in self._holders)
        if time.monotonic() - heard < VACANT_AFTER_SECONDS:
            raise UserError(f"each of the {users} users of the ratings file already has an agent")
        try:
            self.publish(lambda creator: creator.revoke(peer_id))
        except UserError as error:
            logs.warn("a revocation will spread with the new member", cause=str(error))
        return self._holders[peer_id].name
