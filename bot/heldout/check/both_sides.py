"""Running one catalog of hidden cases on the merge and on the base, as the base and as the change set them up."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from heldout.check.versions import Versions
from heldout.hidden.results import CannotStart, CaseResult, Repeat
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.pool import thread_count
from heldout.hidden.run.prepared import PreparedCases
from heldout.hidden.sides import by_case
from heldout.project.copy import reusing_servers
from heldout.project.layout import is_test_code, is_test_file
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation

_RunCases = Callable[[PreparedCases, Collection[str] | None], Sequence[CaseResult]]  # is given the files; None: all


@dataclass(repr=False)
class BothSides:
    """The two runs that grading asks for."""

    versions: Versions
    suite: PreparedCases
    changed: Collection[str]  # paths from the project's root
    stack: ExitStack  # ends their servers
    _failed: set[str] = field(default_factory=set)  # in the merge's first run
    _ahead: defaultdict[Repeat | None, list[Future[Sequence[CaseResult]]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    _retried: set[str] = field(default_factory=set)  # the cases that got the change's own fixtures on the merge

    def on_head(self, repeat: Repeat | None) -> Sequence[CaseResult]:
        """A case has to pass as the base sets it up, and as it will be set up once the change is merged."""
        run = partial(self._run, repeat, False)
        first = self._first(run)
        wanted = [result for result in first if not result.own_fixtures and self._needs_own_set_up(result)]
        if wanted and self._own:
            first = _replaced(first, wanted, self._second(run, wanted), self._chosen)
        self._retried |= {result.case for result in first if result.own_fixtures}
        return first

    def on_base(self, repeat: Repeat | None) -> Sequence[CaseResult]:
        """A case that the base's fixtures set up on neither side is compared under the change's own on both."""
        run = partial(self._run, repeat, True)
        first = self._first(run) if repeat else self._base_as_it_is
        wanted = [each for each in first if not (each.reached or each.own_fixtures) and each.case in self._retried]
        if wanted:
            with suppress(CannotStart):
                return _replaced(first, wanted, self._run_own(run, wanted), lambda earlier, own: own)
        return first

    @cached_property
    def _base_as_it_is(self) -> Sequence[CaseResult]:
        return self._first(partial(self._run, None, True))

    @cached_property
    def _passing_on_base(self) -> frozenset[str] | None:
        with suppress(CannotStart):
            return frozenset(result.id for result in self._base_as_it_is if result.passed)
        return None

    def _first(self, run: _RunCases) -> Sequence[CaseResult]:
        try:
            return run(self.suite, None)
        except CannotStart:
            if self._own is None or self._own.environment == self.suite.environment:
                raise
            return self._run_own(run, None)

    def _second(self, run: _RunCases, wanted: list[CaseResult]) -> list[CaseResult]:
        try:
            return self._run_own(run, wanted)
        except CannotStart:
            breaks_a_case = any(not each.passed and each.id in (self._passing_on_base or ()) for each in wanted)
            if self._alters_environment and not breaks_a_case:  # it would start for no later change either
                raise
            return []

    def _run_own(self, run: _RunCases, wanted: list[CaseResult] | None) -> list[CaseResult]:
        assert self._own
        files = None if wanted is None else {result.file for result in wanted}
        return [replace(result, own_fixtures=True) for result in run(self._own, files)]

    def _needs_own_set_up(self, result: CaseResult) -> bool:
        if self._alters_environment or (self._alters_fixtures and result.file in self.suite.catalog.visible):
            return True
        return not result.passed and _may_lack_a_fixture(result)

    def _chosen(self, usual: CaseResult, own: CaseResult) -> CaseResult:
        """The result that counts, of the one with the base's set-up and the one with the change's."""
        if usual.passed:
            # Other fixtures matter where they would silence a case. If they break it, later checks say so themselves.
            is_disarmed = not own.passed and (self._alters_environment or own.failure_kind.reached_the_code)
            return replace(own, own_fixtures=False, disarmed=True) if is_disarmed else usual
        if _may_lack_a_fixture(usual) or (self._alters_environment and usual.raised):
            return own
        # The code's own answer is final, unless the case is one that waits for the new set-up.
        is_awaited = own.passed and self._passing_on_base is not None and usual.id not in self._passing_on_base
        return own if is_awaited else usual

    @cached_property
    def _own(self) -> PreparedCases | None:
        """The suite with the merge's fixtures, `pythonpath` and `environment`, if the change touches any."""
        suite, own = self.suite, self.suite.with_fixtures_of(self.versions.pair().merged)
        edits_tests = any(map(is_test_code, self.changed))
        return own if (edits_tests and suite.catalog.visible) or not own.is_set_up_like(suite) else None

    @cached_property
    def _alters_environment(self) -> bool:
        return self._own is not None and not self._own.is_set_up_like(self.suite)

    @cached_property
    def _alters_fixtures(self) -> bool:
        held = (path for path in self.changed if self._own and self._own.fixtures.holds(path))
        return not all(map(is_test_file, held))

    def _run(
        self, repeat: Repeat | None, on_base: bool, suite: PreparedCases, only: Collection[str] | None
    ) -> Sequence[CaseResult]:
        if on_base and self.versions.pair().base_failure:
            raise CannotStart("The base could not be installed.")
        is_usual = suite is self.suite and only is None
        title = "Repeating hidden cases" if repeat else "Hidden cases on the base" if on_base else "Hidden cases"
        if is_usual and on_base and self._ahead[repeat]:
            return self._ahead[repeat].pop(0).result()
        if is_usual and not on_base:
            self._begin_on_base(repeat)
        results = self._runner(on_base, suite)(
            only=only, repeat=repeat, progress=partial(self.versions.progress, title)
        )
        if is_usual and not (on_base or repeat):
            self._failed = {result.id for result in results if not result.passed}
        return results

    def _begin_on_base(self, on_head: Repeat | None) -> None:
        """Beside a run of the merge, start the one that grading is likely to ask of the base, if a core is free."""
        repeat = on_head and Repeat(on_head.ids, on_base=True)
        is_due = repeat.ids <= self._failed & (self._passing_on_base or set()) if repeat else self._has_own_servers
        if is_due and self._threads > 1 and not self.versions.pair().base_failure:
            self._ahead[repeat].append(self._beside.submit(self._runner(True, self.suite), repeat=repeat))

    def _runner(self, on_base: bool, suite: PreparedCases) -> Callable[..., Sequence[CaseResult]]:
        project, other = reversed(self._projects) if on_base else self._projects
        jobs = max(1, self._threads // 2) if self._has_own_servers else self.versions.request.options.jobs
        return partial(run_cases, project, suite, other=other, jobs=jobs)

    @cached_property
    def _projects(self) -> list[Project]:
        """The merge and the base. Each keeps its servers, unless they would have to share the machine's ports."""
        pair = self.versions.pair()
        if not self._has_own_servers:
            return [pair.merged, pair.base]
        return [self.stack.enter_context(reusing_servers(each, is_tidy=True)) for each in (pair.merged, pair.base)]

    @cached_property
    def _beside(self) -> ThreadPoolExecutor:
        assert self._projects  # whose servers must outlast the thread
        thread = ThreadPoolExecutor(1)
        self.stack.callback(thread.shutdown, cancel_futures=True)
        return thread

    @property
    def _has_own_servers(self) -> bool:
        return bool(self.suite.environment.config.setup) and self.versions.pair().merged.isolation is Isolation.SANDBOX

    @cached_property
    def _threads(self) -> int:
        project = replace(self.versions.pair().merged, environment=self.suite.environment)
        return thread_count(project, self.versions.request.options.jobs)


def _may_lack_a_fixture(result: CaseResult) -> bool:
    if result.in_fixture:
        return True
    return not result.failure_kind.reached_the_code and not result.unwritten


def _replaced(
    first: Sequence[CaseResult],
    wanted: list[CaseResult],
    second: list[CaseResult],
    choose: Callable[[CaseResult, CaseResult], CaseResult],
) -> list[CaseResult]:
    """Choose between each `wanted` result and that of the second run, where it has one."""
    ids, again = {result.id for result in wanted}, by_case(second)
    results = []
    for case, given in by_case(first).items():
        is_short = all(result.id in ids and not result.passed and _may_lack_a_fixture(result) for result in given)
        if again[case] and is_short:  # a fixture may be what supplies its parameters
            results += again[case]
        else:
            retried = {result.id: result for result in again[case] if result.id in ids}
            results += [choose(result, retried[result.id]) if result.id in retried else result for result in given]
    return results
