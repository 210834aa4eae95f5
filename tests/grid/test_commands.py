import csv
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydantic import ValidationError
from pytest import approx
from typer.testing import CliRunner

from peermf.cli.commands.grid import app
from peermf.data.errors import DataError
from peermf.grid.files import cut, read_block, read_ratings
from peermf.grid.local import complete, complete_blocks
from peermf.lab.grid_launcher import launch
from peermf.lab.grid_section import section
from peermf.lab.reproduce.study import Study
from peermf.protocol.errors import UserError
from support.grid import noiseless, shape, stars, write_ratings
from support.network import free_port


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def ratings(tmp_path):
    return write_ratings(tmp_path / "ratings.csv", stars()[0])


def test_predictions_and_factors(tmp_path, ratings):
    pairs, out, factors = tmp_path / "pairs.csv", tmp_path / "out.csv", tmp_path / "factors.npz"
    pairs.write_text("user,item\nu7,i2\nnobody,i2\nu7,i2\n")
    options = "--predict", pairs, "--predictions", out, "--factors", factors
    summary = json.loads(
        run("grid", ratings, "--blocks", "2x3", "--rank", 3, "--holdout", 0, *options, "--json")
    )
    assert summary["rmse"] is None and summary["train_entries"] == 4800
    header, *rows = csv.reader(out.read_text().splitlines())
    assert header == ["user", "item", "prediction"]
    assert [row[:2] for row in rows] == [["u7", "i2"], ["nobody", "i2"], ["u7", "i2"]]
    with np.load(factors) as model:
        user, item = model["users"].tolist().index("u7"), model["items"].tolist().index("i2")
        entry = model["mean"] + model["user_bias"][user] + model["item_bias"][item]
        entry += model["U"][user] @ model["W"][item]
        assert float(rows[0][2]) == approx(np.clip(entry, *model["bounds"]))


def test_a_file_of_real_numbers_is_completed_exactly(tmp_path):
    path = write_ratings(tmp_path / "matrix.csv", noiseless()[0])
    summary = json.loads(run("grid", path, "--rank", 3, "--compare", "--json"))
    assert summary["cost"] < 1e-10 * summary["first_cost"]
    assert summary["rmse"] < 1e-5 and summary["central_als_rmse"] < 1e-2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--blocks 5", "takes PxQ"),
        ("--blocks 0x2", "takes PxQ"),
        ("--blocks 2x1000", "takes PxQ"),
        ("--rank 0", "rank"),
        ("--rho 1", "belong to the published"),
        ("--method published --step nan", "step"),
        ("--holdout 1", "holdout"),
        ("--predictions out.csv", "go together"),
        ("--factors ratings.csv", "also reads"),
        ("--blocks 20x20 --network", "at most 144"),
    ],
)
def test_mistakes_are_named(ratings, monkeypatch, options, complaint):
    monkeypatch.chdir(ratings.parent)
    with pytest.raises((UserError, DataError, ValidationError), match=complaint):
        run("grid", ratings, *options.split())


def test_a_run_that_cannot_fit_is_refused_with_the_estimate(ratings, monkeypatch):
    monkeypatch.setattr("peermf.lab.grid_studies.free_memory", lambda: 1e8)
    with pytest.raises(UserError, match=r"needs about 0\.\d GB"):
        run("grid", ratings, "--rank", 256, "--blocks", "1x2")


def test_a_laid_out_grid_is_never_overwritten(tmp_path):
    create = "grid-create", tmp_path, "--bootstrap", "127.0.0.1", "--generate"
    run(*create)
    key = (tmp_path / "block-2-1/invitation").read_bytes()
    run(*create, "--keep")
    with pytest.raises(UserError, match="already exists"):
        run(*create)
    with pytest.raises(UserError, match="other settings"):
        run(*create, "--keep", "--rank", 4)
    assert (tmp_path / "block-2-1/invitation").read_bytes() == key


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_fitted(folder):
    """The state outgrows its first few bytes when the survey ends."""
    return any(path.stat().st_size > 2000 for path in folder.glob("*.state"))


def test_the_launcher_survives_a_killed_process(tmp_path, monkeypatch):
    train, settings = stars()[0], shape(2, 2)
    expected = complete(train, settings)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        launched = pool.submit(launch, cut(train, settings), settings)
        wait_for(lambda: launched.done() or any(map(has_fitted, tmp_path.glob("peermf-grid-*"))))
        multiprocessing.active_children()[0].kill()
        got = launched.result(180)
    assert got.costs == expected.costs
    assert np.array_equal(got.completion.user_side, expected.completion.user_side)
    assert not multiprocessing.active_children()


def test_owners_run_their_blocks_apart_and_one_is_killed(tmp_path, ratings):
    address = f"127.0.0.1:{free_port()}"
    run("grid-create", tmp_path, "--blocks", "1x2", "--rank", 3, "--bootstrap", address, "--ratings", ratings)
    processes = []

    def start(name, *arguments):
        command = [sys.executable, "-m", "peermf.cli", *arguments, "--host", "127.0.0.1"]
        processes.append(subprocess.Popen(command, cwd=tmp_path / name, stdout=subprocess.PIPE))
        return processes[-1]

    options = "--port 0 --seed 0 --linger 60 --factors f.npz --json"
    block = "grid-block", "invitation", "ratings.csv", *options.split()
    try:
        first, second = start("block-1-1", *block), start("block-1-2", *block)
        start("bootstrap", "bootstrap", "invitation")
        wait_for(lambda: has_fitted(tmp_path / "block-1-2") or second.poll())
        second.kill()
        second.wait()
        for process in first, start("block-1-2", *block):
            assert json.loads(process.communicate(timeout=180)[0])["converged"]
            assert process.returncode == 0
    finally:
        for process in processes:
            process.kill()
            process.communicate()
    parts = {(0, n): read_block(tmp_path / f"block-1-{n + 1}/ratings.csv") for n in (0, 1)}
    assert sum(map(len, parts.values())) == len(read_ratings(ratings))
    for name in "block-1-1", "block-1-2":
        with np.load(tmp_path / name / "f.npz") as model:
            assert np.array_equal(
                model["U"], complete_blocks(parts, shape(1, 2)).completion.user_side[:-1, :-1]
            )


def test_the_report_says_what_held_and_what_was_not_run(tmp_path):
    page = "".join(section(Study(tmp_path, tmp_path / "cells", quick=True)))
    assert page.count("Holds:") == 2
    assert page.count("Not tested:") == 1


def test_play_counts_are_fitted_as_logarithms_and_predicted_as_counts(tmp_path):
    plays, pairs, out = tmp_path / "plays.csv", tmp_path / "pairs.csv", tmp_path / "out.csv"
    counts = {(user, item): 2 ** (user % 4 + item % 5 + 2) for user in range(40) for item in range(30)}
    counts[0, 0] = 350_000
    del counts[3, 4], counts[1, 0]
    plays.write_text("user,item,count\n" + "".join(f"{u},{i},{n}\n" for (u, i), n in counts.items()))
    pairs.write_text("user,item\n3,4\n1,0\n")
    options = ("--holdout", 0, "--predict", pairs, "--predictions", out, "--json")
    assert json.loads(run("grid", plays, *options))["logarithmic"]
    predicted = [float(row["prediction"]) for row in csv.DictReader(out.read_text().splitlines())]
    assert predicted == approx([512, 8], rel=0.9)
