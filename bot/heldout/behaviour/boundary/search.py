"""Compares what crosses the boundaries in the base's tests, then makes other calls in the place of theirs."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from heldout.behaviour.boundary.asking import Asking
from heldout.behaviour.boundary.blame import Blame, is_named_in
from heldout.behaviour.boundary.cases import WatchedCall, request_for, take_in
from heldout.behaviour.boundary.mismatches import How, Mismatch, without
from heldout.behaviour.boundary.session import WatchedSuite
from heldout.behaviour.boundary.traces import Boundary, Trace
from heldout.behaviour.compare.causes import Cause
from heldout.behaviour.compare.changes import BASE, HEAD, SIDES, Changed
from heldout.behaviour.subjects import Place
from heldout.deadline import Deadline
from heldout.model.comparison import Shift
from heldout.worker.boundary.plain import OPAQUE

_ROUND_SECONDS, _LEAST_SECONDS_EACH, _LEAST_IN_A_ROUND = 1.5, 0.004, 4
_LOSSES = (How.FILTER_LOST, How.WRITE_LOST, How.NARROWED, How.COMMIT_LOST)
_RANK = {shift: place for place, shift in enumerate(Shift)}


@dataclass(frozen=True, eq=False)
class Suspicion:
    case: WatchedCall
    mismatch: Mismatch
    shift: Shift
    cause: Cause
    asked_by: str | None

    @property
    def rank(self) -> tuple[int, ...]:
        """Of one kind, a test's own call before a varied one, and what a caller sees before what a database does."""
        case, is_of_sql = self.case, self.mismatch.path[:1] == ("sql",)
        is_nobody = bool(case.caller and case.caller.is_nobody)
        is_inner = is_of_sql and self.mismatch.how not in _LOSSES
        return (
            _RANK[Shift.RAISES if self.mismatch.how is How.COMMIT_LOST else self.shift],  # it leaves locks behind
            bool(case.edit),
            is_inner,
            self.mismatch.how is not How.COMMIT_LOST,
            is_of_sql,
            case.is_varied,
            not is_nobody,
            not case.original.line,
        )


def run_cases(
    suites: Sequence[WatchedSuite],
    cases: Iterable[WatchedCall],
    until: Deadline,
    workers: int,
    sides: Sequence[int] = SIDES,
    *,
    is_repeat: bool = False,
) -> None:
    request, numbered = request_for(cases)

    def on(side: int) -> None:
        share = 1 / 2 if workers == 1 and side != sides[-1] else 1
        take_in(numbered, side, suites[side].ask(request, until.share(share)).traces, is_repeat=is_repeat)

    with ThreadPoolExecutor(workers) as threads:
        list(threads.map(on, sides if numbered and not until.is_over else ()))


@dataclass
class BoundarySearch:
    suites: Sequence[WatchedSuite]  # with the base's tests, on each side
    changed: Sequence[Changed]
    blame: Blame
    is_in_the_diff: Callable[[Mismatch], bool]
    workers: int
    cases: list[WatchedCall] = field(default_factory=list)  # that ran on both sides
    _noise: dict[str, list[Mismatch]] = field(default_factory=lambda: defaultdict(list))  # by route or function
    _mocked: set[tuple[str, str]] = field(default_factory=set)  # each route or function, with a mock that it may call
    _suspects: dict[WatchedCall, list[Mismatch]] = field(default_factory=dict)

    def compare(self, traces: Sequence[dict[str, Trace]], until: Deadline) -> None:
        """The tests' own calls."""
        cases = []
        for test, trace in traces[BASE].items():
            later = {each.site: each for each in traces[HEAD][test].crossings} if test in traces[HEAD] else {}
            cases += [
                WatchedCall(trace, each, runs=([each], [later[each.site]]))
                for each in trace.crossings
                if each.site in later
            ]
        self._note([each for each in cases if self.blame.cause_of(each)], until)

    def vary(self, variations: Iterator[WatchedCall], until: Deadline) -> None:
        while not until.is_over and (batch := self._batch(variations)):
            run_cases(self.suites, batch, until, self.workers)
            self._note([each for each in batch if each.has_run], Deadline.after(until.left + _ROUND_SECONDS))

    def _batch(self, variations: Iterator[WatchedCall]) -> list[WatchedCall]:
        """As many as should take a round. Code that is known to let someone in needs no more."""
        known = {each.cause.function for each in self.findings(Asking((), ())) if each.shift is Shift.GRANTS}
        batch, seconds = [], 0.0
        for case in variations:
            causes = self.blame.run_by(WatchedCall(case.trace, case.original, runs=([case.original], [])))
            if not (causes and known.issuperset(each.function for each in causes)):
                batch.append(case)
                seconds += max(case.trace.seconds, _LEAST_SECONDS_EACH)
            if seconds > _ROUND_SECONDS and len(batch) >= _LEAST_IN_A_ROUND:
                break
        return batch

    def _note(self, cases: list[WatchedCall], until: Deadline) -> None:
        """Run the base again where the two sides differ, to learn what it would have differed in by itself."""
        self.cases += cases
        self._mocked.update((case.original.label, name) for case in cases for name in case.runs[BASE][0].mocks)
        suspects = {case: found for case in cases if (found := self._worth_a_look(case))}
        outlines = Counter[object]()
        again = []
        for case, found in suspects.items():
            outline = case.original.label, frozenset((each.how, each.spot) for each in found)
            outlines[outline] += 1
            again.append((outlines[outline], case))
        ordered = (case for place, case in sorted(again, key=lambda each: each[0]) if place <= 3 or not case.is_varied)
        run_cases(self.suites, ordered, until, self.workers, [BASE], is_repeat=True)
        for case in suspects:
            self._noise[case.original.label] += [each for each in case.noise if each.how is How.CHANGED]
        for case in cases:
            if found := without(without(suspects.get(case, ()), case.noise), self._noise[case.original.label]):
                self._suspects[case] = found
            self.blame.count(case, differs=bool(found))

    def _worth_a_look(self, case: WatchedCall) -> list[Mismatch]:
        stored = {name for each in self.blame.entered_by(case) for name in each.stored_at(case.runs[HEAD][0].lines)}

        def matters(each: Mismatch) -> bool:
            if each.how is How.NARROWED:
                return not stored.isdisjoint((each.name, each.name.removesuffix("_id")))
            if each.how is How.ADDED and each.path[:-1] == ("mocks",):  # one that the base never makes is in the diff
                return (case.original.label, each.name) in self._mocked
            return not (case.is_varied and each.looks_random)

        found = filter(matters, case.first_mismatches)
        return without(itertools.filterfalse(self.is_in_the_diff, found), self._noise[case.original.label])

    def findings(self, asking: Asking) -> list[Suspicion]:
        """Not yet repeated in new processes. The most worth showing first."""
        found = []
        for case, mismatches in self._suspects.items():
            if cause := self.blame.cause_of(case):
                lines = case.runs[HEAD][0].lines.intersection(cause.function.lines(HEAD))
                is_settled = len(case.runs[BASE]) > 1
                for mismatch in (each for each in mismatches if is_settled or not each.looks_random):
                    shift = case.shift_of(mismatch) or Shift.VALUE
                    found.append(Suspicion(case, mismatch, shift, cause, asking.asked_by(case, mismatch, lines)))
        return sorted(found, key=lambda each: each.rank)

    def inputs(self, *, beyond_results: bool = False) -> Counter[Changed]:
        """For each function, the calls that ran its changed lines and had something to compare."""
        counts = Counter[Changed]()
        for case in filter(self._is_telling, self.cases):
            if beyond_results and case.original.is_pure:
                continue
            counts.update({each.function for each in self.blame.run_by(case)})
            if case.original.kind is not Boundary.CALL:
                others = (each for each in self.changed if not each.is_function)
                counts.update(each for each in others if each.is_near or is_named_in(case.original, each))
        return counts

    def _is_telling(self, case: WatchedCall) -> bool:
        """A result that cannot be read, or that is noise as a whole, says nothing."""
        first = case.runs[BASE][0]
        if first.queries or first.mocks:
            return True
        if not (answer := first.answer) or any(each.path == ("value",) for each in self._noise[first.label]):
            return False
        return answer.outcome != "returns" or bool(answer.text) or answer.value not in (None, OPAQUE)

    @property
    def calls(self) -> int:
        return sum(map(self._is_telling, self.cases))

    @property
    def lines_run(self) -> frozenset[Place]:
        """On the merge."""
        return frozenset().union(*(case.runs[HEAD][0].lines for case in self.cases if self._is_telling(case)))
