"""Runs the `peermf` command as a user would."""

import os
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "peermf.cli"]


def peermf(*arguments, expect=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


def launch(*arguments, env=None, **options):
    """In a session of its own, so that a test can find everything that it started."""
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env={**os.environ, **(env or {})},
        **options,
    )


def living_in_session(leader):
    """Process ids, without zombies. Linux only."""
    living = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, session, *_ = path.read_text().rpartition(")")[2].split()
        except (OSError, ValueError):
            continue
        if int(session) == leader and state != "Z":
            living.append(int(path.parent.name))
    return living
