import csv
import json
import re

import numpy as np
import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from peermf.cli.main import build_app
from peermf.data.errors import DataError
from peermf.data.generated import taste_groups
from peermf.lab import report
from peermf.lab.reproduce import document
from peermf.lab.reproduce.study import Study
from peermf.protocol.errors import UserError

DIRECT = ("--rule", "direct", "--rank", "6", "--settle-rounds", "40")


def peermf(*arguments):
    result = CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def ratings(tmp_path, monkeypatch):
    """Generated ratings, laid out as a fetched ML-100K."""
    monkeypatch.chdir(tmp_path)
    data, _ = taste_groups(24)
    times = np.random.default_rng(0).integers(10**9, 2 * 10**9, len(data))
    rows = zip(data.user_index + 1, data.item_index + 1, data.values.astype(int), times, strict=True)
    path = tmp_path / "ml-100k" / "u.data"
    path.parent.mkdir()
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def test_every_output_of_simulate_agrees(ratings, tmp_path):
    outputs = ("--recommendations", "top.csv", "--curve", "curve.csv", "--factors", "f", "--report", "r.html")
    summary = peermf("simulate", ratings, *DIRECT, "--baseline", "central", "--baseline", "dmf", *outputs)

    assert (summary["agents"], summary["rounds"]) == (24, 40)
    assert list(summary["baselines"]) == ["popularity", "central wmf", "dmf"]
    assert summary["precision_at_10"] > summary["baselines"]["popularity"]["precision_at_10"]
    assert float(read_csv(tmp_path / "curve.csv")[-1]["precision"]) == summary["precision_at_10"]
    assert f"<td>{summary['precision_at_10']:.3f}</td>" in (tmp_path / "r.html").read_text()
    top = read_csv(tmp_path / "top.csv")
    assert [int(row["rank"]) for row in top] == list(range(1, 11)) * 24
    with np.load(tmp_path / "f", allow_pickle=False) as saved:
        p = saved["user_factors"][saved["users"].tolist().index(top[0]["user"])]
        q = saved["item_factors"][saved["items"].tolist().index(top[0]["item"])]
    assert p @ q == pytest.approx(float(top[0]["score"]), abs=0.05)


def test_a_test_file_is_scored_against_the_written_lists(ratings, tmp_path):
    lines = ratings.read_text().splitlines(keepends=True)
    (tmp_path / "test.data").write_text("".join(lines[::4]))
    (tmp_path / "train.data").write_text("".join(line for at, line in enumerate(lines) if at % 4))
    summary = peermf("simulate", "train.data", "--test", "test.data", *DIRECT, "--recommendations", "top.csv")
    held_out = {tuple(line.split()[:2]) for line in lines[::4]}
    hits = sum((row["user"], row["item"]) in held_out for row in read_csv(tmp_path / "top.csv"))
    assert summary["precision_at_10"] == pytest.approx(hits / 240)


def test_options_reach_the_run(ratings):
    def run(*options):
        return peermf("simulate", ratings, *DIRECT, "--rounds", 6, "--density", 0.5, *options)

    plain = run()
    assert run("--compression", 4)["bytes_per_agent"] < 0.6 * plain["bytes_per_agent"]
    assert run("--cross-loss", 0)["messages"] < plain["messages"]
    assert run("--drop", 0.3)["messages"] != plain["messages"]
    assert run("--split", "temporal")["baselines"] != plain["baselines"]
    assert run("--agents", 10)["agents"] == 10
    assert "precision_at_10" not in run("--holdout", 0)
    at_three = run("--top", 3)
    assert at_three["precision_at_10"] == plain["precision_at_10"] != at_three["precision_at_3"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--compression", 4], "only the direct rule has compression"),
        (["--rule", "direct", "--epsilon", 1], "epsilon needs the pooled rule"),
        (["--density", "nan"], "density must be"),
        (["--density", 0.5, "--edges", "ml-100k/u.data"], "not both"),
        (["--holdout", 1], "holdout must be"),
        (["--agents", 1], "at least two users"),
        (["--baseline", "oracle"], "unknown baseline"),
        (["--curve", "nowhere/curve.csv"], "no folder nowhere"),
        (["--recommendations", "ml-100k/u.data"], "also reads or writes"),
    ],
)
def test_mistakes_are_named(ratings, options, message):
    with pytest.raises((UserError, DataError, ValidationError), match=message):
        peermf("simulate", ratings, *options)


def test_text_stays_text_in_a_report(tmp_path):
    text = '"><script>$\\x$'
    plot = report.plot(text, text, [report.Line(text, [1], [1])], levels={text: 1})
    parts = [report.table([text], [[text]]), report.paragraph(text), report.claim(text, False, text), plot]
    report.write_page(tmp_path / "page.html", text, parts)
    assert "<script" not in (tmp_path / "page.html").read_text()


def cells(outcome, *arguments):
    return [name for name, found in peermf("reproduce", *arguments)["cells"].items() if found == outcome]


def test_reproduce_resumes_and_says_what_it_left_out(ratings, tmp_path):
    first, second = "table1/ml-100k/wmf/direct", "table1/ml-100k/wmf/central"
    assert cells("ran", "--only", first) == [first]
    assert cells("ran", "--only", first, "--only", second) == [second]

    page = (tmp_path / "reproduction.html").read_text()
    assert "<td>table1/ml-1m/wmf/direct</td><td>not run: ml-1m is missing</td>" in page
    # These few generated users cannot reach MovieLens's figure.
    assert re.search(r"Does not hold:</strong> On ML-100K, direct .* against 0.327", page)
    assert "Holds:" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)

    ratings.write_text(ratings.read_text().split("\n", 1)[1])
    assert cells("ran", "--only", second) == [second]


def test_the_quick_form_runs_every_figure(ratings):
    ran = cells("ran", "--quick", "--skip", "grid/*", "--skip", "*/pooled*", "--skip", "*wmf*")
    assert {name.split("/")[0] for name in ran} == {"table1", "figure1", "figure2", "figure3"}


def test_an_interrupted_study_keeps_its_finished_cells(ratings, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        document.reproduce(Study(tmp_path, tmp_path / "kept", on_round=interrupt), tmp_path / "page.html")
    assert "<td>ML-100K</td><td>24</td>" in (tmp_path / "page.html").read_text()
    assert "table1/ml-100k/bpr/central" in cells("saved", "--cells", "kept", "--skip", "*")


def test_reproduce_names_missing_data_and_patterns_that_match_nothing(ratings):
    with pytest.raises(UserError, match="add --fetch"):
        peermf("reproduce", "--data", "elsewhere")
    with pytest.raises(UserError, match="no cell matches 'table9"):
        peermf("reproduce", "--only", "table9/*")
