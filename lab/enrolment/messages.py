"""What the enrolment service and its agents tell each other, sealed with a ticket that they share."""

import base64
import hashlib
import secrets
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgpack
from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel, ConfigDict, Field

from peermf.node.address import with_port
from peermf.node.files import write_private
from peermf.protocol.errors import UserError

ENROLMENT_PORT = 7443
MAX_REQUEST_BYTES = 64 << 10
SHORTEST_TICKET = 32
# Shorter than the time that a container is given to stop. Every request can be repeated.
PATIENCE_SECONDS = 8
REPORT_SECONDS = 5.0

PublicKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: Literal[1] = 1


class Claim(Message):
    public_key: PublicKey


class Seat(Message):
    user: str
    invitation: bytes
    """For the key that was claimed with, which never leaves its container."""
    history: dict[str, float]


class Report(Message):
    peer_id: str
    cycle: int = Field(ge=0)
    exchanges: int = Field(ge=0)
    bytes_sent: int = Field(ge=0)
    resting: bool
    waiting_for: str | None
    recommended: list[str]


class Progress(Message):
    """Over the agents that have reported lately."""

    agents: int = 0
    cycle: int = 0
    rounds: float = 0.0
    bytes_per_agent: float = 0.0
    resting: int = 0
    waiting: int = 0
    waiting_for: str | None = None
    precision_at_10: float | None = None
    popularity_precision_at_10: float | None = None


M = TypeVar("M", bound=Message)


class Ticket:
    """A shared secret. Without it nobody can claim a seat, or read one on its way."""

    def __init__(self, path: Path) -> None:
        secret = path.read_bytes().strip()
        if len(secret) < SHORTEST_TICKET:
            raise UserError(f"{path} is no ticket: it needs at least {SHORTEST_TICKET} random characters")
        self._cipher = Fernet(base64.urlsafe_b64encode(hashlib.sha256(secret).digest()))

    @classmethod
    def issue(cls, path: Path) -> "Ticket":
        if not path.exists():
            write_private(path, secrets.token_hex().encode())
        return cls(path)

    def seal(self, message: Message) -> bytes:
        return self._cipher.encrypt(msgpack.packb(message.model_dump()))

    def open(self, kind: type[M], sealed: bytes) -> M:
        try:
            return kind.model_validate(msgpack.unpackb(self._cipher.decrypt(sealed)))
        except InvalidToken:
            raise UserError("the two sides hold different tickets") from None
        except ValueError:
            raise UserError("the two sides run different versions of peermf") from None


class EnrolmentClient:
    """Blocks. Raises UserError for a refusal and for silence alike."""

    def __init__(self, address: str, ticket: Path) -> None:
        try:
            self._address = with_port(address, ENROLMENT_PORT)
        except ValueError as error:
            raise UserError(str(error)) from None
        self._ticket = Ticket(ticket)

    def claim(self, public_key: str) -> Seat:
        return self._ask("claim", Claim(public_key=public_key), Seat)

    def report(self, report: Report) -> None:
        self._ask("report", report, Message)

    def progress(self) -> Progress:
        return self._ask("progress", Message(), Progress)

    def _ask(self, route: str, message: Message, answer: type[M]) -> M:
        with closing(HTTPConnection(self._address, timeout=PATIENCE_SECONDS)) as connection:
            try:
                connection.request("POST", f"/{route}", self._ticket.seal(message))
                response = connection.getresponse()
                body = response.read()
            except (OSError, HTTPException) as error:
                raise UserError(f"no enrolment service answers at {self._address} ({error})") from None
        if response.status != 200:
            raise UserError(f"the enrolment service refuses: {body[:300].decode(errors='replace')!r}")
        return self._ticket.open(answer, body)
