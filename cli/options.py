"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

RatingsFile = Annotated[Path, typer.Argument(metavar="FILE", help="A table of users, items and ratings.")]
Agents = Annotated[int | None, typer.Option(min=1, help="Use only the first N users of FILE.")]
Loss = Annotated[Literal["wmf", "bpr"], typer.Option(help="What the model optimises.")]
Rule = Annotated[
    Literal["pooled", "direct"],
    typer.Option(help="How agents share. direct is the published rule, and gives histories away."),
]
Rank = Annotated[int, typer.Option(help="Factors per item.")]
Rounds = Annotated[int, typer.Option(min=1, help="Exchanges per agent.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the split and the first item factors.")]
Holdout = Annotated[float, typer.Option(help="Fraction kept for testing; 0 trains on everything.")]
Epsilon = Annotated[float | None, typer.Option(help="Differential privacy budget for the shared model.")]
Recommendations = Annotated[Path | None, typer.Option(help="Write each agent's top 10 to this CSV file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object; progress goes to stderr.")]
