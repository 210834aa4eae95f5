"""How one node meets the network. Unlike the description, these are its owner's to choose."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ByteSize, ConfigDict, Field

from peermf.node.address import split_address
from peermf.node.description import EntryAddress
from peermf.node.neighbours import NEIGHBOURS

AGENT_PORT = 7441


def _dialable(text: str) -> str:
    split_address(text)
    return text


class NetworkSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    host: str = Field("0.0.0.0", min_length=1)
    port: int | None = Field(None, ge=0, le=65535)
    """None takes the usual port if it is free, else any."""
    advertise: Annotated[str, AfterValidator(_dialable)] | None = None
    """The host, or host:port, at which others reach this node. By default, what they see it call from."""
    dial_out_only: bool = False
    join: tuple[EntryAddress, ...] = ()
    """More bootstrap services, or any members, to ask for addresses."""
    traffic_cap: Annotated[ByteSize, Field(gt=0)] | None = None
    """Bytes a day, both ways together."""
    health_host: str = "127.0.0.1"
    health_port: int | None = Field(None, ge=0, le=65535)
    neighbours: int = Field(NEIGHBOURS, ge=0, le=32)
    """Each costs a kept TLS connection at both ends."""
    timeout: float = Field(5.0, gt=0, le=3600)
    """Seconds to wait for an answer, beyond the time that its size allows. Longer suspects later."""
