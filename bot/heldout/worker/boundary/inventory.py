"""What drafting needs of a watched run: each test's requests and commands, the routes, and the plugins in use."""

import contextlib
import json
import os
import sys
from typing import Any

import pytest

from .watch import BoundaryWatch, Data

_MOST_BYTES = 10_000_000


class Inventory:
    def __init__(self, watch: BoundaryWatch) -> None:
        self._watch, self._size = watch, 0
        self._traces: list[Data] = []
        self._plugins: set[str] = set()

    def add(self, item: pytest.Item, about: Data) -> None:
        """Take in a test that has just passed."""
        edges = [each for each in self._watch.crossings if each["kind"] != "call" or each["label"] == "main"]
        trace = about | {"crossings": list(map(_outline, edges)), "lines": [], "secrets": []}
        if edges and self._size < _MOST_BYTES:
            self._size += len(json.dumps(trace))
            self._traces.append(trace)
            with contextlib.suppress(AttributeError):
                self._plugins |= _plugins_for(item, self._watch)

    def message(self) -> Data:
        settings = os.environ.get("DJANGO_SETTINGS_MODULE")
        routes = sorted({route for each in (self._watch.routes or {}).values() for route in each})
        return {"traces": self._traces, "routes": routes, "plugins": sorted(self._plugins), "django": settings}


def _outline(crossing: Data) -> Data:
    """Without what is long. Of the queries it matters only whether they ask for an order."""
    queries = crossing.get("queries", [])
    ordered = [each | {"values": ()} for each in queries if "ORDER BY" in each["sql"].upper()]
    kept = ordered[-1:] or [each | {"sql": "", "values": ()} for each in queries[:1]]
    return crossing | {
        "queries": kept,
        "mocks": {},
        "answer": (answer := crossing.get("answer")) and answer | {"text": None},
    }


def _plugins_for(item: Any, watch: BoundaryWatch) -> set[str]:
    """The installed ones whose fixtures or marks a test asks for."""
    fixtures = {name: each[-1].func for name, each in item._fixtureinfo.name2fixturedefs.items()}
    own = (each[-1] for name, each in item._fixtureinfo.name2fixturedefs.items() if _is_own(fixtures[name], watch))
    asked = {*item._fixtureinfo.argnames, *(name for each in own for name in each.argnames)}
    packages = {fixtures[name].__module__.partition(".")[0] for name in asked & fixtures.keys()}
    manager, found = item.config.pluginmanager, set()
    for plugin, distribution in manager.list_plugin_distinfo():
        name = manager.get_name(plugin)
        is_used = item.get_closest_marker(name) or (name == "django" and "django.test" in sys.modules)
        if is_used or getattr(plugin, "__name__", "").partition(".")[0] in packages:
            found.add(distribution.project_name)
    return found


def _is_own(function: Any, watch: BoundaryWatch) -> bool:
    return watch.is_test_code(getattr(sys.modules.get(function.__module__), "__file__", None) or "")
