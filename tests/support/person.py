"""A member's state folder with a small trained model, and ways to use it as a person would."""

import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from peermf.agent.api.client import ask
from peermf.agent.library.importer import import_file
from peermf.agent.network_core import SNAPSHOT_KEY
from peermf.agent.rules import make_core
from peermf.agent.store.folder import StateFolder
from peermf.agent.store.membership import join
from peermf.data.generated import taste_groups
from peermf.lab.start import train_start
from peermf.learning.history import NO_HISTORY
from peermf.node.creator import Creator
from peermf.protocol.settings import ModelSettings
from support.commands import COMMAND
from support.network import free_port

FILMS = taste_groups(1)[1]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PEERMF_")}


@cache
def trained_snapshot():
    """Of a member of a swarm that has learned FILMS' four genres in five cycles."""
    start = train_start(taste_groups(100)[0], FILMS, ModelSettings())
    core = make_core(ModelSettings(), len(FILMS), NO_HISTORY, bytes(32), start=start)
    core.holding.take(replace(core.holding.model, members=100.0), 5, 1)
    core.contributor.contributions = 5
    return core.snapshot()


class Person:
    def __init__(self, path, catalogue=FILMS, *, trained=True, creator=None, settings=None):
        self.creator = creator or Creator.new(
            "Film club",
            catalogue=catalogue.to_bytes(),
            items=len(catalogue),
            settings=settings or ModelSettings(),
            bootstrap=[f"127.0.0.1:{free_port()}"],
            interval=0.05,
        )
        self.invitation = self.creator.invite()
        self.folder = StateFolder(path)
        with self.folder.locked():
            join(self.folder, self.invitation)
        if trained:
            self.folder.records.save(SNAPSHOT_KEY, trained_snapshot())

    def ask(self, operation, **fields):
        return ask(self.folder, operation, **fields)

    def rate(self, item, rating):
        return self.ask("rate", item=item, rating=rating)

    def recommended(self, count=10):
        return [row["item"] for row in self.ask("recommend", count=count)["items"]]

    def ratings(self):
        return {row["item"]: row["rating"] for row in self.ask("history", count=1000)["items"]}

    def import_text(self, text, name="history.csv"):
        file = self.folder.path.parent / name
        file.write_text(text, encoding="utf-8")
        return import_file(self.folder, file)

    def stored_bytes(self):
        return b"".join(file.read_bytes() for file in self.folder.path.rglob("*") if file.is_file())

    def agent_command(self, *options):
        return [
            *COMMAND,
            "agent",
            "--state",
            self.folder.path,
            "--host",
            "127.0.0.1",
            "--port",
            "0",
            *options,
        ]

    @contextmanager
    def daemon(self, *options):
        """A real process."""
        command = self.agent_command("--api-port", "0", *options)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
            try:
                process.greeting = process.stdout.readline()
                assert process.greeting.startswith("Your page: ")
                yield process
            finally:
                process.kill()


def wait_for(condition, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return result
