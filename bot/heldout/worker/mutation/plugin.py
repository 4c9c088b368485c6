"""The pytest plugin through which the worker collects tests and runs them. Outcomes come from pytest's reports."""

import gc
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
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

    def __init__(self, setting: Setting, on_collected: Callable[["Plugin"], None]) -> None:
        self._setting, self._on_collected = setting, on_collected
        self.only_files: set[str] | None = None  # collect no other
        self.on_collect_error: Callable[[str], None] = lambda nodeid: None
        self.on_wide_fixture: Callable[[str, str], Generator[None, None, None]] | None = None
        self.collect_garbage = False  # before each teardown
        self.collect_errors: dict[str, str] = {}
        self.errors: list[str] | None = None  # of failing tests; None: nobody will read them
        self.keys: dict[pytest.Item, str] = {}
        self._counts: Counter[str] = Counter()
        self._wide_fixtures: dict[Any, None] = {}
        self._outcomes: set[str] = set()
        self._measures_coverage = False  # and so may have a least share to reach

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
        is_unwanted = self.only_files is not None and collector.nodeid not in self.only_files
        wanted = self._setting.test_files
        if is_file and (is_unwanted or (wanted is not None and str(collector.path) not in wanted)):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.collect_errors[report.nodeid] = report.longreprtext
            self.on_collect_error(report.nodeid)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Give a test a key from its function and its place, since a parameter's id can differ from run to run."""
        parent = item.parent.nodeid if item.parent else ""
        function = f"{parent}::{item.name.partition('[')[0]}"
        self.keys[item] = f"{function}#{self._counts[function]}"
        self._counts[function] += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self.session = session
        for item in session.items:
            if item not in self.keys:  # added by a plugin after collection
                self.pytest_itemcollected(item)
        self._on_collected(self)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, None, None]:
        if fixturedef.scope != "function":
            self._wide_fixtures[fixturedef] = None
            if self.on_wide_fixture:
                yield from self.on_wide_fixture(fixturedef.argname, request.node.nodeid)
                return
        yield

    def pytest_runtest_teardown(self) -> None:
        if self.collect_garbage:
            gc.collect()

    def pytest_exception_interact(self, call: "pytest.CallInfo[Any]") -> None:
        if self.errors is not None and call.excinfo:
            self.errors.append(call.excinfo.exconly(tryshort=True)[:_LONGEST_ERROR])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A skipped subtest leaves the test around it passed.
        if not (report.skipped and hasattr(report, "context")):
            self._outcomes.add(report.outcome)

    def wide_fixture_values(self) -> list[Any]:
        self._wide_fixtures = {fixture: None for fixture in self._wide_fixtures if fixture.cached_result}
        return [fixture.cached_result[0] for fixture in self._wide_fixtures if fixture.cached_result[0] is not None]

    def run(self, item: pytest.Item, following: pytest.Item | None) -> str:
        """Run a test, and give `passed`, `failed` or `skipped`. Fixtures that `following` shares stay set up."""
        self._outcomes.clear()
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except BaseException:  # pytest.exit, KeyboardInterrupt, or a crash in a plugin
            return "failed"
        return next((outcome for outcome in ("failed", "skipped", "passed") if outcome in self._outcomes), "skipped")

    def run_again(self, item: pytest.Item, following: Any = None) -> str:
        """Run a test that this process may have run before, on a new instance of its class."""
        if getattr(item, "cls", None) and vars(item).pop("_instance", None) is not None:
            item._obj = None  # type: ignore[attr-defined]
        item._report_sections.clear()
        with _parameters_kept(item):
            return self.run(item, following)

    def leave_scopes(self, following: pytest.Item | None) -> bool:
        """Tear down what `following` does not share. False if that fails."""
        try:
            self.session._setupstate.teardown_exact(following)
        except BaseException:
            return False
        return True

    def judges_whole_run(self) -> bool:
        """Whether the project or a plugin has a say at the end of a run, which no trial reaches."""
        hook = self.session.config.hook
        callers = (hook.pytest_sessionfinish, hook.pytest_runtestloop)
        modules = (each.function.__module__ for caller in callers for each in caller.get_hookimpls())
        others = any(not str(module).startswith(("_pytest.", __name__)) for module in modules)
        return others or self._measures_coverage

    def brief_errors(self) -> None:
        pytest.Collector.repr_failure = lambda *arguments, **options: "failed"  # type: ignore[method-assign]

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
            for hook in ("logstart", "logreport", "logfinish"):
                caller = getattr(manager.hook, f"pytest_runtest_{hook}")
                if any(implementation.plugin is plugin for implementation in caller.get_hookimpls()):
                    caller._remove_plugin(plugin)


@contextmanager
def _parameters_kept(item: pytest.Item) -> Iterator[None]:
    """Undo what a run does to a test's parameters, or a doctest's globals, after which it could not be repeated."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    values: list[Any] = [*parameters.values(), getattr(getattr(item, "dtest", None), "globs", None)]
    saved = [(value, value.copy()) for value in values if type(value) in (list, dict)]
    yield
    for value, content in saved:
        value.clear()
        (value.extend if type(value) is list else value.update)(content)


def override_options(options: Any) -> None:
    for name, value in _OVERRIDES.items():
        if hasattr(options, name):
            setattr(options, name, value)
