"""From runs on the head and the base to each case's standing. It runs nothing itself, and decides what is repeated."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from heldout.hidden.results import CannotStart, CaseResult, Graded, Outcome, Standing, Waiting
from heldout.hidden.summary import summarise
from heldout.model.hidden import HiddenSummary

# Runs every case; or, given the ids of some results, those again under the conditions of the first run.
Run = Callable[[Collection[str] | None], Sequence[CaseResult]]
_Results = Sequence[CaseResult] | None  # None: the run could not start

# A case that passes half the time on both sides then refuses about one change in a thousand.
REPEATS = 4
REPEATS_WHEN_WAVERING = 20
_TRIES_FOR_AN_EXCUSE = 3  # a hurried or unreached run of the base does not count towards the two failures that excuse
_BY_CHANCE = 0.001
_SECONDS_A_REPEAT = 5  # slow cases are repeated less often, but always once
_WORST_FIRST = {standing: rank for rank, standing in enumerate(Standing)}


@dataclass(frozen=True, repr=False)
class Grading:
    cases: tuple[Graded, ...]
    base_problem: str | None = None  # why the base could not be run
    without_base: frozenset[str] = frozenset()  # ids of the results that never reached the base's code
    passing_on_base: frozenset[str] = frozenset()  # ids of results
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

    def summary(self) -> HiddenSummary:
        return summarise(self.cases, self.waiting, self.base_problem, self.without_base)


def grade(
    run_head: Run,
    run_base: Run,
    closes: Collection[int] = (),
    frontier: Collection[str] = (),
    clock: Callable[[], float] = time.monotonic,
    repeats: int = REPEATS,
    is_closed: Callable[[int], bool] = lambda issue: False,
) -> Grading:
    """Run the cases on both sides, repeat the failures, and give each case its standing.

    `closes` are the issues that the change claims to close, and `frontier` the cases outside the score.
    `is_closed` says of an issue that the base has fixed it already, so that its cases are not waiting.
    """
    base_problems = []

    def try_base(ids: Collection[str] | None) -> _Results:
        try:
            return run_base(ids)
        except CannotStart as error:
            base_problems.append(str(error))
            return None

    first, base_first = run_head(None), try_base(None)
    known = _known_cases(base_first or (), first)
    head, base = _Side(run_head, known, first), _Side(try_base, known, base_first)
    runs = _Runs(head, base, closes, is_closed, clock)
    runs.settle([case for case in known if case.case not in frontier and head.failures[case.id]], repeats)
    problem = base_problems[-1] if base_first is None else None
    if base.could_not_import():
        problem = "The base's code fails while it is being imported."

    def graded(case: CaseResult) -> Graded:
        result = (head.passes if runs.passed(case.id) else head.failures)[case.id][0]
        standing = Standing.FRONTIER if case.case in frontier else runs.standing(case, base_ran=not problem)
        return Graded(standing, result)

    without_base = frozenset(case.id for case in known if not base.reached(case.id))
    passing_on_base = frozenset(case.id for case in known if base.passes[case.id])
    return Grading(tuple(map(graded, known)), problem, without_base, passing_on_base)


@dataclass
class _Runs:
    """The runs of both versions, and what they show of each case."""

    head: "_Side"
    base: "_Side"
    closes: Collection[int]
    is_closed: Callable[[int], bool]
    clock: Callable[[], float]

    def settle(self, failed: list[CaseResult], repeats: int) -> None:
        """Repeat the cases that failed on the head until it is clear whose fault that is."""
        head, base = self.head, self.base
        for _ in range(_TRIES_FOR_AN_EXCUSE):
            base.run_again([case for case in failed if not base.is_known(case.id)])
        suspects = [case for case in failed if self._could_refuse(case)]
        self._repeat([head], suspects, repeats, lambda id: head.wavers(id) and head.failed_again(id))

        confirmed = [case for case in suspects if head.failed_again(case.id)]
        steady = [case for case in confirmed if not head.passes[case.id] and not base.only_fails(case.id)]
        self._repeat([base], steady, repeats, lambda id: base.wavers(id) or (base.only_fails(id) and base.is_known(id)))
        doubted = [case for case in steady if base.wavers(case.id)]
        self._repeat([head, base], doubted, REPEATS_WHEN_WAVERING, self._is_clear)
        wavering = [case for case in confirmed if head.wavers(case.id)]
        self._repeat([base], wavering, REPEATS_WHEN_WAVERING, lambda id: base.passes[id] and self._base_failures(id))

    def passed(self, id: str) -> bool:
        """Whether it passed on the head. A failure that no repeat shows again counts as a pass."""
        return bool(self.head.passes[id]) and not self.head.failed_again(id)

    def standing(self, case: CaseResult, *, base_ran: bool) -> Standing:
        head, base, id = self.head, self.base, case.id
        claimed = case.label.issue in self.closes
        if self.passed(id):
            if base.wavers(id):
                return Standing.UNSTEADY
            return Standing.KEPT if base.passes[id] or not base_ran else Standing.FIXED
        if base.passes[id] and not self._is_unsteady(id):
            return Standing.BROKEN
        if not head.reached(id) and not base.only_fails(id):
            return Standing.UNMEASURED
        if claimed and not base.passes[id]:
            return Standing.UNFIXED
        if base.passes[id]:
            return Standing.UNFIXED if claimed and not head.passes[id] else Standing.UNSTEADY
        # With no word from the base, only a case that is plainly waiting for its code is excused.
        return Standing.STILL_FAILING if base.only_fails(id) or self._waits(case) else Standing.BROKEN

    def _could_refuse(self, case: CaseResult) -> bool:
        if self.base.passes[case.id] or case.label.issue in self.closes:
            return True
        return self.head.reached(case.id) and not self.base.only_fails(case.id) and not self._waits(case)

    def _waits(self, case: CaseResult) -> bool:
        if case.label.issue is not None and not self.is_closed(case.label.issue):
            return True
        return all(result.unwritten for result in self.head.failures[case.id])

    def _base_failures(self, id: str) -> int:
        """Count the base's failures. One that fell short of the code cannot excuse a head that reached it."""
        answered = any(result.reached for result in self.head.failures[id])
        return sum(result.reached or not answered for result in self.base.failures[id])

    def _is_unsteady(self, id: str) -> bool:
        """Whether the base fails often enough to explain the head. If that never passes, once is not enough."""
        if self.head.passes[id]:
            return self._base_failures(id) > 0
        return self._base_failures(id) > 1 and self._chance(id) > _BY_CHANCE

    def _is_clear(self, id: str) -> bool:
        mostly_fails = self._base_failures(id) > 2 * len(self.base.passes[id])
        return bool(self.head.passes[id]) or mostly_fails or self._chance(id) <= _BY_CHANCE

    def _chance(self, id: str) -> float:
        """The chance that a head as flaky as the base would have got none of the passes: Fisher's exact test."""
        on_head, failed, passed = len(self.head.failures[id]), self._base_failures(id), len(self.base.passes[id])
        return math.comb(on_head + failed, on_head) / math.comb(on_head + failed + passed, on_head)

    def _repeat(self, sides: list["_Side"], cases: list[CaseResult], times: int, done: Callable[[str], object]) -> None:
        deadline = self.clock() + times * _SECONDS_A_REPEAT
        for _ in range(times):
            if not (cases := [case for case in cases if not done(case.id)]):
                return
            for side in sides:
                side.run_again(cases)
            if self.clock() > deadline:
                return


def _known_cases(base: Sequence[CaseResult], head: Sequence[CaseResult]) -> list[CaseResult]:
    """The results to grade. A test that the base collects has its parameters, so the head can drop or add none."""
    on_base, on_head = by_case(base), by_case(head)
    base_files = {result.file for result in base if result.collected}
    known = []
    for case in {**on_base, **on_head}:
        there, here = on_base[case], on_head[case]
        if there and there[0].collected:
            known += there
        elif here and (here[0].collected or there or here[0].file not in base_files):
            known += here
    return known


def by_case(results: Iterable[CaseResult]) -> defaultdict[str, list[CaseResult]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[result.case].append(result)
    return grouped


class _Side:
    """Every result that one version has given for each known case. A run that could not start gives none."""

    def __init__(self, run: Callable[[Collection[str]], _Results], known: list[CaseResult], first: _Results) -> None:
        self._run, self._known = run, by_case(known)
        self.passes: defaultdict[str, list[CaseResult]] = defaultdict(list)
        self.failures: defaultdict[str, list[CaseResult]] = defaultdict(list)
        self._record(known, first)

    def wavers(self, id: str) -> bool:
        return bool(self.passes[id] and self.failures[id])

    def failed_again(self, id: str) -> bool:
        return len(self.failures[id]) > 1

    def reached(self, id: str) -> bool:
        return bool(self.passes[id]) or any(result.reached for result in self.failures[id])

    def only_fails(self, id: str) -> bool:
        """Whether it reached the code, and never passed."""
        return self.reached(id) and not self.passes[id]

    def is_known(self, id: str) -> bool:
        """Whether it has passed, or twice failed in the same way: with the code's answer, or short of the code."""
        answers = sum(result.reached for result in self.failures[id])
        return bool(self.passes[id]) or answers > 1 or (self.failed_again(id) and not answers)

    def could_not_import(self) -> bool:
        failures = (result for results in self.failures.values() for result in results)
        return not any(self.passes.values()) and any(result.outcome is Outcome.NOT_STARTED for result in failures)

    def run_again(self, cases: list[CaseResult]) -> None:
        if cases:
            self._record(cases, self._run({case.id for case in cases}))

    def _record(self, cases: list[CaseResult], results: _Results) -> None:
        if results is None:
            return
        found: dict[str, CaseResult] = {}
        for listed, given in by_case(results).items():
            found |= _matched(self._known[listed], given)
        for case in cases:
            missing = CaseResult(case.id, case.case, case.kind, Outcome.MISSING, detail="pytest did not collect it.")
            result = replace(found.get(case.id, missing), id=case.id, label=case.label)
            if not result.hurried:  # a hurried failure only holds the place of a result
                self.failures[case.id] = [earlier for earlier in self.failures[case.id] if not earlier.hurried]
            (self.passes if result.passed else self.failures)[case.id].append(result)


def _matched(known: list[CaseResult], given: list[CaseResult]) -> dict[str, CaseResult]:
    """One test's results, by the ids that its parameters are known by."""
    if not given[0].collected:
        return {case.id: given[0] for case in known}
    by_id = {result.id: result for result in given}
    # A parameter's id often comes from a repr, which a change is free to alter: the renamed are paired in order.
    ids = {case.id for case in known}
    lost = [case.id for case in known if case.id not in by_id]
    new = [result for result in given if result.id not in ids]
    return by_id | (dict(zip(lost, new, strict=True)) if len(lost) == len(new) else {})
