"""An agent without I/O: bytes and the time go in, bytes come out.

The daemon and the simulator drive it alike:

    request = caller.call(callee_peer, now)
    while request is not None:
        reply = callee.answer(caller_peer, request, now)  # resend the same bytes until a reply comes
        request = caller.hear(reply, now)

After any of the three, and before sending anything, a driver that finds `must_save` set stores
`snapshot()` durably. A call that ends in a refusal or in silence is closed with `abandon()`.
"""

from abc import ABC, abstractmethod
from collections import OrderedDict
from dataclasses import dataclass
from random import Random

from peermf.learning.history import Floats, History, Indices
from peermf.learning.ranking import top_items
from peermf.protocol.errors import Refusal
from peermf.protocol.peer import Peer
from peermf.protocol.settings import ModelSettings

REQUEST_ID_BYTES = 8
REMEMBERED_REQUESTS = 256


@dataclass(frozen=True)
class Progress:
    """What an agent can say of its learning. Nothing here depends on what its user rated."""

    cycle: int
    contributions: int
    waiting_for: str | None = None
    epsilon_spent: float | None = None


class Core(ABC):
    kept_reply_bytes = 2 << 20
    """Replies are kept so that a repeated request gets the same answer without a second merge."""

    def __init__(self, settings: ModelSettings, items: int, history: History, secret: bytes) -> None:
        """`secret` is 32 bytes that key all randomness: from the operating system, new at every start."""
        self.settings = settings
        self.items = items
        self.history = history
        self.exchanges = 0
        self.must_save = False
        self.partner: Peer | None = None
        """The callee of the one outgoing exchange that may be open."""
        self._request_ids = Random(secret + b"request ids")
        self._answered: dict[tuple[str, bytes], None] = {}
        self._replies: OrderedDict[tuple[str, bytes], bytes] = OrderedDict()
        self._reply_bytes = 0

    def call(self, peer: Peer, now: float) -> bytes:
        assert self.partner is None, "one outgoing exchange at a time"
        self.meet(peer)
        request = self._open(peer, now)
        self.partner = peer
        return self._numbered(request)

    def answer(self, peer: Peer, request: bytes, now: float) -> bytes:
        """Raises `Refusal`, having merged nothing, if the request is bad or unwelcome."""
        key = (peer.id, request[:REQUEST_ID_BYTES])
        if key in self._replies:
            return self._replies[key]
        if key in self._answered:
            raise Refusal("expired", "that request was answered too long ago to repeat the reply")
        self.meet(peer)
        reply = self._answer(peer, request[REQUEST_ID_BYTES:], now)
        self._remember(key, reply)
        return reply

    def hear(self, reply: bytes, now: float) -> bytes | None:
        """Returns the exchange's next request, or None once it is complete. May raise `Refusal`."""
        assert self.partner is not None, "no exchange is open"
        request = self._hear(self.partner, reply, now)
        if request is not None:
            return self._numbered(request)
        self.partner = None
        self.exchanges += 1
        return None

    def abandon(self) -> None:
        self.partner = None

    def recommend(self, count: int) -> tuple[Indices, Floats]:
        popular = None if len(self.history.liked) else self.popularity
        scores = self.factors @ self.vector if popular is None else popular
        best = top_items(scores, self.history.items, count)
        return best, scores[best]

    def _numbered(self, request: bytes) -> bytes:
        return self._request_ids.randbytes(REQUEST_ID_BYTES) + request

    def _remember(self, key: tuple[str, bytes], reply: bytes) -> None:
        self._answered[key] = None
        if len(self._answered) > REMEMBERED_REQUESTS:
            del self._answered[next(iter(self._answered))]
        # A caller has one request open at a time, so it will not repeat an earlier one.
        for old in [old for old in self._replies if old[0] == key[0]]:
            self._reply_bytes -= len(self._replies.pop(old))
        self._replies[key] = reply
        self._reply_bytes += len(reply)
        while self._replies and (
            self._reply_bytes > self.kept_reply_bytes or len(self._replies) > REMEMBERED_REQUESTS
        ):
            self._reply_bytes -= len(self._replies.popitem(last=False)[1])

    def meet(self, peer: Peer) -> None:  # noqa: B027
        """Note an authenticated contact with another member, such as a greeting."""

    def wants(self, peer_id: str) -> bool:
        """Whether a call to this peer is allowed now."""
        return True

    def prefers(self, peer_id: str) -> bool:
        """Whether a call to this peer would be of full use now. Others are the last resort."""
        return True

    def identify(self, own_id: str) -> None:  # noqa: B027
        """Learn the id by which peers know this agent."""

    def resting(self, now: float) -> bool:
        """Whether there is nothing to learn for now, so that calls can be rare."""
        return False

    def leave(self) -> None:  # noqa: B027
        """Begin a clean stop. The driver goes on exchanging until `may_stop`, for a bounded time."""

    @property
    def may_stop(self) -> bool:
        return True

    def set_history(self, history: History) -> None:
        """The next `vector` reflects it."""
        self.history = history

    @abstractmethod
    def _open(self, peer: Peer, now: float) -> bytes: ...

    @abstractmethod
    def _answer(self, peer: Peer, request: bytes, now: float) -> bytes:
        """Adds one to `exchanges` when it answers an exchange's last request."""

    @abstractmethod
    def _hear(self, peer: Peer, reply: bytes, now: float) -> bytes | None: ...

    @property
    @abstractmethod
    def factors(self) -> Floats:
        """The agent's own Q, items by rank. Not to be changed by the caller."""

    @property
    @abstractmethod
    def vector(self) -> Floats:
        """The private p, fitted to `factors` and the current history."""

    @property
    @abstractmethod
    def popularity(self) -> Floats | None:
        """A score for each item that ranks them for a user with no history; None before any learning."""

    @abstractmethod
    def progress(self) -> Progress: ...

    @abstractmethod
    def grow(self, items: int) -> None:
        """Take a longer catalogue, whose first items are the old ones."""

    @abstractmethod
    def snapshot(self) -> bytes:
        """What should survive a restart, other than the history. Clears `must_save`."""

    @abstractmethod
    def restore(self, snapshot: bytes) -> None:
        """The snapshot may date from a shorter catalogue."""
