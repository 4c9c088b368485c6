"""From runs on the head and the base to each case's standing. It runs nothing itself, and decides what is repeated."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from heldout.hidden.results import CaseResult, Graded, Kind, Outcome, Standing
from heldout.hidden.workers import CannotStart
from heldout.model.hidden import FailingCategory, HiddenSummary
from heldout.model.score import Score

# Runs the cases or files named, or with None all of them.
Run = Callable[[Collection[str] | None], Sequence[CaseResult]]

# A case that passes half the time on both sides then refuses about one change in a thousand.
REPEATS = 4
REPEATS_WHEN_WAVERING = 20
_SECONDS_A_REPEAT = 5  # slow cases are repeated less often, but always once
_WORST_FIRST = {standing: rank for rank, standing in enumerate(Standing)}


@dataclass(frozen=True, repr=False)
class Grading:
    cases: tuple[Graded, ...]
    base_problem: str | None = None  # why the base could not be run

    @property
    def failures(self) -> tuple[Graded, ...]:
        failing = (case for case in self.cases if not case.result.passed)
        return tuple(sorted(failing, key=lambda case: _WORST_FIRST[case.standing]))

    def summary(self) -> HiddenSummary:
        count = Counter(case.standing for case in self.cases)
        scored = [case for case in self.cases if case.standing.is_scored]
        oracle = [case for case in scored if case.result.kind is Kind.ORACLE]
        return HiddenSummary(
            head=_score(scored),
            base=None if self.base_problem else Score(count[Standing.KEPT] + count[Standing.BROKEN], len(scored)),
            fixed=count[Standing.FIXED],
            kept=count[Standing.KEPT],
            broken=count[Standing.BROKEN],
            still_failing=count[Standing.STILL_FAILING] + count[Standing.UNFIXED],
            unsteady=count[Standing.UNSTEADY],
            unfixed=count[Standing.UNFIXED],
            frontier=count[Standing.FRONTIER],
            failing=_categories(case for case in self.failures if case.standing.is_scored),
            oracle=_score(oracle) if oracle else None,
            base_problem=self.base_problem,
        )


def grade(
    run_head: Run,
    run_base: Run,
    closes: Collection[int] = (),
    frontier: Collection[str] = (),
    clock: Callable[[], float] = time.monotonic,
    repeats: int = REPEATS,
) -> Grading:
    """`closes` are the issues that the change claims to close, and `frontier` the cases outside the score."""
    first = run_head(None)
    base_first, problem = _try_base(run_base)
    known = _known_cases(base_first, first)
    head, base = _Side(run_head, known, first, clock), _Side(run_base, known, base_first, clock)

    def tied(case: CaseResult) -> bool:
        return case.label.issue in closes

    failed = [case for case in known if case.case not in frontier and head.failures[case.id]]
    suspects = [case for case in failed if problem or base.passes[case.id] or tied(case)]
    head.repeat(suspects, repeats, settled=lambda id: head.wavers(id) and head.failed_again(id))
    confirmed = [case for case in suspects if head.failed_again(case.id)]
    if not problem:
        base.repeat(
            [case for case in confirmed if base.passes[case.id] and not head.wavers(case.id)], repeats, base.wavers
        )
        base.repeat([case for case in confirmed if head.wavers(case.id)], REPEATS_WHEN_WAVERING, base.wavers)
    suspected = {case.id for case in suspects}

    def graded(case: CaseResult) -> Graded:
        # A failure that no repeat shows again counts as a pass.
        passed = head.passes[case.id] and not (case.id in suspected and head.failed_again(case.id))
        result = (head.passes if passed else head.failures)[case.id][0]
        passed_before = bool(problem or base.passes[case.id])
        if case.case in frontier:
            return Graded(Standing.FRONTIER, result)
        if not problem and base.wavers(case.id):
            return Graded(Standing.UNSTEADY, result)
        if passed:
            return Graded(Standing.KEPT if passed_before else Standing.FIXED, result)
        if passed_before:
            return Graded(Standing.BROKEN, result)
        return Graded(Standing.UNFIXED if tied(case) else Standing.STILL_FAILING, result)

    return Grading(tuple(map(graded, known)), problem)


def _try_base(run_base: Run) -> tuple[Sequence[CaseResult], str | None]:
    try:
        results = run_base(None)
    except CannotStart as error:
        return (), str(error)
    if any(result.outcome is Outcome.NOT_STARTED for result in results) and not any(r.passed for r in results):
        return (), "The base's code fails while it is being imported."
    return results, None


def _known_cases(base: Sequence[CaseResult], head: Sequence[CaseResult]) -> list[CaseResult]:
    """A test that the base collects has the base's parameters, so that the head can neither drop one nor add any."""
    on_base, on_head = _by_case(base), _by_case(head)
    base_files = {result.file for result in base if result.collected}
    known = []
    for case in {**on_base, **on_head}:
        there, here = on_base[case], on_head[case]
        if there and there[0].collected:
            known += there
        elif here and (here[0].collected or there or here[0].file not in base_files):
            known += here
    return known


def _by_case(results: Iterable[CaseResult]) -> defaultdict[str, list[CaseResult]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[result.case].append(result)
    return grouped


class _Side:
    """Every result that one version has given for each known case."""

    def __init__(
        self, run: Run, known: list[CaseResult], first: Sequence[CaseResult], clock: Callable[[], float]
    ) -> None:
        self._run, self._known, self._clock = run, _by_case(known), clock
        self.passes: defaultdict[str, list[CaseResult]] = defaultdict(list)
        self.failures: defaultdict[str, list[CaseResult]] = defaultdict(list)
        self._record(known, first)

    def wavers(self, id: str) -> bool:
        return bool(self.passes[id] and self.failures[id])

    def failed_again(self, id: str) -> bool:
        return len(self.failures[id]) > 1

    def repeat(self, cases: list[CaseResult], times: int, settled: Callable[[str], bool]) -> None:
        deadline = self._clock() + times * _SECONDS_A_REPEAT
        for _ in range(times):
            if not (cases := [case for case in cases if not settled(case.id)]):
                return
            # A pytest case may fail only after its neighbours have run, so its whole file runs again.
            self._record(cases, self._run({case.file if case.kind is Kind.PYTEST else case.id for case in cases}))
            if self._clock() > deadline:
                return

    def _record(self, cases: list[CaseResult], results: Sequence[CaseResult]) -> None:
        found: dict[str, CaseResult] = {}
        for listed, given in _by_case(results).items():
            found |= _matched(self._known[listed], given)
        for case in cases:
            result = found.get(case.id) or replace(case, outcome=Outcome.MISSING, detail="pytest did not collect it.")
            (self.passes if result.passed else self.failures)[case.id].append(
                replace(result, id=case.id, label=case.label)
            )


def _matched(known: list[CaseResult], given: list[CaseResult]) -> dict[str, CaseResult]:
    """One test's results, by the ids that its parameters are known by."""
    if not given[0].collected:
        return {case.id: given[0] for case in known}
    by_id = {result.id: result for result in given}
    # A parameter's id often comes from a repr, which a change is free to alter: the renamed are paired in order.
    ids = {case.id for case in known}
    lost, new = (
        [case.id for case in known if case.id not in by_id],
        [result for result in given if result.id not in ids],
    )
    return by_id | (dict(zip(lost, new, strict=True)) if len(lost) == len(new) else {})


def _score(cases: list[Graded]) -> Score:
    return Score(sum(case.standing.passes for case in cases), len(cases))


def _categories(failures: Iterable[Graded]) -> tuple[FailingCategory, ...]:
    """Those that refuse come first; beyond that, the order tells nothing of the files."""
    by_category = defaultdict(list)
    for failure in failures:
        by_category[failure.result.label.category].append(failure)

    def hints(cases: list[Graded]) -> tuple[str, ...]:
        ranked = sorted((not case.standing.refuses, case.result.label.hint) for case in cases if case.result.label.hint)
        return tuple(dict.fromkeys(hint for _, hint in ranked))

    categories = [
        FailingCategory(category, len(cases), hints(cases), sum(case.standing.refuses for case in cases))
        for category, cases in by_category.items()
    ]
    return tuple(sorted(categories, key=lambda found: (-found.refusing, -found.count, found.category or "")))
