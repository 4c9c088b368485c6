"""What the suite does with no mutant: which tests pass, and when each line is first reached."""

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from heldout.model.public_tests import SKIPPED
from heldout.model.score import Score
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.run.blocked_writes import BlockedWrite
from heldout.sandbox.channel import Message
from heldout.worker.mutation.setting import BEFORE_IMPORT, COLLECTED, NEW_PROCESS, STEPS_A_TEST

Line = tuple[int, int]  # a target's number, and a line of it or an `attribute_line`


class Health(StrEnum):
    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"
    FLAKY = "flaky"
    FATAL = "fatal"  # it hangs, or ends the process


@dataclass
class TestFacts:
    __test__ = False

    key: str  # the same in every run, unlike some node ids
    nodeid: str
    file: str = ""  # in which it is written, from the project's root
    health: Health = Health.SKIPPED
    error: str = ""  # why it failed, or was skipped
    seconds: float = 0.0
    chancy: bool = False  # it uses threads, sockets, processes or randomness
    excuse: str = ""  # how it differs between heldout and the project's own pytest
    passes_plainly: bool = False  # under the project's own pytest, though it does not here

    @property
    def function(self) -> str:
        """Its node id without the parameters."""
        return self.key.rpartition("#")[0]

    @property
    def is_skipped(self) -> bool:
        """As opposed to not run, or expected to fail."""
        return self.health is Health.SKIPPED and self.error.startswith(SKIPPED)


@dataclass
class Baseline:
    """What the suite does with no mutant. Sets of tests are integers with one bit for each test."""

    tests: list[TestFacts] = field(default_factory=list)
    collect_errors: dict[str, str] = field(default_factory=dict)  # each file's error
    skipped_files: dict[str, str] = field(default_factory=dict)  # as a whole, while they were imported; with why
    deselected: set[str] = field(default_factory=set)  # node ids
    test_files: set[str] = field(default_factory=set)
    is_partial: bool = False  # pytest collects more tests than these
    startup: float = 0  # seconds until the first test
    steps: list[tuple[int, float]] = field(default_factory=list)  # each, with the seconds from the first test to it
    last_pause: int = 1 << 62  # after this step, the tests have changed something that cannot be put back
    memory: int = 0
    preload: list[str] = field(default_factory=list)  # the modules that a run imports
    patterns: list[object] = field(default_factory=list)  # the regular expressions that collection compiles

    arcs: dict[int, set[tuple[int, int]]] = field(default_factory=dict)
    at_import: set[Line] = field(default_factory=set)
    shaping: set[int] = field(default_factory=set)  # targets that collection used in a way that cannot be traced
    first_step: dict[Line, int] = field(default_factory=dict)
    by_line: dict[Line, int] = field(default_factory=dict)
    in_test: dict[Line, int] = field(default_factory=dict)  # as `by_line`, but not for using what a fixture made
    by_file: dict[int, int] = field(default_factory=dict)  # tests that may depend on any line of a target
    modules: dict[str, str] = field(default_factory=dict)

    inputs: set[str] = field(default_factory=set)  # files outside the project that were read
    shares: bool = False  # the tests use a file or a port that other workers can reach
    remote: bool = False  # a test talks to a server that it did not start
    chancy_collection: bool = False
    needs_coverage: bool = False  # the project's own pytest fails a run that covers too little
    fails_as_a_whole: bool = False  # pytest does, with no failing test
    threads_end: bool = True  # the tests leave no thread that would keep the process alive
    blocked: dict[str, BlockedWrite] = field(default_factory=dict)  # by the test or file that failed after it
    _running: dict[tuple[int, range], int] = field(default_factory=dict)

    def add_arcs(self, numbers: Iterable[int]) -> set[Line]:
        """Take in a worker's flat list of arcs, and give back its lines."""
        stream = map(int, numbers)
        lines = set()
        for target, start, end in zip(stream, stream, stream, strict=True):
            if start:
                self.arcs.setdefault(target, set()).add((start, end))
            if end > 0 or not start:
                lines.add((target, end))
        return lines

    def running(self, target: int, lines: Iterable[int]) -> int:
        """The tests that were seen to run one of these lines."""
        if not isinstance(lines, range):
            return _tests_at(self.by_line, target, lines)
        if (target, lines) not in self._running:  # a statement, which may be a table with thousands of mutants
            self._running[target, lines] = _tests_at(self.by_line, target, lines)
        return self._running[target, lines]

    def running_or_using(self, candidate: Candidate) -> int:
        """The tests that run a mutant's statement, or a line that uses what it defines."""
        target = candidate.edit.target
        return self.running(target, candidate.lines) | self.running(target, candidate.related)

    def reaching(self, candidate: Candidate) -> int:
        """The tests that may run a mutant's statement, seen or not."""
        target = candidate.edit.target
        return self.running(target, candidate.lines) | self.by_file.get(target, 0)

    def sure_to_run(self, candidate: Candidate) -> tuple[int, ...]:
        """The tests that ran a mutant's statement themselves, and owe nothing to chance or to another process."""
        tests = members(self.in_test.get((candidate.edit.target, candidate.lines.start), 0))
        return tuple(test for test in tests if not self.tests[test].chancy)

    def ran_at_import(self, candidate: Candidate) -> bool:
        return any((candidate.edit.target, line) in self.at_import for line in candidate.lines)

    def acts_early(self, candidate: Candidate) -> bool:
        """Whether a mutant may take effect before any test starts."""
        return self.ran_at_import(candidate) or candidate.edit.target in self.shaping or not candidate.traceable

    def fork_step(self, candidate: Candidate) -> int:
        """The last step up to which a run with the mutant is the same as one without."""
        if self.acts_early(candidate):
            return min(BEFORE_IMPORT, self.last_pause)
        target = candidate.edit.target
        steps = [self.first_step.get((target, line), self.last_pause) for line in candidate.lines]
        if unseen := self.by_file.get(target):
            steps.append(next(members(unseen)) * STEPS_A_TEST)
        return min(self.last_pause, *steps)

    def seconds_before(self, step: int) -> float:
        if step < COLLECTED:
            return 0 if step == NEW_PROCESS else self.startup / 2
        known = bisect.bisect_right(self.steps, step, key=lambda each: each[0])
        return self.startup + (self.steps[known - 1][1] if known else 0)

    def names(self, tests: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.tests[number].nodeid for number in sorted(tests))

    def having(self, *healths: Health) -> frozenset[int]:
        return frozenset(number for number, test in enumerate(self.tests) if test.health in healths)

    @property
    def seconds(self) -> float:
        """About what a plain run takes."""
        return self.startup + sum(test.seconds for test in self.tests)

    @property
    def score(self) -> Score:
        """The public score, without skips and expected failures. A file that cannot be collected is one failure."""
        passed = len(self.having(Health.PASSED, Health.FLAKY)) + sum(test.passes_plainly for test in self.tests)
        return Score(passed, passed + len(self.failing_by_themselves) + len(self.collect_errors))

    @property
    def failing_by_themselves(self) -> list[TestFacts]:
        return [test for test in self.tests if test.health in (Health.FAILED, Health.FATAL) and not test.excuse]

    @property
    def skipped(self) -> dict[str, str]:
        """Each test or file that was seen to be skipped, with the reason. An expected failure is none."""
        tests = {test.nodeid: test.error for test in self.tests if test.is_skipped and not test.excuse}
        return self.skipped_files | tests

    def plan(self) -> Message:
        """What the worker needs to know for trials."""
        return {
            "keys": [test.key for test in self.tests],
            "nodeids": [test.nodeid for test in self.tests],
            "seconds": [test.seconds for test in self.tests],
            "chancy": [number for number, test in enumerate(self.tests) if test.chancy],
            "fatal": sorted(self.having(Health.FATAL)),
            "partial": self.is_partial,
            "collect_errors": list(self.collect_errors),
            "lasting": self.shares,
            "judged_whole": not (self.fails_as_a_whole or self.is_partial),
            "memory": self.memory and max(3 << 30, 4 * self.memory),
            "threads_end": self.threads_end,
            "preload": self.preload,
            "patterns": self.patterns,
        }


def _tests_at(by_line: dict[Line, int], target: int, lines: Iterable[int]) -> int:
    tests = 0
    for line in lines:
        tests |= by_line.get((target, line), 0)
    return tests


def members(tests: int) -> Iterator[int]:
    """The numbers in a set of tests, in the suite's order."""
    return (number for number, bit in enumerate(reversed(bin(tests))) if bit == "1")
