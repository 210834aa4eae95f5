"""The rules of docs/architecture.md that a mistake would break silently."""

import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "agent": {"node", "learning", "data", "protocol"},
    "grid": {"node", "learning", "data", "protocol"},
    "bootstrap": {"node", "protocol"},
    "node": {"protocol"},
    "learning": set(),
    "data": set(),
    "protocol": set(),
    "lab": {"agent", "grid", "bootstrap", "node", "learning", "data", "protocol"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_those_below_it(folder):
    source = "\n".join(path.read_text() for path in (ROOT / folder).rglob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) peermf\.(\w+)", source, re.MULTILINE))
    assert imported - {folder} <= MAY_IMPORT[folder]


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [path.parent for folder in [*MAY_IMPORT, "cli"] for path in (ROOT / folder).rglob("__init__.py")]
    assert set(listed) == {".".join(("peermf", *path.relative_to(ROOT).parts)) for path in found}


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name} links to {target}#{anchor}"
