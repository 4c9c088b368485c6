"""Every result that one version has given for each hidden case, and which results are graded at all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from heldout.hidden.results import CaseResult, Obstacle, Outcome, Repeat

Results = Sequence[CaseResult] | None  # None: the run could not start


def by_case(results: Iterable[CaseResult]) -> defaultdict[str, list[CaseResult]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[result.case].append(result)
    return grouped


def known_cases(base: Sequence[CaseResult], head: Sequence[CaseResult]) -> tuple[list[CaseResult], dict[str, str]]:
    """The results to grade: a test that the base collects keeps its parameters, so the head can drop none.

    Each parameter that the head adds comes with the id of one that stands for it on the base.
    """
    on_base, on_head = by_case(base), by_case(head)
    base_files = {result.file for result in base if result.collected}
    known, added = list[CaseResult](), dict[str, str]()
    for case in {**on_base, **on_head}:
        there, here = on_base[case], on_head[case]
        if there and there[0].collected:
            new = _unmatched(there, here)
            added |= {result.id: _stand_in(there, here) or result.id for result in new}
            known += [*there, *new]
        elif here and (here[0].collected or there or here[0].file not in base_files):
            known += here
    return known, added


def _stand_in(there: list[CaseResult], here: list[CaseResult]) -> str | None:
    """A parameter that the base passes. Failing that, one that both sides fail, as they might any other."""
    passing_here = {result.id for result in here if result.passed}
    telling = (result for result in there if result.passed or result.id not in passing_here)
    return next((result.id for result in sorted(telling, key=lambda result: not result.passed)), None)


class SideResults:
    def __init__(
        self, run: Callable[[Repeat], Results], known: list[CaseResult], first: Results, added: Mapping[str, str] | None
    ) -> None:
        """`added` is given for the base, which lacks those parameters. A run that could not start gives no results."""
        self._run, self._added, self._is_base = run, added or {}, added is not None
        self._known = by_case(case for case in known if case.id not in self._added)
        self.passes: defaultdict[str, list[CaseResult]] = defaultdict(list)
        self.failures: defaultdict[str, list[CaseResult]] = defaultdict(list)
        self._hash_seed = 0
        self._record(known, first)

    def is_intermittent(self, id: str) -> bool:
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

    def excuses(self, id: str) -> bool:
        """Whether it failed twice for a known reason. One of those runs was watched for failures of the outside."""
        return not self.passes[id] and sum(result.excusable for result in self.failures[id]) > 1

    def could_not_import(self) -> bool:
        failures = (result for results in self.failures.values() for result in results)
        return not any(self.passes.values()) and any(result.outcome is Outcome.NOT_STARTED for result in failures)

    def run_again(self, cases: list[CaseResult], *, as_at_first: bool = False) -> None:
        """Repeat under the next hash seed. Both sides count theirs alike, so each check of a change goes the same."""
        if not cases:
            return
        self._hash_seed += not as_at_first
        ids = frozenset(self._added.get(case.id, case.id) for case in cases)
        may_excuse = self._is_base and any(not self.passes[case.id] for case in cases)
        self._record(cases, self._run(Repeat(ids, 0 if as_at_first else self._hash_seed, self._is_base, may_excuse)))

    def _record(self, cases: list[CaseResult], results: Results) -> None:
        if results is None:
            return
        found: dict[str, CaseResult] = {}
        for listed, given in by_case(results).items():
            found |= _matched(self._known[listed], given)
        for case in cases:
            result = found.get(self._added.get(case.id, case.id)) or self._not_collected(case)
            result = replace(result, id=case.id, label=case.label)
            if not result.hurried:  # a hurried failure only holds the place of a result
                self.failures[case.id] = [earlier for earlier in self.failures[case.id] if not earlier.hurried]
            (self.passes if result.passed else self.failures)[case.id].append(result)

    def _not_collected(self, case: CaseResult) -> CaseResult:
        """The head has dropped such a test. On the base, it says nothing of the code."""
        obstacle = Obstacle.SKIP if self._is_base else None
        detail = "pytest did not collect it."
        return CaseResult(case.id, case.case, case.kind, Outcome.MISSING, detail=detail, obstacle=obstacle)


def _matched(known: list[CaseResult], given: list[CaseResult]) -> dict[str, CaseResult]:
    """One test's results, by the ids that its parameters are known by."""
    if given and not given[0].collected:
        return {case.id: given[0] for case in known}
    by_id = {result.id: result for result in given}
    # A parameter's id often comes from a repr, which a change is free to alter: the renamed are paired in order.
    ids = {case.id for case in known}
    lost = [case.id for case in known if case.id not in by_id]
    new = [result for result in given if result.id not in ids]
    return by_id | (dict(zip(lost, new, strict=True)) if len(lost) == len(new) else {})


def _unmatched(known: list[CaseResult], given: list[CaseResult]) -> list[CaseResult]:
    matched = _matched(known, given)
    taken = {matched[case.id].id for case in known if case.id in matched}
    return [result for result in given if result.id not in taken]
