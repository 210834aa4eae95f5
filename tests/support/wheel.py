"""The project as a user gets it: built into a wheel and installed far from the checkout."""

import atexit
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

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


def distributions(requirements):
    """These and all that they depend on, as installed here."""
    found, waiting = {}, list(requirements)
    while waiting:
        wanted = Requirement(waiting.pop())
        if wanted.marker is None or wanted.marker.evaluate({"extra": ""}):
            each = metadata.distribution(wanted.name)
            if each.name not in found:
                found[each.name] = each
                waiting += each.requires or ()
    return list(found.values())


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
def built_wheel():
    folder = Path(tempfile.mkdtemp(prefix="peermf-wheel-"))
    atexit.register(shutil.rmtree, folder)
    source = copy_build_context(folder / "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source]
    subprocess.run(build, check=True, cwd=folder, stdout=subprocess.DEVNULL)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


@cache
def installed_wheel():
    return install(built_wheel(), built_wheel().parent / "venv")


@cache
def installed_for(uses):
    """Like the image with that build argument: no other library can be imported."""
    prefix = install(built_wheel(), built_wheel().parent / "-".join(["image", *uses.split()]))
    (site_packages,) = prefix.glob("lib/*/site-packages")
    (site_packages / "libraries.pth").unlink()
    listing = [prefix / "bin/python", "-m", "peermf.cli.libraries", *uses.split()]
    for each in distributions(subprocess.check_output(listing, cwd=prefix, text=True).splitlines()):
        for name in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            (site_packages / name).symlink_to(each.locate_file(name))
    return prefix
