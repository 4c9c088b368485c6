"""One pytest session that stays open, and runs whichever tests it is asked for with every tap on."""

import contextlib
import inspect
import itertools
import os
import sys
import threading
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from ..behaviour.loading import Loading
from ..behaviour.naming import Code
from ..behaviour.recorder import CallRecorder
from ..behaviour.suite import Serial, interrupted_after, name_of, run_pytest
from ..hidden.start import Connection
from ..mutation.plugin import Inputs
from .calls import Calls
from .choosing import Choice
from .inventory import Inventory
from .outside import Outside
from .taps import Taps
from .traces import Traces
from .watch import BoundaryWatch, Data

_MOST_ALIKE_SCENARIOS = 150
_TESTS_IN_A_TURN = 12
_SECONDS_FOR_AN_IMPORT = 4  # under the tracer, which would have one that parses much data use up all the time


class WatchedRun(Serial):
    def __init__(self, connection: Connection, plan: Data) -> None:
        self._connection, self._plan = connection, plan
        self._clock = time.monotonic  # held here, where a library that freezes time does not look
        self._asked_at = self._clock()
        code = Code(os.getcwd(), plan["sources"])
        self._watch = BoundaryWatch(code, Loading(code, plan["wanted"], {}), plan["lines"])
        self._taps, self._calls, self._traces = (
            Taps(self._watch),
            Calls(self._watch, plan["heirs"]),
            Traces(plan["is_blind"]),
        )
        self._recorder = CallRecorder(code, plan["wanted"], _MOST_ALIKE_SCENARIOS) if plan["records"] else None
        self._inputs: dict[pytest.Item, Inputs] = {}
        self._outcomes: dict[str, set[str]] = {}  # by "path::function"
        self._reports: set[str] = set()
        self._broken: list[str] = []  # files
        self._shared_seconds = 0.0  # spent on fixtures that outlast a test
        self._inventory: Inventory | None = None
        self._outside = None if plan["is_sandboxed"] else Outside(self._watch)
        self.has_answered = False

    def pytest_configure(self, config: pytest.Config) -> None:
        if self._plan["named"]:
            config.args, config.option.keyword = self._plan["named"], ""

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        only = self._plan["only"]
        return (only and collection_path.suffix == ".py" and os.path.relpath(collection_path) not in only) or None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._broken.append(report.nodeid.partition("::")[0])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, None, None]:
        """Trace the import of each test file, where the objects among its parameters are made."""
        if not (self._recorder and isinstance(collector, pytest.Module)):
            yield
            return
        record, until = self._recorder.trace, self._clock() + _SECONDS_FOR_AN_IMPORT

        def trace(*event: Any) -> Any:
            if self._clock() > until:
                sys.settrace(None)
            return record(*event)

        with _tracing(trace):
            yield
        self._recorder.keep_objects()
        self._recorder.finish_test(None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:
        """A plugin's fixture, such as one that migrates a database, is none of the tests' doing, and is not traced."""
        watch, began, tracer = self._watch, self._clock(), sys.gettrace()
        file = getattr(getattr(fixturedef.func, "__code__", None), "co_filename", "")
        item, is_foreign = watch.item, not watch.is_test_code(file)
        self._taps.install()
        if is_foreign:
            sys.settrace(None)
            watch.item = None
        yield
        watch.item = item
        if is_foreign:
            sys.settrace(tracer)
        self._shared_seconds += 0 if fixturedef.scope == "function" else self._clock() - began

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        self._taps.install()
        if self._calls.also and self._recorder:
            self._recorder.keep_objects()
        self._watch.may_stop = True
        yield
        self._watch.may_stop = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._reports.add(report.outcome)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._session, self._items = session, {item.nodeid: item for item in session.items}
        request = self._plan["request"]
        while request["do"] != "end":
            self._is_whole, self._tests = True, 0
            with interrupted_after(request["most_seconds"] - self._seconds_gone()) as interruption:
                getattr(self, f"_run_{request['do']}")(request)
            self._is_whole &= not interruption.is_set()
            self._answer(request)
            request = self._connection.receive()
            self._asked_at = self._clock()
        session._setupstate.teardown_exact(None)  # or what the fixtures put in a shared server would stay there
        return True

    def _answer(self, request: Data) -> None:
        worst = {
            name: min(outcomes) for name, outcomes in self._outcomes.items() if outcomes
        }  # failed, passed, skipped
        answer = {"outcomes": worst, "broken": self._broken, "whole": self._is_whole, "tests": self._tests}
        recorded = self._recorder.findings() if self._recorder and request["do"] != "cases" else {}
        self.has_answered = True
        self._connection.send(**answer, **recorded, **(self._inventory.message() if self._inventory else {}))
        self._connection.send(traces=self._traces.take())

    def _seconds_gone(self) -> float:
        return self._clock() - self._asked_at

    def _run_changed(self, request: Data) -> None:
        for item in self._items.values():
            path, _, name = _function_name(item).rpartition("::")
            has_new_data = any(word in item.name.partition("[")[2] for word in request["new_data"])
            if name in request["names"].get(path, ()) or has_new_data:
                if self._seconds_gone() > request["seconds"]:
                    self._is_whole = False
                    return
                self._run(item, is_wanted=True, is_recorded=True, is_changed=True)

    def _run_suite(self, request: Data) -> None:
        choice = Choice(list(self._items.values()), request, lambda: self._seconds_gone() - self._shared_seconds / 2)
        for item in choice:
            choice.note(item, *self._run(item, is_wanted=False, is_recorded=True))
        self._is_whole = choice.is_whole

    def _run_inventory(self, request: Data) -> None:
        """One part of the tests: some of each file before the rest of any, since time may be short."""
        self._inventory, self._watch.routes = Inventory(self._watch), {}
        files = [list(items) for _, items in itertools.groupby(self._items.values(), lambda item: item.path)]
        mine = files[request["part"] :: request["parts"]]
        for start in range(0, max(map(len, mine), default=0), _TESTS_IN_A_TURN):
            for item in (item for items in mine for item in items[start : start + _TESTS_IN_A_TURN]):
                if self._seconds_gone() > request["seconds"]:
                    self._is_whole = False
                    return
                self._run(item, is_wanted=False)

    def _run_cases(self, request: Data) -> None:
        """Each is a test, as it is or with variations. It runs again while some are left and it gets to them."""
        watch = self._watch
        for case in request["cases"]:
            watch.variations, waiting = case["variations"], -1
            while case["test"] in self._items and self._seconds_gone() < request["seconds"]:
                earlier, waiting = waiting, sum(map(len, (watch.variations or {}).values()))
                if waiting == earlier or (earlier > 0 and not waiting):
                    break
                self._run(self._items[case["test"]], is_wanted=True)
        watch.variations = None

    def _run(
        self, item: pytest.Item, *, is_wanted: bool, is_recorded: bool = False, is_changed: bool = False
    ) -> tuple[float, bool]:
        """Gives its own seconds, and whether it may depend on the change. What it shares with others stays set up."""
        watch, name, recorder = self._watch, _function_name(item), self._recorder if is_recorded else None
        with contextlib.suppress(Exception):
            self._session._setupstate.teardown_exact(item)
        if item in self._inputs:
            self._inputs[item].put_back()
        self._inputs.setdefault(item, Inputs(item))
        self._reports, self._calls.also = set(), recorder.trace if recorder else None
        began = self._clock() - self._shared_seconds
        watch.begin(item, _code_of(item))
        with _tracing(self._calls.trace):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        watch.end()
        self._calls.forget()
        self._tests += 1
        seconds = self._clock() - self._shared_seconds - began
        if watch.variations is None:
            self._outcomes.setdefault(name, set()).update(self._reports)
        if recorder:
            recorder.finish_test(name if is_changed or "failed" in self._reports else None)
        about = {"test": item.nodeid, "function": name, "seconds": seconds}
        about["may_be_connected"] = bool(self._outside and self._outside.may_be_connected)
        if self._inventory and self._reports == {"passed"}:
            self._inventory.add(item, about)
        may_be_fixed = "failed" in self._reports and bool(watch.reached)
        return seconds, self._traces.offer(watch, about, is_wanted=is_wanted or may_be_fixed)


@contextlib.contextmanager
def _tracing(tracer: Any) -> Iterator[None]:
    threading.settrace(tracer)
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(None)


def _code_of(item: pytest.Item) -> Any:
    return getattr(inspect.unwrap(getattr(item, "function", None) or print), "__code__", None)


def _function_name(item: pytest.Item) -> str:
    """By the file in which it is written, since a subclass in any file may run it."""
    code = _code_of(item)
    return f"{os.path.relpath(code.co_filename if code else item.path)}::{name_of(item).rpartition('.')[2]}"


def main() -> None:
    connection = Connection()
    plan = connection.receive()
    run = WatchedRun(connection, plan)
    run_pytest(plan["pytest_args"], run)
    connection.send()
    if not run.has_answered:
        connection.send()
    os._exit(0)
