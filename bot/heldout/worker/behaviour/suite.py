"""One run of the project's own pytest: to record its calls, or to try grown tests."""

import contextlib
import importlib.util
import os
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ..hidden.start import Connection
from ..mutation.plugin import Plugin, override_options
from .naming import Code
from .recorder import CallRecorder


class Serial:
    """A plugin that keeps the run in one process, in the order of collection, with no other tracer."""

    pytest_load_initial_conftests = Plugin.pytest_load_initial_conftests

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        override_options(config.option)
        config.option.continue_on_collection_errors = True
        yield


@contextlib.contextmanager
def interrupted_after(seconds: float) -> Iterator[threading.Event]:
    """A test that runs on is interrupted as a user would do it. The event says whether that happened."""
    has_happened = threading.Event()

    def interrupt() -> None:
        has_happened.set()
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    timer.start()
    with contextlib.suppress(KeyboardInterrupt):
        try:
            yield has_happened
        finally:
            timer.cancel()


class _Recording(Serial):
    """Records the calls of every test."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._deadline, self._tests = time.monotonic() + plan["seconds"], 0
        self._recorder = CallRecorder(Code(os.getcwd(), plan["sources"]), plan["wanted"], plan["most_alike"])
        self.is_whole = True

    @contextlib.contextmanager
    def _traced(self) -> Iterator[None]:
        threading.settrace(self._recorder.trace)
        sys.settrace(self._recorder.trace)
        yield
        sys.settrace(None)
        self._recorder.finish_test(None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, None, None]:
        """Trace the import of each test file, where the objects among its parameters are made."""
        if not isinstance(collector, pytest.Module):
            yield
            return
        with self._traced():
            yield
            self._recorder.keep_objects()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, None, None]:
        with self._traced():
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self._recorder.keep_objects()

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        self._tests += 1
        if time.monotonic() > self._deadline:
            self.is_whole, item.session.shouldstop = False, "heldout has run out of time"

    def answer(self) -> dict[str, Any]:
        has_hypothesis = bool(importlib.util.find_spec("hypothesis"))
        ran = {"outcomes": {}, "broken": [], "whole": self.is_whole, "tests": self._tests}
        return ran | {"hypothesis": has_hypothesis} | self._recorder.findings()


class _Trying(Serial):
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
        ours = [item for item in items if str(item.path) == self._file and name_of(item) in self._plan["tests"]]
        others = [item for item in items if str(item.path) != self._file] if self._plan["after_suite"] else []
        items[:] = [*others, *ours]
        self._names = {item.nodeid: name_of(item) for item in ours}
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


def name_of(item: pytest.Item) -> str:
    return item.name.partition("[")[0]


def run_pytest(arguments: list[str], plugin: Serial) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    with contextlib.suppress(BaseException):  # such as a warning from a failed test that pytest raises at its end
        pytest.main([*arguments, "--tb=no"], plugins=[plugin])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.settrace(None)


def main() -> None:
    connection = Connection()
    plan = connection.receive()
    if plan["do"] == "try":
        run_pytest(plan["pytest_args"], trying := _Trying(plan))
        connection.send(**trying.answer())
    else:
        with interrupted_after(plan["most_seconds"]) as interruption:
            run_pytest(plan["pytest_args"], recording := _Recording(plan))
        recording.is_whole &= not interruption.is_set()
        connection.send(**recording.answer())
    os._exit(0)
