"""`peermf swarm` and `peermf demo`, with real processes."""

import csv
import json
import os
import signal
import sys
from pathlib import Path

import pytest

from peermf.data.generated import taste_groups
from peermf.lab.swarm_plan import FILES_PER_AGENT, Machine, plan_processes
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings
from support.commands import launch, living_in_session, peermf
from support.network import until

ROOMY = Machine(cores=2, open_files=20_000, free_bytes=24e9)


@pytest.fixture
def ratings(tmp_path):
    data, _ = taste_groups(48)
    rows = zip(data.user_index, data.item_index, data.values, strict=True)
    path = tmp_path / "ratings.csv"
    lines = [f"{data.users[user]},{data.items[item]},{value}\n" for user, item, value in rows]
    path.write_text("".join(["user,item,rating\n", *lines]))
    return path


# A pooled swarm learns one factor for every ten members, and there are four tastes.
@pytest.mark.parametrize(("rule", "agents"), [("pooled", 48), ("direct", 16)])
def test_a_swarm_learns_over_sockets_and_stops_at_the_round_asked_for(ratings, tmp_path, rule, agents):
    out, report = tmp_path / "top.csv", tmp_path / "report.html"
    options = ["--rule", rule, "--rank", 4, "--rounds", 100, "--recommendations", out, "--report", report]
    result = json.loads(
        peermf("swarm", ratings, "--agents", agents, "--processes", 2, "--json", *options).stdout
    )
    assert (result["agents"], result["processes"]) == (agents, 2)
    assert 100 <= result["rounds"] < 101
    assert result["bytes_per_agent"] > 10_000
    assert result["precision_at_10"] > 0.15 > result["baselines"]["popularity"]["precision_at_10"]
    assert len(list(csv.DictReader(out.read_text().splitlines()))) == 10 * agents
    assert "popularity" in report.read_text()
    assert result["curve"][-1]["round"] == result["rounds"]


def test_a_swarm_too_small_to_hide_in_says_why_it_learned_nothing(ratings):
    done = peermf("swarm", ratings, "--agents", 3, "--rounds", 5, "--holdout", 0, "--json")
    assert "Nothing was learned" in done.stderr
    assert "precision_at_10" not in json.loads(done.stdout)


def test_the_demo_shows_a_user_and_three_precisions():
    done = peermf("demo", "--agents", 12, "--rounds", 40)
    assert "12 agents in 12 processes" in done.stderr
    assert "of 40: " in done.stderr
    for text in ("What user1 liked", "(Space)", "pooled wmf", "popularity", "central wmf"):
        assert text in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")
@pytest.mark.parametrize("end", ["ctrl-c", "kill -9", "a worker dies"])
async def test_no_process_is_left_behind(ratings, end):
    with launch("swarm", ratings, "--agents", 3, "--rounds", 10**6, "--interval", 1) as launcher:
        try:
            # The launcher, multiprocessing's two helpers, the bootstrap service and three agents.
            await until(lambda: len(living_in_session(launcher.pid)) == 7, 120)
            if end == "ctrl-c":
                os.killpg(launcher.pid, signal.SIGINT)
            else:
                victim = launcher.pid if end == "kill -9" else youngest(living_in_session(launcher.pid))
                os.kill(victim, signal.SIGKILL)
            await until(lambda: not living_in_session(launcher.pid), 60)
        finally:
            launcher.kill()
        assert launcher.wait() != 0
        if end == "a worker dies":
            assert "a process of the swarm ended" in launcher.stderr.read()


def youngest(processes):
    def started(process):
        return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[19]), process

    return max(processes, key=started)


def test_each_agent_has_a_process_unless_there_are_too_many():
    assert plan_processes(100, None, 1682, ModelSettings(), ROOMY) == 100
    assert plan_processes(943, None, 1682, ModelSettings(), ROOMY) == 4
    assert (
        943 / plan_processes(943, None, 1682, ModelSettings(), ROOMY._replace(open_files=1024))
        < 1024 / FILES_PER_AGENT
    )


def test_a_swarm_that_cannot_fit_is_refused_with_the_estimate():
    with pytest.raises(UserError, match=r"need about [\d.,]+ GB of memory, and 24.0 GB is free"):
        plan_processes(943, None, 100_000, ModelSettings(), ROOMY)
    with pytest.raises(UserError, match="--processes from 3 to"):
        plan_processes(943, 1, 1682, ModelSettings(), ROOMY)
