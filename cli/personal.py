"""Options and output that the commands for daily use share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from peermf.data.text import printable

if TYPE_CHECKING:
    from peermf.agent.store.folder import StateFolder

Answer = dict[str, Any]

State = Annotated[
    Path | None,
    typer.Option(
        envvar="PEERMF_STATE", metavar="FOLDER", help="The agent's state.", show_default="your data folder"
    ),
]
Item = Annotated[str, typer.Argument(metavar="ITEM", help="An item's id or its whole title.")]
Count = Annotated[int, typer.Option("--count", "-n", help="How many to list.")]


def folder_at(state: Path | None) -> "StateFolder":
    from peermf.agent.store.folder import StateFolder

    return StateFolder(state)


def ask(state: Path | None, operation: str, **fields: object) -> Answer:
    from peermf.agent.api import client

    return client.ask(folder_at(state), operation, **fields)


def show(answer: Answer, as_json: bool, lines: Callable[[Answer], list[str]]) -> None:
    typer.echo(json.dumps(answer) if as_json else "\n".join(map(printable, lines(answer))))


def item_lines(answer: Answer) -> list[str]:
    """A list of items under its note, each with its id, the person's own verdict and any reasons."""
    lines = [answer["note"]] if answer.get("note") else []
    width = min(max((len(row["item"]) for row in answer["items"]), default=0), 24)
    for row in answer["items"]:
        lines.append(
            f"{row['item']:<{width}}  {row['title']}" + (f"  [{verdict(row)}]" if row["seen"] else "")
        )
        if row.get("because"):
            lines.append(
                f"{'':<{width}}    because you liked {' and '.join(r['title'] for r in row['because'])}"
            )
    return lines or ["Nothing found."]


def verdict(row: Answer) -> str:
    if row["rating"] is not None:
        return f"{row['rating']:g} of 5"
    if row["plays"] is not None:
        return counted(round(row["plays"]), "play")
    if not row["seen"]:
        return "not in your history"
    return "seen" if row["liked"] else "disliked"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
