"""What the suite does with no mutant: which tests pass, what each reaches, and what each leaves behind."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from heldout.model.score import Score
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.run.blocked_writes import BlockedWrite
from heldout.mutation.run.trials import Stage
from heldout.sandbox.channel import Message

Line = tuple[int, int]  # a target's number, and a line of it or an `attribute_line`

_SERVER_SECONDS = 1  # a server's wait for a free core counts as the test's own time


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
    health: Health = Health.SKIPPED
    error: str = ""  # why it failed
    seconds: float = 0.0
    state: str = ""  # the digest of shared state after it; empty if that cannot be seen, or was not looked at
    stretch: range = range(0)  # the tests between the last look at shared state before it and the first after it
    writes: bool = False  # its stretch changes shared state
    path: int = 0  # a hash of the arcs that it ran
    chancy: bool = False
    exclusive: bool = False  # it uses something that all workers share
    remote: bool = False  # it talks to a server, whose state cannot be seen or put back
    excuse: str = ""  # how it differs between heldout and the project's own pytest
    passes_plainly: bool = False  # under the project's own pytest, though it does not here

    @property
    def may_write(self) -> bool:
        """In a longer stretch, one test may undo what another did."""
        return self.writes or len(self.stretch) > 1


@dataclass
class Baseline:
    """What the suite does with no mutant. Sets of tests are integers with one bit for each test."""

    tests: list[TestFacts]
    stages: list[Stage]  # those that work for this suite, quickest first
    collect_errors: dict[str, str]  # each file's error
    startup: float  # seconds until the first test
    tidy_first: bool
    one_at_a_time: bool  # collection itself uses something that all workers share
    chancy_collection: bool
    judged_whole: bool  # pytest may fail a run in which every test passes
    test_files: set[str]
    loaded: set[int]  # targets that collection imported
    shaping: set[int]  # targets that collection used in a way that cannot be traced
    preload: dict[Stage, list[str]]
    patterns: list[object]  # the regular expressions that collection compiled
    arcs: dict[int, set[tuple[int, int]]] = field(default_factory=dict)
    at_import: set[Line] = field(default_factory=set)
    by_line: dict[Line, int] = field(default_factory=dict)
    by_file: dict[int, int] = field(default_factory=dict)  # tests that may depend on any line of a target
    # Tests that run after a shared fixture has run a line, or a test has read a target as text. Either may be kept
    # where no digest looks, as in a database or a library's cache.
    after_line: dict[Line, int] = field(default_factory=dict)
    after_read: dict[int, int] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)  # files outside the project that were read
    remote: bool = False  # a test talks to a server that it did not start
    fails_as_a_whole: bool = False  # the project's own pytest was seen to, with no failing test
    memory: int = 0
    threads_end: bool = True  # the tests leave no thread that would keep the process alive
    is_partial: bool = False  # pytest collects more tests than these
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

    def downstream(self, candidate: Candidate) -> int:
        """The tests that may notice a mutant without running it, and without a change in the state that is seen."""
        return self.after_read.get(candidate.edit.target, 0) | self._after_fixture(candidate)

    def _after_fixture(self, candidate: Candidate) -> int:
        return _tests_at(self.after_line, candidate.edit.target, candidate.lines) if self.after_line else 0

    def ran_at_import(self, target: int, lines: Iterable[int]) -> bool:
        return any((target, line) in self.at_import for line in lines)

    def acts_early(self, candidate: Candidate) -> bool:
        """Whether a mutant may take effect before any test starts, and so has to be in place from the import."""
        target = candidate.edit.target
        return self.ran_at_import(target, candidate.lines) or target in self.shaping or not candidate.traceable

    def can_replay(self, candidate: Candidate, test: int) -> bool:
        """Whether a fork can repeat a kill: the mutant can be swapped in, and acts in that test alone."""
        return (
            Stage.HOT in self.stages
            and not (self.remote or self.tests[test].chancy)
            and candidate.in_function
            and candidate.edit.target in self.loaded
            and not (self.acts_early(candidate) or self._after_fixture(candidate))
            and not self.by_file.get(candidate.edit.target, 0) >> test & 1  # it needs the mutant on the disk
            and bool(self.running(candidate.edit.target, candidate.lines) >> test & 1)
        )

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

    def plan(self) -> Message:
        """What the worker needs to know for trials."""
        return {
            "keys": [test.key for test in self.tests],
            "nodeids": [test.nodeid for test in self.tests],
            "skipped": sorted(self.having(Health.SKIPPED)),
            "fatal": sorted(self.having(Health.FATAL)),
            "partial": self.is_partial,
            "states": [test.state for test in self.tests],
            # Passing one of these only puts a mutant aside for a longer look, so they can be tight.
            "remote": self.remote,
            "limits": [0.06 + 5 * test.seconds + (_SERVER_SECONDS if test.remote else 0) for test in self.tests],
            "collection": 0.5 + 3 * self.startup,
            "left_out": sorted(
                self.having(Health.FATAL) | {n for n in self.having(Health.FAILED) if not self.tests[n].may_write}
            ),
            "exclusive": [number for number, test in enumerate(self.tests) if test.exclusive],
            "collect_errors": list(self.collect_errors),
            "memory": self.memory and max(3 << 30, 4 * self.memory),
            "threads_end": self.threads_end,
            "tidy_first": self.tidy_first,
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
