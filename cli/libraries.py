"""The large libraries that a container image may leave out, and what each is for.

`python -m peermf.cli.libraries [USE...]` prints the requirements of an image that has only those uses.
"""

import re
import sys
from collections.abc import Sequence

# By the name that pip knows, then the one that Python imports.
USES: dict[str, dict[str, str]] = {
    "pooled": {},
    "direct": {"numba": "numba"},
    "epsilon": {"dp-accounting": "dp_accounting"},
    "files": {"polars": "polars", "beautifulsoup4": "bs4"},
    "grid": {"numba": "numba"},
    "lab": {"matplotlib": "matplotlib", "scipy": "scipy"},
}


def requirements(uses: Sequence[str]) -> list[str]:
    from importlib.metadata import requires

    optional = {name for libraries in USES.values() for name in libraries}
    left_out = optional.difference(*(USES[use] for use in uses))
    usual = (line for line in requires("peermf") or () if "extra ==" not in line)
    return [line for line in usual if re.split(r"[^\w-]", line)[0] not in left_out]


def advice(error: ModuleNotFoundError) -> str | None:
    """None unless the module is one that an image may leave out."""
    for use, libraries in USES.items():
        if error.name in libraries.values():
            return f"this needs {error.name}: install it, or add `{use}` to the image's build argument USES"
    return None


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - USES.keys():
        sys.exit(f"error: {min(unknown)!r} is not one of {', '.join(USES)}")
    print(*requirements(sys.argv[1:]), sep="\n")
