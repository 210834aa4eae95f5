"""The benchmark's own logic. No test here looks at a time."""

import json
import math
import sys

import pytest

from peermf.cli.commands.bench import app
from peermf.lab.bench.figure import Figure
from peermf.protocol.errors import UserError
from support.commands import peermf

if sys.platform != "linux":
    pytest.skip("the benchmark needs Linux", allow_module_level=True)

from typer.main import get_command

from peermf.lab.bench.growth import Projection, Trained
from peermf.lab.bench.run import PARTS, run_bench
from peermf.lab.bench.workbench import Workbench


@pytest.mark.parametrize(
    ("value", "verdict"), [(0.9, "aim met"), (2, "met"), (2.01, "missed"), (None, "missed")]
)
def test_a_figure_is_held_to_its_goals(value, verdict):
    figure = Figure("cost", value, "x", must=2, aim=1)
    assert figure.summary()["verdict"] == verdict
    assert f"[{verdict}: must 2, aim 1]" in figure.line()


def test_the_projection_adds_as_many_rounds_for_each_tenfold():
    small, large = Trained(100, 80, 0, 8e5, 0, 0), Trained(1000, 90, 0, 9e5, 0, 0)
    assert Projection.of(small, large, 1_000_000) == pytest.approx((120, 1.2e6))
    assert Projection.of(small._replace(rounds=95), large, 1_000_000).rounds == 90


def test_a_commands_memory_is_its_own_and_its_failure_is_an_error(tmp_path):
    bench = Workbench(tmp_path)
    idle, busy = (bench.python("-c", f"print(len(b'x' * {size}))") for size in (1, 100_000_000))
    assert busy.json == 100_000_000
    assert busy.peak_bytes - idle.peak_bytes == pytest.approx(100e6, rel=0.1)
    with pytest.raises(UserError, match="ended with status 1: broken"):
        bench.python("-c", "import sys; sys.exit('broken')")
    with pytest.raises(UserError, match="ended with status 0"):
        bench.python("-c", "pass", refused=True)


def test_a_chosen_part_comes_as_one_json_object():
    parts = json.loads(peermf("bench", "--quick", "--only=items", "--json").stdout)["parts"]
    assert list(parts) == ["items"]
    cpu, memory = parts["items"]
    assert 0 < cpu["value"] < math.inf
    assert memory["value"] > 1


@pytest.mark.slow
def test_every_part_runs():
    pytest.importorskip("implicit")
    parts = run_bench((), None, 0, True, print)["parts"]
    assert [name for name in PARTS if not parts[name]] == ["ml-1m"]


def test_the_help_names_every_part():
    (only,) = (option for option in get_command(app).params if option.name == "only")
    assert only.help.endswith(f"{', '.join(PARTS)}.")


def test_mistakes_are_named(tmp_path):
    with pytest.raises(UserError, match="no part 'speed'"):
        run_bench(["speed"], None, 0, True, print)
    with pytest.raises(UserError, match="neither ml-100k nor ml-1m"):
        run_bench(["training"], tmp_path, 0, True, print)
