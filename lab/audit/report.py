"""An audit as a table for the terminal, and as a page with plots."""

import textwrap
from pathlib import Path
from typing import Literal

from peermf.lab import report
from peermf.lab.audit.measures import Finding
from peermf.lab.audit.run import Audit

COLUMNS = {
    "AUC": "how often a rated item is put above an unrated one of equal popularity; 0.5 is chance",
    "longest": "the same for the twentieth of users with the longest histories",
    "baseline": "the AUC of the average user's tastes, with no message; in case 6, the AUC for non-members",
    "cosine": "between the estimated and the true user vector, beside what guessing the average user gets",
    "matched": "how often the owner is picked out from all members by someone who knows every history",
}
HEADER = (
    "case",
    "scenario",
    "members",
    "AUC",
    "bound",
    "longest",
    "baseline",
    "cosine",
    "average",
    "matched",
    "verdict",
)
VERDICTS = {True: "within", False: "OVER", None: "no bound"}


def _row(finding: Finding) -> list[str]:
    cells = (
        finding.case,
        finding.scenario,
        finding.members,
        finding.history_auc,
        finding.bound,
        finding.longest_auc,
        finding.non_member_auc or finding.no_message_auc,
        finding.vector_cosine,
        finding.average_user_cosine,
        None if finding.match_rate is None else f"{finding.match_rate:.0%}",
        VERDICTS[finding.holds],
    )
    return [report.cell_text(cell) for cell in cells]


def _title(audit: Audit) -> str:
    plan = audit.plan
    without = f", without {' and '.join(sorted(plan.without))}" if plan.without else ""
    size = f"{len(plan.histories):,} users, {plan.items:,} items"
    return f"{plan.settings.rule} {plan.settings.loss}{without}: {size}"


def _notes(audit: Audit) -> list[str]:
    notes = [f"{name}: {meaning}." for name, meaning in COLUMNS.items() if audit.findings]
    if audit.unmeasured:
        notes.append(
            f"Nothing to measure in case {', '.join(map(str, audit.unmeasured))}: no share was sent, "
            "or no rated item had an unrated one of equal popularity. "
            f"A member contributes only once it has met {audit.plan.safeguards.crowd} others."
        )
    return notes


def describe(audit: Audit) -> str:
    rows = [list(HEADER), *map(_row, audit.findings)] if audit.findings else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if name in ("scenario", "verdict") else cell.rjust(width)
            for name, cell, width in zip(HEADER, row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
    notes = [textwrap.fill(note, 110, subsequent_indent="  ") for note in _notes(audit)]
    return "\n".join([f"{_title(audit)}, {audit.seconds:.0f} s", *lines, "", *notes])


def _plots(findings: list[Finding]) -> report.Html:
    def points(label: str, field: str, style: Literal["o", "x"] = "o") -> report.Line:
        known = {row: getattr(finding, field) for row, finding in enumerate(findings, 1)}
        known = {row: value for row, value in known.items() if value is not None}
        return report.Line(label, list(known), list(known.values()), style)

    plots = {
        "History AUC": [
            points("all users", "history_auc"),
            points("longest histories", "longest_auc"),
            points("bound", "bound", "x"),
        ],
        "Vector cosine": [
            points("estimated", "vector_cosine"),
            points("average user", "average_user_cosine", "x"),
        ],
        "Matched to its owner": [
            points("all users", "match_rate"),
            points("longest histories", "longest_match_rate"),
        ],
    }
    return report.side_by_side(
        report.plot(title, "row of the table", lines, levels={"chance": 0.5} if "AUC" in title else None)
        for title, lines in plots.items()
    )


def write_report(audit: Audit, path: Path) -> None:
    parts = [report.paragraph(_title(audit))]
    if audit.findings:
        rows = [[number, *_row(finding)] for number, finding in enumerate(audit.findings, 1)]
        parts += [report.table(("row", *HEADER), rows), _plots(audit.findings)]
    parts += map(report.paragraph, _notes(audit))
    for finding in audit.findings:
        evidence = (
            f"{finding.history_auc:.3f} with a standard error of {finding.standard_error:.3f} "
            f"over {finding.trials:,} trials, by {finding.estimator}."
        )
        parts += [
            report.heading(f"Case {finding.case}: {finding.scenario}"),
            report.paragraph(f"The AUC is {evidence}")
            if finding.bound is None
            else report.claim(
                f"the AUC is at most {finding.bound:.3f}, and {report.cell_text(finding.longest_bound)} "
                "for the longest histories.",
                finding.holds,
                f"It is {report.cell_text(finding.longest_auc)} for those, and overall {evidence}",
            ),
            report.table(("estimator", "AUC"), sorted(finding.estimators.items(), key=lambda pair: -pair[1])),
        ]
    report.write_page(path, "What members can learn of each other", parts)
