"""The project as a user gets it: built into a wheel and installed far from the checkout."""

import atexit
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIBRARIES = sorted({sysconfig.get_path("purelib"), sysconfig.get_path("platlib")})


def copy_build_context(target):
    """Only what .dockerignore lets through, so that a folder missing there is missed here."""
    target.mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source = ROOT / line[1:]
            if source.is_dir():
                shutil.copytree(source, target / source.name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, target)
    return target


def install(requirement, prefix):
    """Borrows this environment's libraries, but not its link to the checkout, and so needs no network."""
    venv.create(prefix, symlinks=True)
    (site_packages,) = prefix.glob("lib/*/site-packages")
    (site_packages / "libraries.pth").write_text("\n".join(LIBRARIES))
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    subprocess.run(
        [prefix / "bin/python", "-m", "pip", "install", *options, requirement], check=True, cwd=prefix
    )
    return prefix


@cache
def installed_wheel():
    folder = Path(tempfile.mkdtemp(prefix="peermf-wheel-"))
    atexit.register(shutil.rmtree, folder)
    source = copy_build_context(folder / "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source]
    subprocess.run(build, check=True, cwd=folder, stdout=subprocess.DEVNULL)
    shutil.rmtree(source)
    return install(next(folder.glob("*.whl")), folder / "venv")
