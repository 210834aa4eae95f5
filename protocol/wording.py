"""Validation errors in plain words."""

from pydantic import ValidationError


def plain(error: ValidationError) -> str:
    """The first fault, after the name of the setting that has it."""
    fault = error.errors()[0]
    name = next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "")
    message = fault["msg"].removeprefix("Value error, ")
    subject, should, demand = message.partition(" should ")
    if should and subject in ("Input", "String", "Tuple", "Frozenset"):
        demand = demand.replace("greater than or equal to", "at least").replace(" after validation", "")
        demand = demand.replace("less than or equal to", "at most")
        if fault["type"] == "string_pattern_mismatch":
            demand = "hold only printable characters"
        given = f", not {fault['input']!r}" if isinstance(fault["input"], int | float) else ""
        return f"{name or 'the value'} must {demand}{given}"
    message = message[:1].lower() + message[1:]
    return f"{name}: {message}" if name else message
