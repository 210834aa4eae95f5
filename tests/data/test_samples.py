import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from peermf.cli.commands.inspect import app

SAMPLES = Path(__file__).parents[1] / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8"))


def inspect(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_is_read_right(name):
    found = json.loads(inspect(SAMPLES / name, "--json"))
    read = {}
    for row in found["rows"]:
        if found["content"] == "data-set":
            read.setdefault(row["user"], {})[row["item"]] = row["value"]
        elif found["content"] == "history":
            assert row["user"] is None
            read[row["item"]] = row["value"]
        else:
            read[row["item"]] = row["links"].split()[0][5:] if "links" in name else row["title"]
    assert read == EXPECTED[name]


def test_titles_cannot_steer_the_terminal(tmp_path):
    path = tmp_path / "films.csv"
    path.write_text("title,rating\n\x1b[2J[red]Heat\x9b,4\n", encoding="utf-8")
    assert r"\x1b[2J[red]Heat\x9b" in inspect(path)
    assert inspect(path, "--json").strip().isprintable()


def test_the_reading_can_be_chosen(tmp_path):
    path = tmp_path / "two.csv"
    path.write_text("10,4\n20,5\n")
    assert json.loads(inspect(path, "--json"))["rows"][0] == {"user": "10", "item": "4", "value": 1}
    assert json.loads(inspect(path, "--json", "--as", "history"))["rows"][0]["value"] == 4
