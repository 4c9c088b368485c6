"""The pytest plugin through which the worker collects tests and runs them. Outcomes come from pytest's reports."""

import importlib
import inspect
import os
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import pytest

from .setting import Setting

# Options of other plugins that would spread, shuffle or trace the run, and the values that switch them off.
_OVERRIDES: dict[str, Any] = {
    "numprocesses": 0, "dist": "no", "tx": [], "distload": False, "looponfail": False,  # pytest-xdist
    "cov_source": [],  # pytest-cov, whose own --no-cov fails a test that is marked `no_cover`
    "randomly_reorganize": False,  # pytest-randomly
    "random_order_enabled": False, "random_order_bucket": "none",  # pytest-random-order
    "testmon": False, "usepdb": False, "trace": False, "collectonly": False, "maxfail": 0,
}  # fmt: skip
_LONGEST_ERROR = 500


class Plugin:
    session: pytest.Session

    def __init__(
        self, setting: Setting, run_tests: Callable[[], None], on_collect_error: Callable[[str], None]
    ) -> None:
        self._setting, self._run_tests, self._on_collect_error = setting, run_tests, on_collect_error
        self.on_shared_fixture: Callable[[str], None] = lambda name: None  # once it is set up
        self.stays_set_up_after_failure = False  # so that running the test again pays for no shared fixture
        self.was_told_to_pass = False  # by `pytest.exit(returncode=0)`, which ends a plain run with success
        self.collect_errors: dict[str, str] = {}
        self.skipped_files: dict[str, str] = {}  # with the reason
        self.errors: list[str] | None = None  # why tests failed or were skipped; None: nobody will read them
        self.keys: dict[pytest.Item, str] = {}
        self._counts: Counter[str] = Counter()
        self._outcomes: set[str] = set()
        self._measures_coverage = False
        self._root = os.path.join(os.getcwd(), "")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, None, None]:
        override_options(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        self._measures_coverage = bool(getattr(config.option, "cov_source", None))
        override_options(config.option)
        config.option.basetemp = self._setting.basetemp
        if getattr(config.option, "randomly_seed", None) == "default":
            config.option.randomly_seed = 0
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        # Before pytest 8 a package is a file too.
        is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
        wanted = self._setting.test_files
        if is_file and wanted is not None and str(collector.path) not in wanted:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self.skipped_files[report.nodeid] = _skip_reason(report)
        if report.failed:
            self.collect_errors[report.nodeid] = report.longreprtext.replace(self._root, "")
            self._on_collect_error(report.nodeid)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Give a test a key from its function and its place, since a parameter's id can differ from run to run."""
        parent = item.parent.nodeid if item.parent else ""
        function = f"{parent}::{item.name.partition('[')[0]}"
        self.keys[item] = f"{function}#{self._counts[function]}"
        self._counts[function] += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.session = session
        for item in session.items:
            if item not in self.keys:  # added by a plugin after collection
                self.pytest_itemcollected(item)
        self._tear_down = session._setupstate.teardown_exact
        session._setupstate.teardown_exact = self._end_test  # type: ignore[method-assign,assignment]
        self._run_tests()
        session.testsfailed = 0  # those were known to fail, so whatever fails the run from here on is new
        return True

    def _end_test(self, following: pytest.Item | None) -> None:
        stays = self.stays_set_up_after_failure and "failed" in self._outcomes
        self._tear_down(self._item.parent if stays else following)  # type: ignore[arg-type]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:
        yield
        if fixturedef.scope != "function":
            self.on_shared_fixture(fixturedef.argname)

    def pytest_exception_interact(self, call: "pytest.CallInfo[Any]") -> None:
        if self.errors is not None and call.excinfo:
            self.errors.append(_failure(call.excinfo).replace(self._root, "")[:_LONGEST_ERROR])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A skipped subtest leaves the test around it passed.
        if not (report.skipped and hasattr(report, "context")):
            self._outcomes.add(report.outcome)
            if report.skipped and self.errors is not None and not hasattr(report, "wasxfail"):
                self.errors.append(_skip_reason(report))

    def run(self, item: pytest.Item, following: Any) -> str:
        """Run a test, and give `passed`, `failed` or `skipped`. Fixtures that `following` shares stay set up."""
        self._item, self._inputs, self.was_told_to_pass = item, Inputs(item), False
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except BaseException as error:  # pytest.exit, KeyboardInterrupt, or a crash in a plugin
            self.was_told_to_pass = isinstance(error, pytest.exit.Exception) and error.returncode == 0
            self._outcomes.add("failed")
        outcomes, self._outcomes = self._outcomes, set()
        return next((outcome for outcome in ("failed", "skipped", "passed") if outcome in outcomes), "skipped")

    def run_again(self, item: pytest.Item) -> str:
        """Run the last test again, with its inputs as they were and on a new instance of its class."""
        self._inputs.put_back()
        return self.run(item, item.parent)

    def leave_scopes(self, following: pytest.Item | None) -> None:
        """Tear down what `following` does not share, after a test that has failed anyway or is left out."""
        with suppress(BaseException):
            self._tear_down(following)

    def needs_coverage(self) -> bool:
        """Whether the project's own pytest fails a run that covers too little, which no trial measures."""
        if not self._measures_coverage:
            return False
        option = self.session.config.option
        settings = importlib.import_module("coverage").Coverage(config_file=option.cov_config).config
        return bool(settings.fail_under if option.cov_fail_under is None else option.cov_fail_under)

    def silence(self) -> None:
        """Switch reporting off. Nobody reads a trial's output, and formatting a failure costs more than a test."""
        for kind in {base for item in self.session.items for base in type(item).__mro__}:
            for name in ("repr_failure", "_repr_failure_py"):
                if name in vars(kind):
                    setattr(kind, name, lambda *arguments, **options: "failed")
        for item in self.session.items:
            vars(item).setdefault("location", (item.nodeid.partition("::")[0], 0, item.name))
        manager = self.session.config.pluginmanager
        for name in ("terminalreporter", "lfplugin", "nfplugin"):
            plugin = manager.get_plugin(name)
            for hook in ("runtest_logstart", "runtest_logreport", "runtest_logfinish", "sessionfinish"):
                caller = getattr(manager.hook, f"pytest_{hook}")
                if any(implementation.plugin is plugin for implementation in caller.get_hookimpls()):
                    caller._remove_plugin(plugin)


def _failure(caught: "pytest.ExceptionInfo[BaseException]") -> str:
    """A doctest's exception names only its docstring."""
    first = getattr(caught.value, "failures", [caught.value])[0] if "Doctest" in caught.typename else caught.value
    if type(first).__name__ == "DocTestFailure":
        source, want, got = (text.strip() for text in (first.example.source, first.example.want, first.got))  # type: ignore[union-attr]
        return f"DocTestFailure: {source} gives {got or 'nothing'}, not {want or 'nothing'}"
    return caught.exconly(tryshort=True)


def _skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    said = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
    return f"Skipped: {said.removeprefix('Skipped').removeprefix(': ') or 'no reason is given'}"[:_LONGEST_ERROR]


def file_of(item: pytest.Item) -> str:
    """Where a test is written, which for one that a class inherits is not where it was collected."""
    with suppress(Exception):
        return str(inspect.unwrap(item.function).__code__.co_filename)  # type: ignore[attr-defined]
    return str(item.path)


class Inputs:
    """A test's parameters, or a doctest's globals, which a run may use up."""

    def __init__(self, item: pytest.Item) -> None:
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        values: list[Any] = [*parameters.values(), getattr(getattr(item, "dtest", None), "globs", None)]
        self._item, self._copies = item, [(value, value.copy()) for value in values if type(value) in (list, dict)]

    def put_back(self) -> None:
        """Make the test ready to run again, on a new instance of its class."""
        if getattr(self._item, "cls", None) and vars(self._item).pop("_instance", None) is not None:
            self._item._obj = None  # type: ignore[attr-defined]
        self._item._report_sections.clear()
        for value, content in self._copies:
            value.clear()
            (value.extend if type(value) is list else value.update)(content)


def override_options(options: Any) -> None:
    for name, value in _OVERRIDES.items():
        if hasattr(options, name):
            setattr(options, name, value)
