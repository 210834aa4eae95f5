"""Types the commands of docs/getting-started.md into one shell. Only the bootstrap port is changed."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from support.network import free_port
from support.person import ENVIRONMENT, wait_for

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "getting-started.md").read_text(encoding="utf-8")
END = "-- exit code"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def commands():
    """A line is a command, and so is a whole loop."""
    return re.findall(r"^for (?s:.*?)^done$|^.+$", "".join(blocks("sh")).replace("\\\n", ""), re.M)


@pytest.fixture
def shell(tmp_path):
    shutil.copytree(DOCS / "example", tmp_path / "docs/example")
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    bash = subprocess.Popen(
        ["bash"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=tmp_path,
        env=ENVIRONMENT | {"PATH": path, "PEERMF_HOST": "127.0.0.1", "PEERMF_API_PORT": "0"},
        start_new_session=True,
    )

    def run(command):
        print(f"{command}\necho {END} $?", file=bash.stdin, flush=True)
        output = ""
        while not (line := bash.stdout.readline()).startswith(END):
            assert line, f"the shell ended: {output}"
            output += line
        return int(line.removeprefix(END)), output

    with bash:
        yield run
        with suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)


def space_films(output):
    return len(re.findall(r"^space-\d+ .*\n +because you liked .*\(Space\)", output, re.M))


def test_the_walkthrough_works_as_typed(shell, tmp_path):
    # Where the page tells its reader to wait or try again.
    patience = {
        "peermf status": lambda output: "Waiting for" in output,
        'peermf status | grep -E "Neighbours|Model|Shared"': lambda output: re.search("cycle [1-9]", output),
    }
    port, said = free_port(), {}

    def typed(command):
        code, said[command] = shell(command.replace(":7440", f":{port}"))
        return code == 0

    for command in commands():
        if command in patience:
            wait_for(lambda c=command: typed(c) and patience[c](said[c]), seconds=180, pause=2)
        else:
            assert typed(command), f"{command}: {said[command]}"
        if command == "peermf page":
            with build_opener(ProxyHandler({})).open(said[command].strip()) as response:
                assert b"Search for something to rate" in response.read()

    assert said["peermf import docs/example/mine.csv"] == blocks("text")[0]
    assert space_films(said["peermf recommend --count 3"]) == 3
    assert said["peermf search murder"].count("Murder at") == 5
    assert said['peermf rate "Murder at Fog Lane" 5'] == "Murder at Fog Lane (Crime): 5 of 5.\n"
    assert said["peermf similar crime-2"].count("(Crime)") >= 6
    assert len(said["peermf history"].splitlines()) == 6
    assert space_films(said["peermf recommend"]) >= 6
    assert len((tmp_path / "club/my-history.csv").read_text().splitlines()) == 8
    for log in tmp_path.glob("club/*.log"):
        assert "Traceback" not in log.read_text(), log.read_text()
