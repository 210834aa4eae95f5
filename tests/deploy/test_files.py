"""The deployment files, as their own tools read them. A test is skipped if its tool is missing."""

import json
import os
import shutil
import subprocess

import pytest
import typer.main
import yaml

from peermf.cli.main import build_app
from support.wheel import ROOT


def tool(name, *arguments, **variables):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    done = subprocess.run(
        [name, *arguments], cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_compose_passes_its_variables_to_the_enrolment_service_alone():
    chosen = {"PEERMF_RATINGS": "ratings.csv", "PEERMF_LOSS": "bpr", "PEERMF_RULE": "direct"}
    services = json.loads(tool("docker-compose", "config", "--format=json", **chosen))["services"]
    assert {"--loss=bpr", "--rule=direct"} <= set(services["enrol"]["command"])
    ratings = str(ROOT / "ratings.csv")
    assert [name for name, service in services.items() if ratings in json.dumps(service)] == ["enrol"]
    uses = {name: service["build"]["args"]["USES"] for name, service in services.items()}
    assert uses == {"enrol": "files", "bootstrap": "", "agent": "direct"}
    assert not any("ports" in service for service in services.values())


def test_compose_accepts_the_grid():
    assert "block-2-2" in tool("docker-compose", "--file=deploy/grid-compose.yml", "config", "--services")


def test_kustomize_builds_containers_whose_arguments_peermf_accepts(tmp_path):
    folder = shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "kubernetes")
    top = folder / "kustomization.yaml"
    top.write_text(top.read_text().replace("# components:", "components:"))
    objects = list(yaml.safe_load_all(tool("kustomize", "build", folder)))
    (settings,) = (each["data"] for each in objects if each["kind"] == "ConfigMap")
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "StatefulSet"]
    commands, parsed = typer.main.get_command(build_app()).commands, {}
    for container in (each for pod in pods for each in pod["containers"] + pod.get("initContainers", [])):
        name, *arguments = (
            text.replace("$(", "{").replace(")", "}").format(**settings) for text in container["args"]
        )
        with pytest.MonkeyPatch.context() as patch:
            for variable in container.get("env", ()):
                patch.setenv(**variable)
            parsed[name] = commands[name].make_context(name, arguments).params
    assert parsed.keys() == {"enrol", "bootstrap", "enrolled-agent"}
    assert str(parsed["enrol"]["ratings"]) == "/ratings/ratings.csv"


@pytest.mark.parametrize("instance", ["agent", "bootstrap"])
def test_systemd_accepts_the_unit(tmp_path, instance):
    unit = (ROOT / "deploy/systemd/peermf@.service").read_text()
    (tmp_path / "peermf@.service").write_text(unit.replace("/opt/peermf/bin/peermf", "/bin/true"))
    assert tool("systemd-analyze", "verify", tmp_path / f"peermf@{instance}.service") == ""
