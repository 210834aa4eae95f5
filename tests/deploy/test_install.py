"""The demo runs from an installation that has never seen the checkout."""

import json
import subprocess

import pytest

from support.wheel import ROOT, install, installed_wheel


def check_demo(prefix, folder):
    def run(program, *arguments):
        done = subprocess.run(
            [prefix / "bin" / program, *arguments], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert run("python", "-c", "import peermf.cli as cli; print(cli.__file__)").startswith(str(prefix))
    result = json.loads(run("peermf", "demo", "--agents=12", "--rounds=40", "--json"))
    assert result["agents"] == 12 and result["rounds"] >= 40 and result["bytes_per_agent"] > 0


def test_from_a_wheel(tmp_path):
    check_demo(installed_wheel(), tmp_path)


def test_the_wheel_has_every_file_of_its_packages():
    (package,) = installed_wheel().glob("lib/*/site-packages/peermf")
    sources = [file for folder in package.iterdir() for file in (ROOT / folder.name).rglob("*.*")]
    wanted = [file.relative_to(ROOT) for file in sources if "__pycache__" not in file.parts]
    assert wanted and [file for file in wanted if not (package / file).exists()] == []


@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_from_a_git_url(tmp_path):
    check_demo(install(f"git+{ROOT.as_uri()}", tmp_path / "venv"), tmp_path)
