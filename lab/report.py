"""Self-contained HTML reports. Every `str` given here is escaped; only `Html` is markup."""

import base64
import html
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 68rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dae1 }
p { max-width: 48rem }
.table { overflow-x: auto }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #e4e8ed; text-align: left }
th { border-bottom: 2px solid #1c2430 }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(21rem, 100%), 1fr)); gap: 1rem }
img { width: 100%; max-width: 34rem }
.claim { border-left: 4px solid #8a94a1; padding-left: .8rem }
.claim.holds { border-color: #1a7f4b }
.claim.fails { border-color: #c0392b }
"""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f5539", "#000000")


class Html(str):
    """Text that is already markup."""


class Line(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float]
    style: Literal["-", "--", "o-", "o", "x"] = "-"


def heading(text: str, level: int = 2) -> Html:
    return Html(f"<h{level}>{html.escape(text)}</h{level}>")


def paragraph(text: str) -> Html:
    return Html(f"<p>{html.escape(text)}</p>")


def claim(statement: str, holds: bool | None, evidence: str) -> Html:
    """`holds` is None when the runs that would decide it are missing."""
    kind, verdict = {True: ("holds", "Holds"), False: ("fails", "Does not hold"), None: ("", "Not tested")}[
        holds
    ]
    text = html.escape(f"{statement} {evidence}")
    return Html(f'<p class="claim {kind}"><strong>{verdict}:</strong> {text}</p>')


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    head = "".join(f'<th scope="col">{html.escape(name)}</th>' for name in header)
    body = "".join(
        "<tr>" + "".join(f"<td>{html.escape(cell_text(cell))}</td>" for cell in row) + "</tr>" for row in rows
    )
    return Html(f'<div class="table"><table><tr>{head}</tr>{body}</table></div>')


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3f}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def plot(
    title: str,
    x_label: str,
    lines: Sequence[Line],
    *,
    levels: Mapping[str, float] | None = None,
    log_y: bool = False,
    x_ticks: Sequence[float] | None = None,
) -> Html:
    """`levels` are horizontal reference lines. `x_ticks` also makes the x axis logarithmic."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9, "svg.hashsalt": "peermf"}):
        figure = Figure(figsize=(4.2, 3.6), layout="constrained")
        axes = figure.subplots()
        for number, line in enumerate(lines):
            colour = COLOURS[number % len(COLOURS)]
            axes.plot(line.x, line.y, line.style, label=line.label, color=colour, markersize=5)
        for number, (label, level) in enumerate((levels or {}).items()):
            axes.axhline(level, label=label, color="#667", lw=1, linestyle=(":", "--", "-.")[number % 3])
        if log_y and any(value > 0 for line in lines for value in line.y):
            axes.set_yscale("log", nonpositive="mask")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")
        if x_ticks:
            axes.set_xscale("log")
            axes.set_xticks(x_ticks, [f"{tick:g}" for tick in x_ticks])
            axes.minorticks_off()
        axes.set(title=title, xlabel=x_label)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        if len(lines) > 1 or levels:
            figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
        drawing = io.BytesIO()
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    source = base64.b64encode(drawing.getvalue()).decode()
    description = html.escape(f"{title}, by {x_label}")
    return Html(f'<img alt="{description}" src="data:image/svg+xml;base64,{source}">')


def side_by_side(plots: Iterable[Html]) -> Html:
    return Html(f'<div class="plots">{"".join(plots)}</div>')


def write_page(path: Path, title: str, parts: Iterable[Html]) -> None:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<title>{html.escape(title)}</title><style>{STYLE}</style>"
    )
    path.write_text("\n".join([head, heading(title, 1), *parts, "</html>"]), encoding="utf-8")
