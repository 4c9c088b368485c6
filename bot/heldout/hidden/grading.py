"""From runs on the head and the base to each case's standing. It runs nothing itself.

A case that fails on both sides is excused if the maintainers have said that it may fail, or if it fails twice on the
base for one of these reasons:

- a wrong answer;
- a module, attribute or parameter that the product does not have yet;
- an exception that the product itself raises in the case's body, unless its type is the outside's, such as `OSError`;
- a `skip` or `xfail` mark, or a skip on the platform or on `hasattr`.

The first three count only if the outside did not fail meanwhile. heldout counts failed connections, and traces the
base's second run for files and tables that the code found missing, even where it swallowed the error. A missing
variable, module or program counts beside an exception, also one that a test client turns into a 500.

Any other failure is not measured: a fixture's, a timeout, a crash, a command's exit code that is unexpected or 1, a
library's exception. So are those four reasons if the case has `regression: true`, or if no case passes on either
side. With `hidden_ports`, so are the first three, and a case that passes only sometimes.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from heldout.deadline import Deadline
from heldout.hidden.repeats import REPEAT_BUDGET, REPEATS, Repeater
from heldout.hidden.results import CannotStart, CaseResult, Graded, Repeat, Standing, Waiting
from heldout.hidden.sides import Results, SideResults, known_cases
from heldout.hidden.summary import summarise
from heldout.model.hidden import Doubt, HiddenSummary

Run = Callable[[Repeat | None], Sequence[CaseResult]]  # runs every case, or some again
_WORST_FIRST = {standing: rank for rank, standing in enumerate(Standing)}


@dataclass(frozen=True, repr=False)
class Terms:
    """What grading is told beside the results."""

    closes: Collection[int] = ()  # the issues that the change claims to close
    is_closed: Callable[[int], bool] = lambda issue: False  # the base has fixed that issue already
    unscored: Collection[str] = ()  # ids of the cases outside the score
    discriminating: Collection[str] = ()  # ids of the cases that calibration showed to be hard, and possible
    shares_server: bool = False  # so either side's run may leave something for the other
    repeats: int = REPEATS  # of a failure
    repeats_passes: bool = False
    repeat_budget: float = REPEAT_BUDGET


@dataclass(frozen=True, repr=False)
class Grading:
    cases: tuple[Graded, ...]
    base_problem: str | None = None  # why the base could not be run
    without_base: frozenset[str] = frozenset()  # ids of the results that never reached the base's code
    passing_on_base: frozenset[str] = frozenset()  # ids of results
    foreseen: frozenset[str] = frozenset()  # ids of the results whose failure the maintainers reckon with
    begun: frozenset[str] = frozenset()  # ids of the failures that found a name which the base lacks
    waiting: tuple[Waiting, ...] = ()

    @property
    def unmeasured(self) -> tuple[CaseResult, ...]:
        return tuple(case.result for case in self.cases if case.standing is Standing.UNMEASURED)

    @property
    def failures(self) -> tuple[Graded, ...]:
        failing = (case for case in self.cases if not case.result.passed)
        return tuple(sorted(failing, key=lambda case: _WORST_FIRST[case.standing]))

    def fails_on_base(self, case: Graded) -> bool:
        """Where the base could not be run, this is known only of a case that plainly waits for its code."""
        if self.base_problem:
            return case.standing is Standing.STILL_FAILING
        return case.result.id not in self.passing_on_base

    def unless_none_passes(self) -> "Grading":
        """Take the excuses back if no case passes anywhere, which a broken environment explains best."""
        counted = [case for case in self.cases if case.standing.is_scored and case.result.id not in self.foreseen]
        if any(case.standing is not Standing.STILL_FAILING for case in counted):
            return self
        ids = {case.result.id for case in counted}
        cases = (
            Graded(Standing.UNMEASURED, case.result, Doubt.NONE_PASSES) if case.result.id in ids else case
            for case in self.cases
        )
        return replace(self, cases=tuple(cases))

    def summary(self) -> HiddenSummary:
        return summarise(self.cases, self.waiting, self.base_problem, self.without_base, self.foreseen)


def grade(
    run_head: Run, run_base: Run, terms: Terms, deadline_after: Callable[[float], Deadline] = Deadline.after
) -> Grading:
    """Run the cases on both sides, repeat what chance could have decided, and give each case its standing."""
    base_problems = []

    def try_base(repeat: Repeat | None) -> Results:
        try:
            return run_base(repeat)
        except CannotStart as error:
            base_problems.append(str(error))
            return None

    first, base_first = run_head(None), try_base(None)
    known, added = known_cases(base_first or (), first)
    head, base = SideResults(run_head, known, first, None), SideResults(try_base, known, base_first, added)
    grader = _Grader(head, base, terms, Repeater(head, base, terms.repeats, terms.repeat_budget, deadline_after))
    grader.repeat([case for case in known if case.case not in terms.unscored])
    problem = base_problems[-1] if base_first is None else None
    if base.could_not_import():
        problem = "The base's code fails while it is being imported."

    # A parameter that the head adds can fail it, but cannot pad its score.
    known = [case for case in known if not (case.id in added and grader.passed(case.id))]
    return Grading(
        tuple(grader.graded(case, base_ran=not problem) for case in known),
        problem,
        without_base=frozenset(case.id for case in known if not base.reached(case.id) or case.id in added),
        passing_on_base=frozenset(case.id for case in known if base.passes[case.id]),
        foreseen=frozenset(case.id for case in known if grader.fails_as_foreseen(case)),
        begun=frozenset(case.id for case in known if grader.is_begun(case.id)),
    )


@dataclass(frozen=True, repr=False)
class _Grader:
    head: SideResults
    base: SideResults
    terms: Terms
    repeater: Repeater

    def repeat(self, cases: list[CaseResult]) -> None:
        passing = [case for case in cases if not self.head.failures[case.id]]
        self._settle(cases)
        if not self.terms.repeats_passes or any(self.graded(case).standing.refuses for case in cases):
            return
        if self.terms.shares_server:  # a case that the base failed may not bear being run twice
            passing = [case for case in passing if self.base.passes[case.id]]
        self.repeater.repeat_passes(passing)
        self._settle(passing)

    def _settle(self, cases: list[CaseResult]) -> None:
        failed = [case for case in cases if self.head.failures[case.id]]
        self.repeater.ask_base(failed)
        self.repeater.settle([case for case in failed if self._could_refuse(case)])

    def passed(self, id: str) -> bool:
        """Whether it passed on the head. A failure that no repeat shows again counts as a pass."""
        if self.terms.shares_server:  # there the repeats may have passed on what the base left
            return not self.head.failures[id]
        return bool(self.head.passes[id]) and not self.head.failed_again(id)

    def graded(self, case: CaseResult, *, base_ran: bool = True) -> Graded:
        id = case.id
        result = (self.head.passes if self.passed(id) else self.head.failures)[id][0]
        if case.case in self.terms.unscored:
            return Graded(Standing.FRONTIER, result)
        if self.passed(id):
            if self.base.is_intermittent(id):
                return Graded(Standing.UNSTEADY, result)
            return Graded(Standing.KEPT if self.base.passes[id] or not base_ran else Standing.FIXED, result)
        found = self._beside_a_passing_base(case) if self.base.passes[id] else self._beside_a_failing_base(case)
        if isinstance(found, Standing):
            return Graded(found, result)
        # Only the base is watched, so its failure may be the one that names the cause.
        telling = [each for each in self.base.failures[id] if result.excusable and not each.excusable]
        return Graded(Standing.UNMEASURED, telling[-1] if telling else result, found)

    def _beside_a_passing_base(self, case: CaseResult) -> Standing | Doubt:
        head, id = self.head, case.id
        if not self.repeater.is_unsteady(id) and (head.failed_again(id) or not head.passes[id]):
            return Standing.BROKEN
        if not head.reached(id):
            return Doubt.NOT_REACHED
        if self._is_claimed(case) and not head.passes[id]:
            return Standing.UNFIXED
        return Doubt.SHARED_SERVER if self.terms.shares_server else Standing.UNSTEADY

    def _beside_a_failing_base(self, case: CaseResult) -> Standing | Doubt:
        head, base, id = self.head, self.base, case.id
        is_reached = head.reached(id) or base.reached(id)
        if self._is_claimed(case):
            return Standing.UNFIXED if is_reached else Doubt.NOT_REACHED
        if self._is_tied_to_an_open_issue(case):
            return Standing.STILL_FAILING
        # With no word from the base, the head's own fault counts against it, unless the case waits for its code.
        lacks_its_code = all(result.unwritten for result in head.failures[id])
        if not base.reached(id) and not lacks_its_code and any(result.excusable for result in head.failures[id]):
            return Standing.BROKEN
        if case.case in self.terms.discriminating:
            return Standing.STILL_FAILING
        if not (base.excuses(id) or (lacks_its_code and not base.reached(id))):
            return Doubt.UNEXPLAINED if is_reached else Doubt.NOT_REACHED
        if case.label.regression:
            return Doubt.REGRESSION_CASE
        is_marked = all(result.is_skipped for result in (*head.failures[id], *base.failures[id]))
        return Doubt.SHARED_SERVER if self.terms.shares_server and not is_marked else Standing.STILL_FAILING

    def fails_as_foreseen(self, case: CaseResult) -> bool:
        """A label says that the code is at fault. It does not show that the environment works."""
        is_labelled = case.case in self.terms.discriminating or self._is_tied_to_an_open_issue(case)
        return not self.passed(case.id) and is_labelled and (self.head.reached(case.id) or self.base.reached(case.id))

    def is_begun(self, id: str) -> bool:
        """Whether the head fails with code that the base does not have."""
        if self.passed(id) or self.base.passes[id] or not self.base.failures[id]:
            return False
        here, there = self.head.failures[id][0], self.base.failures[id][0]
        if here.lacks_a_name:  # the base's is there, then, if this is another
            return there.lacks_a_name and here.missing != there.missing
        return there.lacks_a_name or (here.excusable and not there.reached)

    def _could_refuse(self, case: CaseResult) -> bool:
        id = case.id
        return bool(self.base.passes[id]) or self.is_begun(id) or self.graded(case).standing.refuses

    def _is_claimed(self, case: CaseResult) -> bool:
        return case.label.issue in self.terms.closes

    def _is_tied_to_an_open_issue(self, case: CaseResult) -> bool:
        return case.label.issue is not None and not self.terms.is_closed(case.label.issue)
