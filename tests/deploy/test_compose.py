"""The compose files' own commands, environments and volumes, each service on a host of its own."""

import json

import pytest

from peermf.agent.store.folder import StateFolder
from peermf.agent.store.membership import member_of
from peermf.data.generated import genre_of
from peermf.lab.enrolment.seats import Population
from peermf.node.creator import Creator
from support.person import wait_for


def progress_when(swarm, condition, seconds=240):
    (enrol,) = swarm["enrol"]

    def reached():
        assert all(each.process.poll() is None for group in swarm.containers.values() for each in group)
        return next(filter(condition, enrol.events("progress")[-1:]), None)

    return wait_for(reached, seconds, pause=0.5)


def state_of(container):
    return next(source for source, target, _ in container.volumes if target == "/state")


def history_of(agent):
    return {row["item"]: row["rating"] for row in agent.peermf("history")["items"]}


def check_each_holds_only_its_own(swarm):
    (enrol,), (bootstrap,), agents = swarm["enrol"], swarm["bootstrap"], swarm["agent"]
    keys = {agent: member_of(StateFolder(state_of(agent))).identity.key for agent in agents}
    keys[enrol] = Creator.read(state_of(enrol) / "creator.key").root.key.private_bytes_raw()
    for container in [enrol, bootstrap, *agents]:
        stored = b"".join(container.files().values())
        holders = [owner for owner, key in keys.items() if key in stored]
        assert holders == ([] if container is bootstrap else [container])
    assert list(bootstrap.files()) == ["/bootstrap/invitation"]
    assert {path for path in agents[0].files() if not path.startswith("/state/")} == {"/ticket/ticket"}
    assert agents[0].run("id", "-u").stdout == "10001\n"


def test_a_swarm_waits_grows_learns_restarts_and_begins_again_after_down(project, tmp_path):
    swarm, quick = project(), {"PEERMF_INTERVAL": 0.1, "PEERMF_LOSS": "bpr"}
    swarm.up(quick, agent=2)
    waiting = progress_when(swarm, lambda now: now["agents"] == 2 and "1 of 8" in now.get("waiting_for", ""))
    assert waiting["cycle"] == 0
    assert "other members with ratings" in swarm["enrol"][0].run("peermf", "watch", "--once").stdout

    swarm.up(quick, agent=12)
    progress_when(swarm, lambda now: now["agents"] == 12 and now["cycle"] >= 2)
    assert all(container.healthy() for container in swarm.running())
    users = [agent.events("seated")[0]["user"] for agent in swarm["agent"]]
    assert sorted(users) == sorted(f"user{number}" for number in range(1, 13))
    check_each_holds_only_its_own(swarm)
    agent = swarm["agent"][0]
    assert member_of(StateFolder(state_of(agent))).swarm.description.settings.loss == "bpr"
    own = Population.generated().history(int(users[0].removeprefix("user")) - 1)
    unseen = agent.peermf("recommend")["items"][0]["item"]
    agent.peermf("rate", unseen, "5")
    before = agent.peermf("status")
    assert before["address"] == f"{agent.address}:7441"
    for container in (agent, *swarm["bootstrap"]):
        libraries = {path.name for path in container.image.prefix.glob("lib/*/site-packages/*")}
        assert "numpy" in libraries and not libraries & {"llvmlite", "matplotlib", "polars", "scipy"}
    assert agent.peermf("export", "/state/mine.csv")
    assert "add `files`" in agent.run("peermf", "import", "/state/mine.csv").stderr

    swarm.stop()
    agent.start()
    wait_for(agent.healthy, pause=0.5)
    after = agent.peermf("status")
    assert after["peer_id"] == before["peer_id"] and after["cycle"] >= before["cycle"] > 0
    assert history_of(agent) == dict.fromkeys(own) | {unseen: 5}

    swarm.down()
    ratings = tmp_path / "mine.csv"
    ratings.write_text("user,item,rating\nana,x,5\nana,y,4\nben,y,3\nben,z,1\n")
    swarm.up({"PEERMF_RATINGS": ratings, "PEERMF_HOLDOUT": 0}, agent=2)
    progress_when(swarm, lambda now: now["agents"] == 2 and "1 of 8" in now.get("waiting_for", ""))
    held = {agent.events("seated")[0]["user"]: set(history_of(agent)) for agent in swarm["agent"]}
    assert held == {"ana": {"x", "y"}, "ben": {"y", "z"}}
    swarm.stop()
    assert all(
        each.events()[-1]["event"] == "stopped" for group in swarm.containers.values() for each in group
    )


def test_agents_built_for_the_direct_rule_exchange(project):
    swarm = project()
    swarm.up({"PEERMF_RULE": "direct", "PEERMF_INTERVAL": 0.1}, agent=2)
    progress_when(swarm, lambda now: now["agents"] == 2)
    wait_for(lambda: swarm["agent"][0].peermf("status")["exchanges"] > 2, 120, pause=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "variables, scale",
    [({}, {}), ({"PEERMF_RULE": "direct"}, {"agent": 12})],
    ids=["default", "direct"],
)
def test_with_no_other_step_the_swarm_learns_personal_tastes(project, variables, scale):
    swarm = project()
    swarm.up(variables, **scale)
    agents = swarm["agent"]
    progress_when(swarm, lambda now: now["agents"] == len(agents), 600)
    (enrol,) = swarm["enrol"]
    wait_for(lambda: enrol.peermf("watch")["rounds"] > 200, 900, pause=10)
    learned = enrol.peermf("watch")
    print(json.dumps(learned))
    assert learned["precision_at_10"] > 2 * learned["popularity_precision_at_10"]
    liked = [genre_of(item) for item in history_of(agents[0])]
    first = agents[0].peermf("recommend")["items"][0]["item"]
    assert genre_of(first) == max(liked, key=liked.count)


@pytest.mark.slow
def test_the_grid_settles_with_a_block_to_a_container(project):
    grid = project("deploy/grid-compose.yml")
    grid.up()
    blocks = [group[0] for name, group in grid.containers.items() if name.startswith("block-")]
    assert len(blocks) == 4
    for block in blocks:
        assert block.process.wait(600) == 0, block.log.read_text()
        assert "/state/factors.npz" in block.files()
