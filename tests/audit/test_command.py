import json

import pytest

from peermf.cli.commands.audit import app
from peermf.data.generated import synthetic
from peermf.lab.audit.plan import REMEDIES
from peermf.lab.audit.report import describe
from peermf.lab.audit.run import run_audit
from peermf.protocol.errors import UserError
from support.audit import plan
from support.commands import peermf


@pytest.fixture
def ratings(tmp_path):
    data = synthetic(22, 120, 15)
    rows = zip(data.user_index, data.item_index, data.values, strict=True)
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,rating\n" + "".join(f"u{u},i{i},{value}\n" for u, i, value in rows))
    return path


def test_every_case_is_in_the_json_and_the_report(ratings, tmp_path):
    page = tmp_path / "audit.html"
    options = ("--rank", 3, "--rounds", 20, "--cycles", 2, "--processes", 2, "--report", page, "--json")
    summary = json.loads(peermf("audit", ratings, *options).stdout)
    findings = summary["findings"]
    assert {finding["case"] for finding in findings} == {1, 2, 3, 4, 5, 6}
    assert findings[0]["case"] == 1
    assert summary["history_auc"] == findings[0]["history_auc"]
    assert summary["vector_cosine"] == findings[0]["vector_cosine"] >= summary["average_user_cosine"]
    assert findings[0]["estimators"]["popularity prior"] == 0.5
    assert page.read_text().count("<img") == 3
    assert page.read_text().count("<h2>Case") == len(findings)


def test_the_table_marks_a_broken_bound(ratings):
    table = peermf("audit", ratings, "--case", 1, "--without", "masks", "--rounds", 30).stdout.splitlines()
    assert "without masks" in table[0]
    assert "one curious neighbour" in table[2]
    assert table[2].endswith("OVER")


@pytest.mark.parametrize("users", [2, 3])
def test_two_or_three_members_send_nothing_to_study(users):
    audit = run_audit(plan(users), beyond=True, processes=1)
    assert audit.unmeasured == [2, 4, 5, 6]
    assert audit.summary()["history_auc"] == 0.5
    assert "Nothing to measure" in describe(audit)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: plan(10, "luck"), "no remedy 'luck'"),
        (lambda: plan(10, "masks", rule="direct"), "only the pooled rule"),
        (lambda: plan(1), "at least two users"),
        (lambda: run_audit(plan(10), [7]), "no case 7"),
        (lambda: run_audit(plan(10, rule="direct"), [5]), "direct rule has no case 5"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(UserError, match=message):
        attempt()


def test_the_help_lists_every_remedy():
    option = app.registered_commands[0].callback.__annotations__["without"].__metadata__[0]
    assert option.help.rstrip(".").rpartition(": ")[2].split(", ") == list(REMEDIES)
