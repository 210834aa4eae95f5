"""`peermf inspect`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from peermf.cli.options import Json
from peermf.data.text import printable

if TYPE_CHECKING:
    from peermf.data.inspection import Inspection

app = typer.Typer()


@app.command()
def inspect(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A data set, a personal export or a catalogue.")
    ],
    content: Annotated[
        Literal["data-set", "history", "catalogue"] | None,
        typer.Option("--as", help="Read FILE as this, instead of going by its columns."),
    ] = None,
    rows: Annotated[int, typer.Option(min=0, help="Rows to show. JSON always has all of them.")] = 10,
    json: Json = False,
) -> None:
    """Show what the reader makes of a file."""
    from peermf.data.inspection import inspect_file

    found = inspect_file(file, content)
    if json:
        sys.stdout.writelines(found.json_pieces())
    else:
        _show(found, rows)


def _show(found: "Inspection", limit: int) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    facts = {"format": found.format, "content": found.content, "rows": len(found.rows), **found.summary}
    lines = [f"{name}: {value}" for name, value in facts.items() if name != "notes"]
    lines += [f"note: {note}" for note in facts.get("notes", ())]
    shown = found.rows.head(limit)
    filled = [name for name in shown.columns if any(cell not in (None, "") for cell in shown[name])]
    table = Table(*filled, box=None, pad_edge=False)
    for row in shown.select(filled).iter_rows():
        table.add_row(*(Text(printable(_cell(cell))) for cell in row))
    console = Console()
    with console.capture() as output:
        console.print(Text("\n".join(map(printable, lines))), "", table, sep="\n")
    sys.stdout.write(output.get().encode(console.encoding, "backslashreplace").decode(console.encoding))


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)
