"""Lets a service load only the modules of aiohttp that it names."""

import sys
from importlib.util import find_spec, module_from_spec


def defer_aiohttp() -> None:
    """The package's `__init__` loads a client, with every public root certificate, that no node uses.

    After this call it runs only if something asks the package itself for a name.
    """
    if "aiohttp" in sys.modules or not (spec := find_spec("aiohttp")) or not (loader := spec.loader):
        return
    from importlib.metadata import version  # slow, and other commands import this module too

    package = sys.modules["aiohttp"] = module_from_spec(spec)

    def load_the_rest(name: str) -> object:
        if name.startswith("_") or find_spec(f"aiohttp.{name}"):
            raise AttributeError(name)  # `from . import name` then imports the module
        del package.__getattr__
        loader.exec_module(package)
        return getattr(package, name)

    vars(package).update(__version__=version("aiohttp"), __getattr__=load_the_rest)
