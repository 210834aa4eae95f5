"""Runs a compose file with no engine: the wheel stands in for the image, and namespaces for containers.

Each container has its own address, the image's user, and a read-only root with only its own volumes.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from support.person import wait_for
from support.wheel import LIBRARIES, ROOT, installed_for

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache"]
# A key that is not here would be ignored, and the test would no longer run what an engine runs.
UNDERSTOOD = {
    *("command", "environment", "volumes", "tmpfs", "depends_on", "deploy", "network_mode", "read_only"),
    *("build", "init", "restart", "cap_drop", "security_opt", "logging", "healthcheck", "stop_grace_period"),
    *("image", "pull_policy"),
}


class Image:
    """What the Dockerfile's last stage says, and only the libraries for these uses."""

    def __init__(self, uses):
        stage = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "").rpartition("\nFROM ")[2]
        said = dict(line.split(" ", 1) for line in stage.splitlines()[1:] if not line.startswith("#"))
        self.prefix = installed_for(uses)
        self.user = said["USER"]
        self.entrypoint = json.loads(said["ENTRYPOINT"])
        self.health_check = json.loads(said["HEALTHCHECK"].partition("CMD ")[2])
        self.owned_folders = re.search(r"install --directory .*?( /.*)", said["RUN"])[1].split()
        self.environment = dict(pair.split("=") for pair in said["ENV"].split()) | {"HOME": "/state"}
        self.environment["PATH"] = f"{self.prefix}/bin:/usr/bin:/bin"

    def confined(self, root, environment):
        variables = [f"{name}={value}" for name, value in (self.environment | environment).items()]
        return ["chroot", f"--userspec={self.user}", str(root), "env", "-i", *variables]


class Container:
    def __init__(self, project, name):
        self.service = service = project.services[name]
        assert service.keys() <= UNDERSTOOD and service["read_only"]
        self.image = image = Image(service["build"]["args"]["USES"])
        self.folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=project.folder))
        self.root, self.log = self.folder / "root", self.folder / "log"
        host = project.network.add_host(connected=service.get("network_mode") != "none")
        self.namespace, self.address = project.network.namespace(host), project.network.address(host)
        shared = [*SYSTEM, sys.base_prefix, image.prefix, *LIBRARIES]
        self.mounts = [(Path(path), str(path), True) for path in shared if Path(path).exists()]
        self.mounts += [(Path(device), device, False) for device in ("/dev/null", "/dev/urandom")]
        self.mounts.append((project.hosts, "/etc/hosts", True))
        self.volumes = [self._volume(project, entry) for entry in service.get("volumes", ())]
        self.process = None

    def _volume(self, project, entry):
        if isinstance(entry, dict):
            return Path(entry["source"]), entry["target"], entry["read_only"]
        name, target, *mode = entry.split(":") if ":" in entry else (None, entry)
        if name and name.startswith("/"):
            return Path(name), target, mode == ["ro"]
        source = project.folder / f"volume-{name}" if name else self.folder / f"volume-{Path(target).name}"
        source.mkdir(exist_ok=True)
        if target in self.image.owned_folders and not any(source.iterdir()):
            os.chown(source, *map(int, self.image.user.split(":")))
        return source, target, mode == ["ro"]

    def start(self):
        steps = [["mount", "--bind", "-o", "ro", self.root, self.root]]
        for source, target, read_only in [*self.mounts, *self.volumes]:
            point = self.root / target[1:]
            point.parent.mkdir(parents=True, exist_ok=True)
            point.mkdir(exist_ok=True) if source.is_dir() else point.touch()
            steps.append(["mount", "--bind", "-o", "ro" if read_only else "rw", source, point])
        for kind, target in [("proc", "/proc"), *(("tmpfs", path) for path in self.service["tmpfs"])]:
            (self.root / target[1:]).mkdir(exist_ok=True)
            # First, because the wheel may itself lie under /tmp.
            steps.insert(1, ["mount", "-t", kind, kind, self.root / target[1:]])
        steps = [[*step, "--mkdir"] if step[0] == "mount" and step[-1].is_dir() else step for step in steps]
        steps.append(["exec", *self._confined(), *self.image.entrypoint, *self.service["command"]])
        script = "\n".join(shlex.join(map(str, step)) for step in steps)
        with self.log.open("a") as log:
            command = ["ip", "netns", "exec", self.namespace, "unshare", "--mount", "sh", "-ec", script]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def _confined(self):
        return self.image.confined(self.root, self.service.get("environment", {}))

    def run(self, *command):
        enter = ["nsenter", f"--target={self.process.pid}", "--net", "--mount"]
        return subprocess.run(
            [*enter, *self._confined(), *command], capture_output=True, text=True, timeout=120
        )

    def peermf(self, *arguments):
        done = self.run("peermf", *arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.run(*self.image.health_check).returncode == 0

    def events(self, name=None):
        """Fails if a line of the log is not JSON."""
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if name in (None, line["event"])]

    def files(self):
        """Everything in its volumes, by the path that it sees."""
        found = {}
        for source, target, _ in self.volumes:
            for file in source.rglob("*") if source.is_dir() else [source]:
                if file.is_file():
                    found[str(target / file.relative_to(source))] = file.read_bytes()
        return found


class Project:
    def __init__(self, file, folder, network):
        self.file, self.folder, self.network = file, folder, network
        self.hosts = folder / "hosts"
        self.containers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for container in self.running():
            container.process.kill()
            container.process.wait()

    def __getitem__(self, name):
        return self.containers[name]

    def running(self):
        everyone = [container for group in self.containers.values() for container in group]
        return [each for each in everyone if each.process and each.process.poll() is None]

    def up(self, variables=None, **scale):
        text = re.sub(
            r"\$\{(\w+):-([^}]*)}",
            lambda found: str((variables or {}).get(found[1], found[2])),
            self.file.read_text(),
        )
        self.services = yaml.safe_load(text)["services"]
        for name, service in self.services.items():
            group = self.containers.setdefault(name, [])
            wanted = scale.get(name, service.get("deploy", {}).get("replicas", 1))
            group += [Container(self, name) for _ in range(wanted - len(group))]
        names = [f"{group[0].address} {name}\n" for name, group in self.containers.items() if group]
        self.hosts.write_text("".join(names))
        for name, service in self.services.items():
            for other, rule in service.get("depends_on", {}).items():
                self._await(self[other][0], rule["condition"])
            for container in set(self[name]) - set(self.running()):
                container.start()

    def _await(self, container, condition):
        assert container.process, "services must be listed after those that they depend on"
        if condition == "service_healthy":
            wait_for(container.healthy, pause=0.5)
        elif condition == "service_completed_successfully":
            assert container.process.wait(120) == 0, container.log.read_text()

    def stop(self, containers=None):
        """Each must end cleanly on SIGTERM."""
        containers = containers or self.running()
        for container in containers:
            container.process.terminate()
        for container in containers:
            assert container.process.wait(60) == 0, container.log.read_text()

    def down(self):
        """Named volumes stay, and the others are lost with their containers."""
        self.stop()
        self.containers = {}
