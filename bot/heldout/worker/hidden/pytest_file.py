"""Runs one file of hidden pytest cases, under heldout's own configuration."""

import importlib
import os
import re
import sys

from .start import Start

# pytest imports these late, when a module of the project's could take their place.
IMPORTED_LATE = ("pdb", "unittest", "faulthandler")


def main() -> None:
    start = Start()
    try:
        import pytest
    except ImportError:
        return start.connection.send(lacks="pytest")
    from .plugin import HiddenCases, UnloadedConftest

    for name in IMPORTED_LATE:
        importlib.import_module(name)
    installed, own = [], []
    for name in start.plan["plugins"]:
        module = _plugin_module(name, start.plan["own"])
        if module is None:
            return start.connection.send(lacks=name)
        if module.partition(".")[0] in start.plan["own"]:
            own.append(module)
        else:
            installed += ["-p", module]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    sys.argv[:] = ["pytest"]
    pytest.main([*installed, *start.plan["arguments"]], plugins=[HiddenCases(start, own), UnloadedConftest(start)])
    os._exit(0)  # a thread of the project's must not keep the process


def _plugin_module(name: str, own: list[str]) -> str | None:
    """Find the module of a plugin, which may be named by its distribution, its entry point or its module."""
    import importlib.metadata
    import importlib.util

    def plain(text: str) -> str:
        return re.sub(r"[-_.]+", "-", text).lower()

    matches = [
        point.module
        for point in importlib.metadata.entry_points(group="pytest11")
        if plain(name) in (plain(point.name), plain(point.module), plain(point.dist.name if point.dist else ""))
    ]
    if matches:  # the project cannot take over another plugin's name
        return min(matches, key=lambda module: module.partition(".")[0] in own)
    top = name.partition(".")[0]
    # `asyncio` means the plugin of that name, not the standard library's package.
    installed = top.isidentifier() and top not in sys.stdlib_module_names and importlib.util.find_spec(top)
    return name if top in own or installed else None
