"""Whose mistake it was decides what happens next, so each party has its own exception."""

from typing import Literal

Reason = Literal["malformed", "version", "settings", "catalogue", "too-soon", "expired", "revoked", "busy"]


class UserError(Exception):
    """The person running the program can fix this; the message says how."""


class Refusal(Exception):
    """A remote message was turned down before it changed anything."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason: Reason = reason
        self.detail = detail
