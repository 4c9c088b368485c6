"""From findings to the differences that are reported: repeated in new processes, each with its tests tried."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePosixPath

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.pins import PinningTest, pin
from heldout.behaviour.boundary.search import Suspicion, run_cases
from heldout.behaviour.boundary.session import WatchedSuite
from heldout.behaviour.boundary.wording import Wording
from heldout.behaviour.compare.changes import BASE, HEAD, SIDES, Changed
from heldout.behaviour.suite import read_judged
from heldout.behaviour.values.shapes import interleave
from heldout.deadline import BudgetSpent, Deadline
from heldout.model.comparison import MOST_SHOWN, Difference
from heldout.project.written_tests import WrittenTests

_MOST_ATTEMPTS = 3  # for one cause
_REPEATS = 3  # more runs of each side, so that a coin is seldom taken for a difference
_Key = tuple[Changed, bool]  # a function, and whether a test asks for its difference
_OpenSuite = Callable[[int, Mapping[str, bytes], Sequence[str]], WatchedSuite]  # a side, more files, those to collect


@dataclass
class Confirming:
    tests: WrittenTests  # the base's
    open_suite: _OpenSuite
    workers: int
    deadline: Deadline
    unsettled: set[Changed] = field(default_factory=set)  # seen to differ, with no time to make sure

    def differences(self, findings: Sequence[Suspicion]) -> list[Difference]:
        """One for each function, and one more if a test asks for that."""
        chosen = self._chosen(findings)
        if not chosen:
            return []
        cases = list(dict.fromkeys(each.case for each in chosen))
        earlier = {case: [len(runs) for runs in case.runs] for case in cases}
        pins = self._pins(chosen)
        files = {path: each.file.encode() for path, each in pins.values()}
        named = [*dict.fromkeys(case.trace.test.partition("::")[0] for case in cases), *files]
        passing: list[frozenset[str]] = [frozenset(), frozenset()]
        repeated: set[WatchedCall] = set()
        with contextlib.ExitStack() as stack, contextlib.suppress(BudgetSpent):
            suites = [stack.enter_context(self.open_suite(side, files, named)) for side in SIDES]
            run_cases(suites, cases, self.deadline.share(0.7), self.workers)
            cases = [case for case in cases if all(len(case.runs[side]) > earlier[case][side] for side in SIDES)]
            repeated.update(cases)
            for _ in range(_REPEATS):
                differing = [case for case in cases if case.steady_mismatches]
                run_cases(suites, differing, self.deadline.share(0.2), self.workers, is_repeat=True)
            names = {path: [each.name] for (found, _), (path, each) in pins.items() if self._stands(found)}
            passing = self._passing(suites, names) if names else passing
        shown: dict[_Key, Difference] = {}
        for each in chosen:
            if each.case in repeated and self._stands(each):
                tried = [self._tried(each, side, pins, passing) for side in SIDES]
                shown.setdefault(_key(each), _written(each, tried))
            elif each.case not in repeated and not each.asked_by:
                self.unsettled.add(each.cause.function)
        self.unsettled -= {function for function, is_asked in shown if not is_asked}
        return list(shown.values())

    def _stands(self, finding: Suspicion) -> bool:
        return finding.mismatch in finding.case.steady_mismatches

    def _chosen(self, findings: Sequence[Suspicion]) -> list[Suspicion]:
        """A few for each cause, as unlike as they come."""
        by_cause: dict[_Key, dict[object, dict[str, Suspicion]]] = {}  # and then by place, and by test
        for each in findings:
            alike = by_cause.setdefault(_key(each), {}).setdefault((each.mismatch.how, each.mismatch.spot), {})
            alike.setdefault(each.case.trace.test, each)
        unexplained, explained = ([key for key in by_cause if key[1] is wanted] for wanted in (False, True))
        keys = (*unexplained[: 4 * MOST_SHOWN], *explained[:MOST_SHOWN])
        self.unsettled.update(function for function, _ in unexplained[4 * MOST_SHOWN :])
        spread = (interleave(*(alike.values() for alike in by_cause[key].values())) for key in keys)
        return sorted((each for found in spread for each in islice(found, _MOST_ATTEMPTS)), key=lambda each: each.rank)

    def _pins(self, findings: Sequence[Suspicion]) -> dict[tuple[Suspicion, int], tuple[str, PinningTest]]:
        """Each with the path of its file."""
        pins: dict[tuple[Suspicion, int], tuple[str, PinningTest]] = {}
        for each, side in ((each, side) for each in findings if not each.asked_by for side in SIDES):
            path = each.case.trace.function.partition("::")[0]
            if made := self.tests.content(path) and pin(each.case, each.mismatch, side, self.tests.tree(path)):
                pins[each, side] = str(PurePosixPath(path).with_name(f"test_heldout_pin_{len(pins)}.py")), made
        return pins

    def _passing(self, suites: Sequence[WatchedSuite], names: Mapping[str, list[str]]) -> list[frozenset[str]]:
        def on(suite: WatchedSuite) -> frozenset[str]:
            answer = suite.ask({"do": "changed", "names": names, "new_data": []}, self.deadline.share(0.4)).answer
            judged = read_judged(answer)
            return judged.passed if judged.whole else frozenset()

        with ThreadPoolExecutor(self.workers) as threads:
            return list(threads.map(on, suites))

    def _tried(
        self,
        finding: Suspicion,
        side: int,
        pins: Mapping[tuple[Suspicion, int], tuple[str, PinningTest]],
        passing: list[frozenset[str]],
    ) -> str | None:
        """The source of a test that was seen to pass on its own side only."""
        if (finding, side) not in pins:
            return None
        path, made = pins[finding, side]
        if [f"{path}::{made.name}" in each for each in passing] != [each == side for each in SIDES]:
            return None
        return next((form for form in made.forms if not Wording(finding.case).holds_a_secret(form)), None)


def _key(finding: Suspicion) -> _Key:
    return finding.cause.function, finding.asked_by is not None


def _written(finding: Suspicion, tests: Sequence[str | None]) -> Difference:
    wording, cause = Wording(finding.case), finding.cause
    before, after = wording.answers(finding.mismatch)
    return Difference(
        path=cause.function.paths[HEAD],
        function=cause.function.name,
        line=cause.hunk.line,
        call=wording.call,
        base=before,
        head=after,
        kind=finding.shift,
        explained=finding.asked_by is not None,
        asked_by=finding.asked_by,
        test=finding.case.trace.test,
        test_of_base=tests[BASE],
        test_of_head=tests[HEAD],
    )
