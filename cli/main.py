"""The `peermf` command."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys

import typer
from pydantic import ValidationError

from peermf.cli import commands, libraries
from peermf.data.errors import DataError
from peermf.node import heap
from peermf.protocol.errors import UserError
from peermf.protocol.wording import plain


def build_app(wanted: str | None = None) -> typer.Typer:
    """With the name of a command, the others may be left out."""
    app = typer.Typer(
        help="A recommender with no server.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for group in _groups(wanted):
        app.add_typer(group)
    return app


def _groups(wanted: str | None) -> list[typer.Typer]:
    """Building every command would cost each of them time, and a daemon memory."""
    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    groups = {}
    for module in sorted(modules, key=lambda name: name != wanted):
        group = importlib.import_module(f"{commands.__name__}.{module}").app
        if wanted in (command.name or command.callback.__name__ for command in group.registered_commands):
            return [group]
        groups[module] = group
    return [groups[module] for module in modules]


def main() -> None:
    # The arrays are small and a machine may run many agents: BLAS threads would only fight.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # Imports make many objects and no garbage, so frequent collections, and the one at exit, are waste.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    heap.reuse_freed_memory()
    try:
        build_app(sys.argv[1] if sys.argv[1:] else None)(prog_name="peermf")
    except ValidationError as error:
        sys.exit(f"error: {plain(error)}")
    except (UserError, DataError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if advice := libraries.advice(error):
            sys.exit(f"error: {advice}")
        raise
