"""Finding things."""

from typing import Annotated

import typer

from peermf.cli.options import Json
from peermf.cli.personal import Count, Item, State, ask, item_lines, show

app = typer.Typer()


@app.command()
def recommend(count: Count = 10, state: State = None, as_json: Json = False) -> None:
    """Your recommendations, best first."""
    show(ask(state, "recommend", count=count), as_json, item_lines)


@app.command()
def similar(item: Item, count: Count = 10, state: State = None, as_json: Json = False) -> None:
    """Items that are liked by the same people as ITEM."""
    show(ask(state, "similar", item=item, count=count), as_json, item_lines)


@app.command()
def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS...", help="Of a title, author or artist.")],
    count: Count = 10,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Search the catalogue."""
    show(ask(state, "search", query=" ".join(words), count=count), as_json, item_lines)
