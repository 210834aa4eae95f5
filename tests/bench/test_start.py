"""What the `peermf` command sets up and loads."""

import json
import os
import subprocess
import sys

import pytest
import typer.main
from pydantic import ValidationError

from peermf.cli.main import build_app
from peermf.node.settings import NetworkSettings
from peermf.protocol.settings import ModelSettings
from peermf.protocol.wording import plain

# An agent with no invitation loads all that a daemon does before it is refused.
REPORT_AT_EXIT = """
import json, sys
from peermf.cli.main import main
try:
    main()
finally:
    from peermf.agent.rules import make_core
    from peermf.learning.history import NO_HISTORY
    from peermf.protocol.settings import ModelSettings
    make_core(ModelSettings(), 50, NO_HISTORY, bytes(32))
    from threadpoolctl import threadpool_info
    print(json.dumps([[pool["num_threads"] for pool in threadpool_info()], list(sys.modules)]))
"""


def test_an_agent_has_one_blas_thread_and_no_heavy_library(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", REPORT_AT_EXIT, "agent", f"--state={tmp_path}"],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "8"},
        capture_output=True,
        text=True,
    )
    threads, modules = json.loads(done.stdout)
    assert set(threads) == {1}
    assert "peermf.agent.daemon" in modules
    heavy = {"polars", "scipy", "numba", "matplotlib", "rich", "prometheus_client", "numpy.random"}
    unused = {"aiohttp.client", "aiohttp.web", "peermf.cli.commands.simulate"}
    assert not (heavy | unused).intersection(modules)


def test_the_deferred_part_of_aiohttp_loads_when_it_is_asked_for():
    program = """
from peermf.node.lean_http import defer_aiohttp
defer_aiohttp()
from aiohttp.streams import StreamReader
import aiohttp
assert aiohttp.ClientSession and aiohttp.StreamReader is StreamReader and not hasattr(aiohttp, "nothing")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_each_command_can_be_built_alone():
    def commands(wanted):
        return typer.main.get_command(build_app(wanted)).commands

    every = commands(None)
    assert list(commands("--help")) == list(commands("enrolment")) == list(every)
    for name in every:
        assert name in commands(name)
        assert len(commands(name)) < len(every)


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        (ModelSettings, {"rank": 999}, "rank must be at most 256, not 999"),
        (ModelSettings, {"mask_noise": float("nan")}, "mask_noise must be a finite number, not nan"),
        (ModelSettings, {"rule": "direct", "epsilon": 1}, "epsilon needs the pooled rule"),
        (NetworkSettings, {"join": ["a:b:c"]}, "join: 'a:b:c' is not of the form host:port"),
    ],
)
def test_a_bad_setting_is_named_in_plain_words(kind, fields, words):
    with pytest.raises(ValidationError) as refusal:
        kind(**fields)
    assert plain(refusal.value).startswith(words)
