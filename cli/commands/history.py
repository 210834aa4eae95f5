"""Keeping a history."""

from pathlib import Path
from typing import Annotated

import typer

from peermf.cli.options import Json
from peermf.cli.personal import Answer, Count, Item, State, ask, counted, folder_at, item_lines, show, verdict

app = typer.Typer()

UNMATCHED_SHOWN = 20


@app.command("import")
def import_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="An export, zipped or not, or a table of items.")
    ],
    scale: Annotated[float | None, typer.Option(help="The top rating of a plain table.")] = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Bring your history from IMDb, Letterboxd, Goodreads, Spotify, Last.fm, ListenBrainz or a table."""
    from peermf.agent.library.importer import import_file

    show(import_file(folder_at(state), file, scale), as_json, _import_lines)


def _import_lines(report: Answer) -> list[str]:
    unmatched = report["unmatched"]
    changed = f"{report['changed']:,} new or changed" if report["changed"] else "nothing new"
    lines = [f"Read {counted(report['rows'], 'row')}: {report['matched']:,} matched, {changed}."]
    if unmatched:
        lines.append(f"{len(unmatched):,} not matched, and kept for when the catalogue grows:")
        lines += [f"  {line}" for line in _unmatched_lines({"items": unmatched[:UNMATCHED_SHOWN]})]
    if len(unmatched) > UNMATCHED_SHOWN:
        lines.append("  ... `peermf history --unmatched` lists the rest.")
    return lines


def _unmatched_lines(answer: Answer) -> list[str]:
    return [f"{row['title']}: {row['reason']}" for row in answer["items"]] or ["Nothing is unmatched."]


@app.command()
def rate(
    item: Item,
    rating: Annotated[
        float | None,
        typer.Argument(metavar="RATING", help="0.5 to 5; under 3 is a dislike. Without it: seen."),
    ] = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Rate an item."""
    show(ask(state, "rate", item=item, rating=rating), as_json, lambda row: [_standing(row)])


@app.command()
def undo(state: State = None, as_json: Json = False) -> None:
    """Take back the last rating or import."""
    show(ask(state, "undo"), as_json, _undo_lines)


def _undo_lines(answer: Answer) -> list[str]:
    if answer["undone"] == "import":
        return [f"Took back the import of {counted(answer['rows'], 'row')}."]
    return [f"Took back a rating. {_standing(answer)}"]


@app.command()
def forget(item: Item, state: State = None, as_json: Json = False) -> None:
    """Erase one item from your history."""
    show(ask(state, "forget", item=item), as_json, lambda row: [_standing(row)])


def _standing(row: Answer) -> str:
    return f"{row['title']}: {verdict(row)}."


@app.command()
def history(
    unmatched: Annotated[
        bool, typer.Option("--unmatched", help="List the imported rows with no item.")
    ] = False,
    count: Count = 50,
    offset: Annotated[int, typer.Option(help="How many to skip.")] = 0,
    state: State = None,
    as_json: Json = False,
) -> None:
    """List your history, newest first."""
    answer = ask(state, "unmatched" if unmatched else "history", count=count, offset=offset)
    show(answer, as_json, _unmatched_lines if unmatched else item_lines)
    shown = offset + len(answer["items"])
    if shown < answer["total"] and not as_json:
        typer.echo(f"... and {answer['total'] - shown:,} more: add --offset {shown}.")
