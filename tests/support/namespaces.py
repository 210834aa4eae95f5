"""Test hosts on a switch of their own. Nothing is added to the machine's network, and no route leads out."""

import ctypes
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

TOOLS = ("ip", "unshare", "nsenter", "mount", "chroot")
_networks = count()


def require_namespaces():
    if sys.platform == "linux" and os.geteuid() == 0 and all(map(shutil.which, TOOLS)):
        name = f"peermf-{os.getpid()}-probe"
        probe = subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True)
        if probe.returncode == 0:
            return ip("netns", "delete", name)
        reason = f"network namespaces cannot be made here: {probe.stderr}"
    else:
        reason = "network namespaces need Linux, root and iproute2"
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def ip(*arguments):
    subprocess.run(["ip", *map(str, arguments)], check=True)


def _batch(namespace, *commands):
    subprocess.run(["ip", "-n", namespace, "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Network:
    def __init__(self):
        require_namespaces()
        self._switch = f"peermf-{os.getpid()}-{next(_networks)}"
        self._hosts = []
        ip("netns", "add", self._switch)
        _batch(self._switch, "link add name side0 up type bridge", "link add name side1 up type bridge")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for namespace in [*map(self.namespace, self._hosts), self._switch]:
            ip("netns", "delete", namespace)

    def namespace(self, host):
        return f"{self._switch}-{host}"

    def address(self, host):
        return f"10.77.0.{host}"

    def add_host(self, connected=True):
        host = len(self._hosts) + 1
        namespace = self.namespace(host)
        ip("netns", "add", namespace)
        self._hosts.append(host)
        _batch(namespace, "link set lo up")
        if connected:
            cable = f"link add name port{host} up master side0 type veth peer name eth0 netns {namespace}"
            _batch(self._switch, cable)
            _batch(namespace, f"address add {self.address(host)}/24 dev eth0", "link set eth0 up")
        return host

    def move(self, hosts, side):
        """Packets between the two sides vanish, as they do when a link fails."""
        _batch(self._switch, *(f"link set port{host} master side{side}" for host in hosts))


def enter(namespace):
    """Moves the calling thread, and what it starts."""
    with Path("/run/netns", namespace).open() as handle:
        assert ctypes.CDLL(None).setns(handle.fileno(), 0) == 0
