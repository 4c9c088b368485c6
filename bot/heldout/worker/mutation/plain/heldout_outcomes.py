"""The one plugin in a run of the project's own pytest. It changes no option, and notes how the tests end.

pytest loads it by name, so it imports nothing of the worker's but two files, by their paths.
"""

import json
import os
import runpy
from typing import Any

import pytest

_FOLDER = os.path.dirname(os.path.dirname(__file__))
_SHARED = runpy.run_path(f"{_FOLDER}/setting.py")


class Outcomes:
    def __init__(self, values: dict[str, Any]) -> None:
        self._setting = _SHARED["Setting"](values)
        self._trial, self._plan = self._setting.read("trial"), self._setting.read("plan")
        self._board = _SHARED["Board"](self._setting)
        self._numbers = {nodeid: number for number, nodeid in enumerate(self._plan["nodeids"])}
        self._passed: set[int] = set()
        self._failed: set[int] = set()

    def _number(self, nodeid: str) -> int:
        number: int = self._numbers.get(nodeid, _SHARED["COLLECTING"])
        return number

    def _fail(self, number: int) -> None:
        self._failed.add(number)
        if not self._trial["record"] and number not in self._trial["tolerated"]:
            self._board.start(number)
            self._setting.finish("failed")

    def keeps(self, item: pytest.Item) -> bool:
        number, wanted = self._number(item.nodeid), self._trial["only"]
        return number not in self._plan["fatal"] and (wanted is None or number in wanted)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and report.nodeid not in self._plan["collect_errors"]:
            self._fail(_SHARED["COLLECTING"])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._board.start(self._number(nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._fail(self._number(report.nodeid))
        elif report.passed and report.when == "call":
            self._passed.add(self._number(report.nodeid))

    def pytest_sessionfinish(self) -> None:
        self._board.start(_SHARED["FINISHING"])
        self._setting.note({"failed": sorted(self._failed), "passed": sorted(self._passed - self._failed)})
        fails_anyway = self._failed or self._plan["collect_errors"] or not self._plan["judged_whole"]
        if fails_anyway:  # so its exit status says nothing
            self._setting.note({"end": "passed"})


with open(os.environ["HELDOUT_SETTING"]) as _file:
    _values = json.load(_file)
_outcomes = Outcomes(_values)
_watchers = runpy.run_path(f"{_FOLDER}/blocked_writes.py")["watch_writes"](_values["blocked_writes"])


def pytest_configure(config: pytest.Config) -> None:
    for watcher in _watchers:
        config.pluginmanager.register(watcher)
    if not hasattr(config, "workerinput"):  # pytest-xdist's workers report to the first process
        config.pluginmanager.register(_outcomes)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = filter(_outcomes.keeps, items)
