"""One run of the project's own pytest: to record the suite's calls, or to try grown tests."""

import contextlib
import importlib.util
import os
import sys
import time
from collections.abc import Generator
from typing import Any

import pytest

from ..hidden.start import Connection
from ..mutation.plugin import Plugin, override_options
from .naming import Code
from .recorder import CallRecorder


class _Serial:
    """A plugin that keeps the run in one process, in the order of collection, with no other tracer."""

    pytest_load_initial_conftests = Plugin.pytest_load_initial_conftests

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        override_options(config.option)
        config.option.continue_on_collection_errors = True
        yield


class _Recording(_Serial):
    def __init__(self, plan: dict[str, Any]) -> None:
        self._recorder = CallRecorder(Code(os.getcwd(), plan["sources"]), plan["wanted"])
        self._deadline = time.monotonic() + plan["seconds"]
        self._whole = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        self._recorder.next_test()
        sys.settrace(self._recorder.trace)
        yield
        sys.settrace(None)
        if time.monotonic() > self._deadline:
            self._whole, item.session.shouldstop = False, "heldout has recorded enough"

    def answer(self) -> dict[str, Any]:
        hypothesis = importlib.util.find_spec("hypothesis") is not None
        return {"subjects": self._recorder.findings(), "whole": self._whole, "hypothesis": hypothesis}


class _Trying(_Serial):
    """Runs the grown tests. Their outcomes come from pytest's reports, never from its exit code."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan, self._file = plan, os.path.abspath(plan["file"])
        self._names: dict[str, str] = {}
        self._passed: dict[str, bool] = {}
        self._failed: set[str] = set()

    def pytest_configure(self, config: pytest.Config) -> None:
        if self._plan["after_suite"]:
            # Named beside its own folder, the file would be collected alone or twice, by the version of pytest.
            inside = any(self._file.startswith(os.path.join(os.path.abspath(path), "")) for path in config.args)
            config.args = [*config.args, *([] if inside else [self._file])]
        else:
            config.args = [self._file]
            config.option.keyword = config.option.markexpr = ""

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        ours = [item for item in items if str(item.path) == self._file and _name(item) in self._plan["tests"]]
        others = [item for item in items if str(item.path) != self._file] if self._plan["after_suite"] else []
        items[:] = [*others, *ours]
        self._names = {item.nodeid: _name(item) for item in ours}
        for item in ours:
            test = getattr(item, "obj", None)
            if self._plan["seed"] is not None and getattr(test, "is_hypothesis_test", False):
                sys.modules["hypothesis"].seed(self._plan["seed"])(test)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if name := self._names.get(report.nodeid):
            self._passed[name] = self._passed.get(name, True) and report.passed
            if report.when == "call" and report.failed:
                self._failed.add(name)

    def answer(self) -> dict[str, Any]:
        return {"passed": [name for name, passed in self._passed.items() if passed], "failed": sorted(self._failed)}


def _name(item: pytest.Item) -> str:
    return item.name.partition("[")[0]


def main() -> None:
    connection = Connection()
    plan = connection.receive()
    plugin = _Recording(plan) if plan["do"] == "record" else _Trying(plan)
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    with contextlib.suppress(SystemExit):
        pytest.main([*plan["pytest_args"], "--tb=no"], plugins=[plugin])
    connection.send(**plugin.answer())
    os._exit(0)
