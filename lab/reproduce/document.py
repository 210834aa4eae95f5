"""The whole report: its sections in order, and what was left out."""

import fnmatch
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from peermf.lab import grid_section, report
from peermf.lab.report import Html
from peermf.lab.reproduce import figure1, figure2, figure3, table1
from peermf.lab.reproduce.runs import QUICK_USERS, RANK, Runs
from peermf.lab.reproduce.study import DATA_NAMES, Study
from peermf.protocol.errors import UserError

CREDITS = (
    "Data: MovieLens (Harper and Konstan, 2015; GroupLens Research) and HetRec 2011 Last.fm 2K (Cantador, "
    "Brusilovsky and Kuflik, 2011; Last.fm)."
)


def reproduce(study: Study, path: Path) -> None:
    """Run the cells that are wanted and not yet saved, and write the report."""
    if len(study.missing()) == len(DATA_NAMES):
        raise UserError(
            f"{study.data_folder.resolve()} holds none of {', '.join(DATA_NAMES)}; "
            "add --fetch to download them, or name their folder with --data"
        )
    # With an empty folder and nothing wanted, this only names the cells.
    with TemporaryDirectory() as empty:
        survey = replace(study, cell_folder=Path(empty), only=(), outcomes={})
        _sections(Runs(survey))
    study.total = len(survey.outcomes)
    for pattern in study.only:
        if not fnmatch.filter(survey.outcomes, pattern):
            raise UserError(f"no cell matches {pattern!r}; names look like {next(iter(survey.outcomes))}")
    try:
        _write(study, path)
    except KeyboardInterrupt:
        study.announce(f"Stopped. Writing what is finished to {path}; run the command again to resume.")
        _write(replace(study, only=(), outcomes={}), path)
        raise


def _sections(runs: Runs) -> list[Html]:
    body = [part for module in (table1, figure1, figure2, figure3) for part in module.section(runs)]
    return [*body, *grid_section.section(runs.study)]


def _write(study: Study, path: Path) -> None:
    runs = Runs(study)
    body = _sections(runs)
    parts = [*_introduction(runs), *body, *_omissions(study), report.paragraph(CREDITS)]
    report.write_page(path, "Two papers on decentralised factorisation, reproduced", parts)


def not_run(study: Study) -> dict[str, str]:
    return {name: outcome for name, outcome in study.outcomes.items() if outcome.startswith("not run")}


def _introduction(runs: Runs) -> list[Html]:
    texts = [
        'Table 1 and Figures 1 to 3 of Duriakova et al., "An Algorithmic Framework for Decentralised Matrix '
        "Factorisation\". direct is the paper's rule; pooled is peermf's own default. Each figure is one run "
        f"at rank {RANK} on a random 80/20 split, in which every agent ranks with its own factors. A round "
        f"is one exchange per agent, the paper's epoch. pooled stops at round {runs.pooled_rounds}.",
        "The paper gives no hyper-parameters. Those of direct were chosen on a validation split of ML-100K, "
        "and its step falls over the last three quarters of a run. Central models are tuned on each data "
        "set's own validation split.",
    ]
    if runs.study.quick:
        texts.append(
            f"This is the quick form: the first {QUICK_USERS} users of each data set, {runs.rounds} rounds "
            "and graphs ten times as dense. It shows that everything runs. Its numbers do not compare with "
            "the paper's, so no claim is judged."
        )
    if missing := len(not_run(runs.study)):
        texts.append(
            f"{missing} of {len(runs.study.outcomes)} cells were not run; they are listed at the end."
        )
    return [report.paragraph(text) for text in texts]


def _omissions(study: Study) -> list[Html]:
    missing = not_run(study)
    return [report.heading("Not run"), report.table(["Cell", "Why"], missing.items())] if missing else []
