"""Running one catalog of hidden cases on the merge and on the base, and falling back on the change's own fixtures."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from heldout.check.versions import Versions
from heldout.hidden.grading import by_case
from heldout.hidden.results import CannotStart, CaseResult
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.patience import Repeat
from heldout.hidden.run.prepared import PreparedCases

_Only = Collection[str] | None  # the files or the ids to run; None: all
_Run = Callable[[PreparedCases, _Only], Sequence[CaseResult]]


@dataclass(repr=False)
class BothSides:
    """The two runs that grading asks for. Each is given the ids to repeat, or None the first time."""

    versions: Versions
    suite: PreparedCases
    edits_tests: bool
    _retried: set[str] = field(default_factory=set)  # the cases that got the change's own fixtures on the merge

    def on_head(self, ids: _Only) -> Sequence[CaseResult]:
        results = self._with_fallback(partial(self._run, ids, False), _may_lack_a_fixture)
        self._retried |= {result.case for result in results if result.own_fixtures}
        return results

    def on_base(self, ids: _Only) -> Sequence[CaseResult]:
        """A case that the base's fixtures set up on neither side is compared under the change's own on both."""
        if self.versions.pair().base_failure:
            raise CannotStart("The base could not be installed.")
        return self._with_fallback(
            partial(self._run, ids, True), lambda result: not result.reached and result.case in self._retried
        )

    def _with_fallback(self, run: _Run, may_retry: Callable[[CaseResult], bool]) -> Sequence[CaseResult]:
        def run_own(own: PreparedCases, files: _Only) -> list[CaseResult]:
            return [replace(result, own_fixtures=True) for result in run(own, files)]

        try:
            first = run(self.suite, None)
        except CannotStart:
            if self._own is None or self._own.environment == self.suite.environment:
                raise
            return run_own(self._own, None)
        wanted = [result for result in first if not result.passed and may_retry(result)]
        if wanted and self._own:
            with suppress(CannotStart):
                return _replaced(first, wanted, run_own(self._own, {result.file for result in wanted}))
        return first

    @cached_property
    def _own(self) -> PreparedCases | None:
        """The suite with the merge's fixtures, `pythonpath` and `environment`, if the change touches any."""
        suite, own = self.suite, self.suite.with_fixtures_of(self.versions.pair().merged)
        return own if (self.edits_tests and suite.catalog.visible) or not own.is_set_up_like(suite) else None

    def _run(self, ids: _Only, on_base: bool, suite: PreparedCases, only: _Only) -> Sequence[CaseResult]:
        pair, jobs = self.versions.pair(), self.versions.request.options.jobs
        project, other = (pair.base, pair.merged) if on_base else (pair.merged, pair.base)
        repeat = None if ids is None else Repeat(frozenset(ids), on_base)
        title = "Repeating failures" if repeat else "Hidden cases on the base" if on_base else "Hidden cases"
        progress = partial(self.versions.progress, title)
        return run_cases(project, suite, other=other, only=only, repeat=repeat, jobs=jobs, progress=progress)


def _may_lack_a_fixture(result: CaseResult) -> bool:
    """Whether other fixtures could help. The code's own answer, right or wrong, is final."""
    if result.in_fixture:
        return True
    return not result.failure_kind.reached_the_code and not result.unwritten


def _replaced(first: Sequence[CaseResult], wanted: list[CaseResult], second: list[CaseResult]) -> list[CaseResult]:
    """Take the `wanted` results from the second run, where it has them."""
    ids, again = {result.id for result in wanted}, by_case(second)
    results = []
    for case, given in by_case(first).items():
        if again[case] and all(result.id in ids for result in given):  # a fixture may be what supplies its parameters
            results += again[case]
        else:
            retried = {result.id: result for result in again[case] if result.id in ids}
            results += [retried.get(result.id, result) for result in given]
    return results
