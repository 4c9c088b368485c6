"""The pytest plugin that reports hidden cases, one at a time."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Generator
from types import ModuleType
from typing import Any
from unittest import SkipTest

import pytest

from .obstacles import Cause
from .start import MAX_DETAIL, Start, describe

# What fixtures may depend on. Any other hook, once merged, could decide the result of every later run.
_HOOKS_FOR_FIXTURES = ("pytest_addoption", "pytest_configure", "pytest_generate_tests", "pytest_sessionstart")


class HiddenCases:
    def __init__(self, start: Start, own_plugins: list[str]) -> None:
        self._start, self._own_plugins = start, own_plugins
        self._reports: list[pytest.TestReport] = []
        self._uncollected: dict[str, Any] | None = None
        self._cause: Cause | None = None  # of the first thing that went wrong in the present case
        self._notes: list[str] = []
        self._broke_on_import = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        self._start.enter_project()
        self._start.watch.begin()
        for module in self._own_plugins:
            early_config.pluginmanager.import_plugin(module)
        for index, path in enumerate(self._start.plan["conftests"]):
            try:
                # Under a conftest's own name, its fixtures would reach only the tests beside it.
                early_config.pluginmanager.register(
                    _without_hooks(_import_conftest(path, self._start)), f"base-fixtures-{index}"
                )
            except BaseException as error:
                # A change may rename what the base's conftest imports. Only the cases that need it should fail.
                self._notes.append(f"The base's conftest.py could not be loaded:\n{describe(error)}")

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line(
            "markers", "heldout(category, hint, issue, regression): what may be said of a hidden case"
        )

    def pytest_exception_interact(self, node: object, call: "pytest.CallInfo[Any]") -> None:
        if call.excinfo and self._start.failed_on_import(call.excinfo.value):
            self._broke_on_import = True
        if call.excinfo and call.when == "collect":
            error = call.excinfo.value
            # pytest wraps an ImportError, to word it its own way.
            wrapped = error.__cause__ if isinstance(error, pytest.Collector.CollectError) else None
            self._cause = self._start.watch.cause(wrapped or error, in_body=False)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        self._start.connection.send(set_up=True)
        with self._start.watch.in_body():
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: "pytest.CallInfo[Any]") -> None:
        # unittest's failures reach pytest on the item.
        raised = call.excinfo or next(iter(getattr(item, "_excinfo", None) or ()), None)
        if raised and self._cause is None:
            self._cause = self._cause_of(item, raised.value, call.when)

    def _cause_of(self, item: pytest.Item, error: BaseException, when: str) -> Cause:
        if isinstance(error, pytest.skip.Exception) and str(error).startswith("got empty parameter set"):
            return {"cause": "skip", "no_parameters": True}  # pytest's own mark
        if isinstance(error, pytest.xfail.Exception) or item.get_closest_marker("skip"):
            return {"own": True}  # the maintainers' word
        if isinstance(error, (pytest.skip.Exception, SkipTest)):
            return self._cause_of_skip(str(error))
        if when == "call" and isinstance(error, pytest.fail.Exception):
            if "async def functions are not natively supported" in str(error):
                return {"cause": "fixture"}
            return self._start.watch.cause(error, in_body=True, called=True)
        checks_afterwards = when == "teardown" and isinstance(error, AssertionError)
        in_body = checks_afterwards or (when == "call" and not _in_unittest_set_up(error))
        cause = self._start.watch.cause(error, in_body=in_body)
        if in_body and isinstance(error, AssertionError):
            return cause
        return {**cause, "raised": in_body, "in_fixture": not in_body or self._came_through_a_fixture(error)}

    def _came_through_a_fixture(self, error: BaseException) -> bool:
        """Whether something of the project's own tests, such as a factory, raised it or passed it on."""
        files = (os.path.abspath(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__))
        return any(file.startswith(tuple(self._start.plan["fixtures"])) for file in files)

    def _cause_of_skip(self, reason: str) -> Cause:
        wanted = re.search(r"could not import .*No module named '([\w.]+)'", reason)  # `importorskip`
        if wanted:
            return self._start.watch.missing_module(wanted[1])
        return {"cause": "skip", "name": reason.removeprefix("Skipped: ")}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            detail = self._detail(report)
            if report.skipped:
                outcome, cause = "skipped", self._cause_of_skip(detail.partition("\n")[0])
            else:
                outcome, cause = "not_started" if self._broke_on_import else "missing", self._cause or {}
            self._uncollected = {"outcome": outcome, "detail": detail, **cause}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        connection, items = self._start.connection, {self._name(item): item for item in session.items}
        collected = [[name, _label(item)] for name, item in items.items()]
        connection.send(collected=collected, error=self._uncollected, **self._news())
        chosen = connection.receive()["run"]
        for name, following in zip(chosen, [*chosen[1:], ""], strict=False):
            self._reports, self._broke_on_import, self._cause = [], False, None
            self._start.watch.begin()
            try:
                session.config.hook.pytest_runtest_protocol(item=items[name], nextitem=items.get(following))
            except BaseException as error:  # pytest.exit(), say: a new process takes the remaining cases
                os.write(2, describe(error).encode(errors="replace"))
                os._exit(1)
            connection.send(case=name, **self._news(), **self._result(), **(self._cause or {}))
        return True

    def _news(self) -> dict[str, Any]:
        observer = sys.modules.get(f"{__package__}.observer")  # which only the probes of a draft import
        return {"modules": self._start.loaded.news(), **self._start.recorded(), **(observer.take() if observer else {})}

    def _name(self, item: pytest.Item) -> str:
        """A case's name, without the paths of this run, which a parameter may hold."""
        name = item.nodeid.partition("::")[2]
        return name.replace(self._start.plan["scratch"], "").replace(self._start.plan["top"], "")

    def _result(self) -> dict[str, str]:
        for report in self._reports:
            if report.failed:
                return {"outcome": "not_started" if self._broke_on_import else "failed", "detail": self._detail(report)}
        for report in self._reports:
            if hasattr(report, "wasxfail"):
                return {"outcome": "skipped", "detail": "It is expected to fail."}
            if not report.passed:
                return {"outcome": "skipped", "detail": self._detail(report)}
        return {"outcome": "passed" if any(report.when == "call" for report in self._reports) else "missing"}

    def _detail(self, report: pytest.TestReport | pytest.CollectReport) -> str:
        text = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        cases = self._start.plan["first"][0]
        text = text.replace(f"{os.path.relpath(cases)}/", "").replace(f"{cases}/", "")
        return "\n".join([text, *self._notes])[-MAX_DETAIL:]


class UnloadedConftest:
    """Reports a hidden conftest.py that cannot be imported. pytest ends on that, before it collects anything."""

    def __init__(self, start: Start) -> None:
        self._start = start

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        raised = (yield).excinfo
        if raised and raised[0].__name__ == "ConftestImportFailure":
            start, error = self._start, raised[1].__cause__ or raised[1]
            outcome = "not_started" if start.failed_on_import(error) else "missing"
            said = {"outcome": outcome, "detail": describe(error), **start.watch.cause(error, in_body=False)}
            start.connection.send(collected=[], error=said, modules=start.loaded.news(), **start.recorded())


def _label(item: pytest.Item) -> dict[str, Any]:
    farthest_first = reversed(list(item.iter_markers("heldout")))
    return {
        key: value for mark in farthest_first for key, value in mark.kwargs.items() if type(value) in (str, int, bool)
    }


def _in_unittest_set_up(error: BaseException) -> bool:
    """Whether an error arose in `setUp`, which to pytest is a part of the test."""
    return any(frame.f_code.co_name in ("setUp", "asyncSetUp") for frame, _ in traceback.walk_tb(error.__traceback__))


def _without_hooks(conftest: ModuleType) -> ModuleType:
    for name, value in list(vars(conftest).items()):
        if name.startswith("pytest_") and inspect.isroutine(value) and name not in _HOOKS_FOR_FIXTURES:
            delattr(conftest, name)
    return conftest


def _import_conftest(path: str, start: Start) -> ModuleType:
    """Import a conftest.py by the name that pytest would give it, so that its relative imports work."""
    folder, parts = os.path.dirname(path), ["conftest"]
    while os.path.exists(os.path.join(folder, "__init__.py")) and os.path.basename(folder).isidentifier():
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    start.add_test_folder(folder)
    if len(parts) > 1:
        return importlib.import_module(".".join(parts))
    spec = importlib.util.spec_from_file_location("conftest", path)
    assert spec and spec.loader
    module = sys.modules["conftest"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
