"""A run of the base's tests that keeps what some of them have in the database."""

import contextlib
import importlib
import os
import re
import time
from collections.abc import Generator
from typing import Any

import pytest

from ..behaviour.suite import Serial, interrupted_after, run_pytest
from ..hidden.start import Connection
from .rows import Tables, django_tables, read_tables

_WRITE = re.compile(r"""(?i)\s*(?:insert\s+(?:or \w+ )?into|update)\s+["`]?(\w+)""")
_ENOUGH, _MOST_KEPT = 40, 12  # tests with rows in a table


class WrittenRows(Serial):
    def __init__(self, plan: dict[str, Any]) -> None:
        self._names, self._is_django = set(plan["names"]), plan["migrator"] == "django"
        self._clock = time.monotonic  # held here, where a library that freezes time does not look
        self._deadline = self._clock() + plan["seconds"]
        self._altered = set() if self._is_django else set(self._names)  # tables
        self._written: set[str] = set()
        self._now: Tables = {}
        self._states: list[Tables] = []
        if not self._is_django:
            self._listen(importlib.import_module("sqlalchemy"))

    def _listen(self, sqlalchemy: Any) -> None:
        def executed(connection: Any, cursor: Any, sql: str, *_: Any) -> None:
            if (found := _WRITE.match(sql)) and found[1] != "alembic_version":
                self._written.add(found[1])
                connection.info["heldout_wrote"] = (
                    connection.info.get("heldout_wrote") or found[1].lower() in self._names
                )

        def ending(connection: Any, *_: Any) -> None:
            with contextlib.suppress(Exception):
                if connection.info.pop("heldout_wrote", False):
                    there = self._written.intersection(sqlalchemy.inspect(connection).get_table_names())
                    self._keep(read_tables(connection.connection.cursor(), sorted(there), connection.dialect.name))

        sqlalchemy.event.listen(sqlalchemy.engine.Engine, "after_cursor_execute", executed)
        for event in ("commit", "rollback", "release_savepoint"):
            sqlalchemy.event.listen(sqlalchemy.engine.Engine, event, ending)

    def _read_django(self) -> None:
        with contextlib.suppress(Exception, pytest.fail.Exception):  # a test that has no database
            connection = importlib.import_module("django.db").connection
            self._altered = django_tables(importlib.import_module("django.apps").apps.get_models(), self._names)
            with connection.cursor() as cursor:
                if read_tables(cursor, self._altered, connection.vendor):
                    names = set(connection.introspection.table_names(cursor)) - {"django_migrations"}
                    self._keep(read_tables(cursor, sorted(names), connection.vendor))

    def _keep(self, tables: Tables) -> None:
        self._now = max(self._now, tables, key=self._worth)

    def _worth(self, tables: Tables) -> tuple[int, int, int]:
        rows = [rows for name, rows in tables.items() if name.lower() in self._altered]
        empty = {column for some in rows for row in some for column, value in row.items() if value == "NULL"}
        return len(rows), len(empty), sum(map(len, rows))

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """The files that speak most of those tables come first."""
        texts = {path: path.read_text(errors="replace").lower() for path in {item.path for item in items}}
        items.sort(key=lambda item: -sum(name.rstrip("s") in texts[item.path] for name in self._names))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, None, None]:
        is_unittest = hasattr(getattr(item, "instance", None), "addCleanup")
        if self._is_django and is_unittest:
            item.instance.addCleanup(self._read_django)
        yield
        if self._is_django and not is_unittest:
            self._read_django()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        self._states += [self._now] * any(self._worth(self._now))
        self._now = {}
        counts = (sum(name in map(str.lower, each) for each in self._states) for name in self._altered)
        if self._clock() > self._deadline or min(counts, default=0) >= _ENOUGH:
            item.session.shouldstop = True

    def best(self) -> list[Tables]:
        """The fullest first, and one for each table that those lack."""
        states = sorted(self._states, key=self._worth, reverse=True)
        rare = (next((each for each in states if name in map(str.lower, each)), None) for name in self._altered)
        return [*states[:_MOST_KEPT], *(each for each in rare if each and each not in states[:_MOST_KEPT])]


def main() -> None:
    connection = Connection()
    plan = connection.receive()
    with interrupted_after(plan["most_seconds"]):
        run_pytest(plan["pytest_args"], rows := WrittenRows(plan))
    connection.send(states=rows.best(), settings=os.environ.get("DJANGO_SETTINGS_MODULE"))
    os._exit(0)
