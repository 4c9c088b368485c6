"""Mutants, and what running them showed. Paths are relative to the project's root."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from heldout.model.public_tests import BentCode, Removal
from heldout.model.score import Score

OTHER_PLATFORM = "for another platform or version of Python"
DEFENSIVE = "a defensive test"  # an aside that a run can refute
MOST_SHOWN = 43  # survivors in a comment, with those in its fold
CUT = "…"  # in a mutant's `before` and `after`, for the far part of a long line
UNMADE = "the time budget was spent before its mutants were made"  # why a file is skipped
# A mutant's `reason`, where a second look changed its status or could not be had.
CAUGHT_BY_PYTEST = "heldout's own run missed it, and the project's own pytest caught it"
UNCONFIRMED = "the project's own pytest could not confirm it, since that does not finish even with no mutant"


class MutantStatus(StrEnum):
    KILLED = "killed"
    TIMEOUT = "timeout"
    SURVIVED = "survived"
    NO_COVERAGE = "no_coverage"
    IGNORED = "ignored"
    NOT_RUN = "not_run"
    ERROR = "error"  # it ran, and heldout cannot tell

    @property
    def caught(self) -> bool:
        return self in (MutantStatus.KILLED, MutantStatus.TIMEOUT)

    @property
    def missed(self) -> bool:
        return self in (MutantStatus.SURVIVED, MutantStatus.NO_COVERAGE)


class Impact(StrEnum):
    """What a survivor was seen to do to its function, in some of the tests that run it."""

    OUTWARD = "outward"  # the function gives back, stores or calls something else, and no test checks that
    NONE = "none"  # it never changes a value, so the tests lack the input on which it would
    INWARD = "inward"  # it changes a variable or a branch, and the function still does the same


@dataclass(frozen=True, order=True, slots=True)
class Position:
    """A place in a file. Both count from 1, the column in characters."""

    line: int
    column: int


@dataclass(frozen=True, slots=True)
class Mutant:
    id: str
    path: str
    function: str  # dotted name of the enclosing function or class, or "<module>"
    operator: str
    start: Position
    end: Position  # exclusive
    original: str
    replacement: str
    status: MutantStatus = MutantStatus.NOT_RUN
    before: str = ""  # the whole lines that hold `original`
    after: str = ""  # the same lines, mutated
    reason: str | None = None  # why it is ignored, was not run, has no verdict, or was judged again
    tests: tuple[str, ...] = ()  # for a survivor: the first few tests that run its statement
    newly_missed: bool = False  # on an untouched line: the base's tests caught it and the head's do not
    aside: str | None = None  # why it is of little interest as a survivor, and so only counted
    effect: str | None = None  # of a survivor, on a request or a write in its tests. Empty: none; None: not looked for
    impact: Impact | None = None  # of a survivor. None: not watched, or not steady
    killer: str | None = field(default=None, compare=False)  # one test that fails with it; runs may differ


class Weakness(StrEnum):
    NOT_RUN = "not_run"  # no test runs this
    PARTLY_RUN = "partly_run"  # no test runs some lines or branches
    UNCHECKED = "unchecked"  # tests run this and check nothing
    PARTLY_CHECKED = "partly_checked"  # tests run all of it and miss some mutants


@dataclass(frozen=True)
class UnrunLines:
    first: int
    last: int
    source: str  # its start


@dataclass(frozen=True)
class WeakArea:
    path: str
    function: str
    line: int
    weakness: Weakness
    survivors: int
    caught: int
    uncovered_lines: tuple[int, ...]
    uncovered_branches: tuple[tuple[int, int], ...]  # (from line, to line); a negative target leaves the function
    other_platform: bool = False  # all that is wrong is that its lines for another platform or Python never run
    unrun: tuple[UnrunLines, ...] = ()  # `uncovered_lines`, in ranges


@dataclass(frozen=True)
class FunctionCoverage:
    """A function in scope, whatever its mutants showed."""

    path: str
    function: str
    line: int
    entered: bool  # some test runs some of it
    uncovered_lines: tuple[int, ...] = ()
    uncovered_branches: tuple[tuple[int, int], ...] = ()
    unrun: tuple[UnrunLines, ...] = ()


@dataclass(frozen=True)
class SkippedFile:
    path: str
    reason: str


@dataclass(frozen=True)
class Unmutated:
    """A changed statement that got no mutant."""

    path: str
    line: int
    reason: str


@dataclass(frozen=True)
class SetAside:
    """Changed code of the product that the change itself keeps from being mutated."""

    path: str
    how: str
    mutants: int  # where the file cannot be parsed, its changed lines


@dataclass(frozen=True)
class FailingTest:
    name: str
    error: str  # the test's own words: untrusted


@dataclass(frozen=True)
class DifferingTest:
    """A test that ends one way under heldout, and another under the project's own pytest."""

    name: str
    how: str  # a sentence, less its subject


@dataclass(frozen=True)
class MutationDetail:
    """What a reader needs to know beside the mutants themselves."""

    skipped: tuple[SkippedFile, ...] = ()
    failing_tests: tuple[str, ...] = ()  # fail with no mutant applied, so they judge none
    flaky_tests: tuple[str, ...] = ()  # likewise left out
    shard: tuple[int, int] | None = None
    scope: str = ""  # digest of every mutant in scope, by which shards recognise each other
    functions: tuple[FunctionCoverage, ...] = ()
    failures: tuple[FailingTest, ...] = ()  # the first of `failing_tests`, with their errors
    set_aside: tuple[SetAside, ...] = ()
    uncompared: int = 0  # mutants that a weakened test may have caught, and that time did not reach
    unmutated: tuple[Unmutated, ...] = ()
    differing_tests: tuple[DifferingTest, ...] = ()
    comparison_problem: str | None = None  # why weakened tests could not be compared with the base's at all
    pytest_args: tuple[str, ...] = ()  # beyond those in the config, which a command needs to repeat the run
    new_failing_tests: tuple[str, ...] = ()  # those of `failing_tests` that the change adds or edits
    bent: tuple[BentCode, ...] = ()
    removals: tuple[Removal, ...] = ()

    @property
    def has_unmade(self) -> bool:
        return any(each.reason == UNMADE for each in self.skipped)


@dataclass(frozen=True)
class MutationResult:
    public: Score
    mutants: tuple[Mutant, ...]
    weak_areas: tuple[WeakArea, ...]  # weakest first
    detail: MutationDetail


def mutation_score(mutants: Iterable[Mutant]) -> Score:
    """Caught mutants, out of those that have a verdict."""
    statuses = [mutant.status for mutant in mutants]
    caught = sum(status.caught for status in statuses)
    return Score(caught, caught + sum(status.missed for status in statuses))


def nearest_first(mutant: Mutant, tests: Iterable[str]) -> tuple[str, ...]:
    """Order tests by how much of their names they share with the mutant's function, its line and its file."""

    def words(text: str) -> set[str]:
        return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]{2,}", text)} - {"test", "self", "py"}

    function, line, file = words(mutant.function), words(mutant.before), words(mutant.path.rpartition("/")[2])

    def closeness(test: str) -> int:
        own = words(test.partition("[")[0])
        return 3 * len(own & function) + 2 * len(own & file) + len(own & line)

    return tuple(sorted(tests, key=lambda test: -closeness(test)))


# Losing a whole statement, result or branch is nearly always a gap. One more of a number, or other text, seldom is.
_MOST_TELLING_FIRST = (
    *("statement", "return", "branch", "condition", "boolean", "negation", "loop", "keyword", "handler", "match"),
    *("comparison", "arithmetic", "assignment", "argument", "type", "context", "constant", "number"),
)
_BY_IMPACT = (Impact.OUTWARD, None, Impact.NONE, Impact.INWARD)


def most_telling_first(mutants: Iterable[Mutant]) -> list[Mutant]:
    """The survivors among them, by what runs have shown, and then by their operator."""

    def rank(mutant: Mutant) -> tuple[bool, int, int, int, str, Position, str]:
        known = mutant.operator in _MOST_TELLING_FIRST
        order = _MOST_TELLING_FIRST.index(mutant.operator) if known else len(_MOST_TELLING_FIRST)
        effect, impact = 1 if mutant.effect is None else 0 if mutant.effect else 2, _BY_IMPACT.index(mutant.impact)
        return not mutant.newly_missed, effect, impact, order, mutant.path, mutant.start, mutant.id

    return sorted((each for each in mutants if each.status is MutantStatus.SURVIVED), key=rank)


def telling_survivors(mutants: Iterable[Mutant]) -> list[Mutant]:
    """One survivor a line, the most telling first, and none that is set aside."""
    by_line: dict[tuple[str, int], Mutant] = {}
    for mutant in most_telling_first(each for each in mutants if not each.aside):
        by_line.setdefault((mutant.path, mutant.start.line), mutant)
    return list(by_line.values())
