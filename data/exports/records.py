"""JSON exports. Only the fields that a record's type names are kept, so addresses and devices never load."""

import re
from collections.abc import Iterator
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from peermf.data.sources import Source
from peermf.data.tables.layout import is_json

Record = TypeVar("Record")

_OBJECT_ON_A_LINE = re.compile(rb"\s*\{.*\}\s*(\n|$)")


def has_key(text: bytes, *keys: str) -> bool:
    return is_json(text) and any(f'"{key}"'.encode() in text[: 1 << 16] for key in keys)


def records(source: Source, text: bytes, shape: TypeAdapter[list[Record]]) -> Iterator[Record]:
    """The records of one array, or of one object on each line. Nesting past 200 levels is refused."""
    if not text.strip():
        return
    if not _OBJECT_ON_A_LINE.match(text):
        yield from parse(source, text, shape)
        return
    for number, line in enumerate(text.split(b"\n"), 1):
        yield from parse(source, b"[%b]" % line, shape, number)


def parse(source: Source, text: bytes, shape: TypeAdapter[Record], line: int | None = None) -> Record:
    try:
        return shape.validate_json(text)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        steps = first["loc"]
        record = next((f"record {step + 1}" for step in reversed(steps) if isinstance(step, int)), "")
        field = ".".join(step for step in steps if isinstance(step, str))
        problem = re.sub(r" at line 1 column \d+", "", first["msg"]) if line else first["msg"]
        problem = problem.replace("recursion limit exceeded", "nested deeper than the limit of 200 levels")
        raise source.error(
            f"{field}: {problem}" if field else problem, f"line {line}" if line else record
        ) from None
