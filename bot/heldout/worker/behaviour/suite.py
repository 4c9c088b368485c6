"""One run of the project's own pytest: to record its calls, judge a change's new tests, or try grown ones."""

import contextlib
import importlib.util
import os
import signal
import sys
import threading
import time
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from ..hidden.start import Connection
from ..mutation.plugin import Plugin, override_options
from .naming import Code
from .recorder import CallRecorder

_FRUITLESS_SHARES = (0.03, 0.2)


class _Serial:
    """A plugin that keeps the run in one process, in the order of collection, with no other tracer."""

    pytest_load_initial_conftests = Plugin.pytest_load_initial_conftests

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        override_options(config.option)
        config.option.continue_on_collection_errors = True
        yield


class _Judging(_Serial):
    """Runs the tests that a change adds or edits, and says how each function fared."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan, self._whole, self._tests = plan, True, 0
        self._deadline = time.monotonic() + plan["seconds"]
        self._names: dict[str, str] = {}
        self._outcomes: dict[str, set[str]] = {}
        self._broken: list[str] = []  # files
        # A test that runs on is interrupted as a user would, upon which pytest ends in good order.
        timer = threading.Timer(plan["most_seconds"], self._interrupt)
        timer.daemon = True
        timer.start()

    def _interrupt(self) -> None:
        self._whole = False
        os.kill(os.getpid(), signal.SIGINT)

    def _changed(self, item: pytest.Item) -> str | None:
        """The name by which a test is reported, if the change adds or edits it."""
        source = getattr(getattr(item, "function", None), "__code__", None)  # a subclass in any file may run it
        path = os.path.relpath(source.co_filename if source else item.path)
        name = _name(item).rpartition(".")[2]
        has_new_data = any(word in item.name.partition("[")[2] for word in self._plan["new_data"])
        return f"{path}::{name}" if name in self._plan["changed"].get(path, ()) or has_new_data else None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self._names = {item.nodeid: name for item in items if (name := self._changed(item))}
        items[:] = self._chosen(items)

    def _chosen(self, items: list[pytest.Item]) -> list[pytest.Item]:
        return [item for item in items if item.nodeid in self._names]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_other = collection_path.suffix == ".py" and os.path.relpath(collection_path) not in self._plan["changed"]
        return (is_other and self._plan["do"] == "judge" and not self._plan["new_data"]) or None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._broken.append(report.nodeid.partition("::")[0])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (name := self._names.get(report.nodeid)) and (report.when == "call" or not report.passed):
            self._outcomes.setdefault(name, set()).add(report.outcome)

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        self._tests += 1
        if time.monotonic() > self._deadline:
            self._whole, item.session.shouldstop = False, "heldout has run out of time"

    def answer(self) -> dict[str, Any]:
        worst = {name: min(outcomes) for name, outcomes in self._outcomes.items()}  # failed, passed, skipped
        return {"outcomes": worst, "broken": self._broken, "whole": self._whole, "tests": self._tests}


class _Recording(_Judging):
    """Records the calls of every test, the most promising first."""

    def __init__(self, plan: dict[str, Any]) -> None:
        super().__init__(plan)
        self._recorder = CallRecorder(Code(os.getcwd(), plan["sources"]), plan["wanted"], plan["most_alike"])
        self._reached: dict[str, set[tuple[str, int]]] = {}  # by changed test; the others are under ""
        self._aims = set(map(tuple, plan["aims"]))
        self._fruitless: dict[str, float] = {}  # seconds, by test function and by file

    @contextlib.contextmanager
    def _traced(self, test: str | None) -> Iterator[None]:
        threading.settrace(self._recorder.trace)
        sys.settrace(self._recorder.trace)
        yield
        sys.settrace(None)
        self._reached.setdefault(test or "", set()).update(self._recorder.reached)
        self._recorder.finish_test(test)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, None, None]:
        """Trace the import of each test file, where the objects among its parameters are made."""
        if not isinstance(collector, pytest.Module):
            yield
            return
        with self._traced(None):
            yield
            self._recorder.keep_objects()

    def _chosen(self, items: list[pytest.Item]) -> list[pytest.Item]:
        def promise(path: Path) -> float:
            text = path.read_text(errors="replace") if self._plan["words"] else ""
            return sum((word in text) + 3 * (word.lower() in path.stem) for word in self._plan["words"])

        def is_mine(item: pytest.Item) -> bool:
            in_half = self._plan["half"] in (None, zlib.crc32(_groups(item)[0].encode()) % 2)
            return in_half or item.nodeid in self._names or os.path.relpath(item.path) in self._plan["whole_files"]

        items = list(filter(is_mine, items))
        files = sorted(dict.fromkeys(item.path for item in items), key=promise, reverse=True)
        rank = {path: place for place, path in enumerate(files)}
        return sorted(items, key=lambda item: (item.nodeid not in self._names, rank[item.path]))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        start = time.monotonic()
        with self._traced(self._names.get(item.nodeid)):
            yield
            is_fruitful = not self._aims or not self._aims.isdisjoint(self._recorder.reached)
        for group in _groups(item):
            self._fruitless[group] = 0 if is_fruitful else self._fruitless.get(group, 0) + time.monotonic() - start

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Pass over the rest of a function or a file that has used its share of the time and reached no aim."""
        shares = zip(_groups(item), _FRUITLESS_SHARES, strict=True)
        is_spent = any(self._fruitless.get(group, 0) > share * self._plan["seconds"] for group, share in shares)
        if is_spent and item.nodeid not in self._names:
            self._whole = False
            pytest.skip()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self._recorder.keep_objects()

    def answer(self) -> dict[str, Any]:
        reached = {test: sorted(places) for test, places in self._reached.items()}
        found = {"reached": reached, "hypothesis": bool(importlib.util.find_spec("hypothesis"))}
        return super().answer() | found | self._recorder.findings()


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


def _groups(item: pytest.Item) -> tuple[str, str]:
    return item.nodeid.partition("[")[0], str(item.path)


def _name(item: pytest.Item) -> str:
    return item.name.partition("[")[0]


def main() -> None:
    connection = Connection()
    plan = connection.receive()
    plugins: dict[str, Any] = {"record": _Recording, "judge": _Judging, "try": _Trying}
    plugin = plugins[plan["do"]](plan)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    with contextlib.suppress(BaseException):  # such as a warning from a failed test that pytest raises at its end
        pytest.main([*plan["pytest_args"], "--tb=no"], plugins=[plugin])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.settrace(None)
    connection.send(**plugin.answer())
    os._exit(0)
