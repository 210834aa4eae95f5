"""The `peermf` command."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys

import typer
from pydantic import ValidationError

from peermf.cli import commands
from peermf.data.errors import DataError
from peermf.node import heap
from peermf.protocol.errors import UserError
from peermf.protocol.wording import plain


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="A recommender with no server.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main() -> None:
    # The arrays are small and a machine may run many agents: BLAS threads would only fight.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # Imports make many objects and no garbage, so frequent collections, and the one at exit, are waste.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    heap.reuse_freed_memory()
    try:
        build_app()(prog_name="peermf")
    except ValidationError as error:
        sys.exit(f"error: {plain(error)}")
    except (UserError, DataError, OSError) as error:
        sys.exit(f"error: {error}")
