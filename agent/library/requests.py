"""What can be asked of the library, with the limits on each field."""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from peermf.data.text import quoted
from peermf.protocol.errors import UserError

MAX_COUNT = 1000
MAX_TEXT = 1000


class UnknownItem(UserError):
    """No item, or more than one, goes by that name."""


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, le=MAX_COUNT)]
Stars = Annotated[float, BeforeValidator(_not_boolean), Field(ge=0.5, le=5)]


class Request(BaseModel):
    # A daemon or a command uses few of these, so each is built when it is first needed.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


class Recommend(Request):
    count: Count = 10


class Search(Recommend):
    query: str = Field(max_length=MAX_TEXT)


class Listing(Request):
    count: Count = 50
    offset: int = Field(0, ge=0, le=10**9)


class AboutItem(Request):
    item: str = Field(min_length=1, max_length=MAX_TEXT)


class Similar(AboutItem, Recommend):
    pass


class Rate(AboutItem):
    rating: Stars | None
    """None is seen but unrated."""


class Delete(Request):
    confirm: Literal[True]


class Upload(Request):
    name: str = Field(pattern=r"^[^/\\:\x00-\x1f]*[^/\\:\x00-\x1f. ]$", max_length=120)
    scale: float | None = Field(None, gt=0)


R = TypeVar("R", bound=Request)


def checked(kind: type[R], fields: object) -> R:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = quoted(first["loc"][0]) if first["loc"] else "the request"
        raise UserError(f"{where}: {first['msg']}") from None
