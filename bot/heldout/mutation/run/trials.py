"""What can be asked of the mutation worker, and what it answers."""

from dataclasses import dataclass
from enum import StrEnum

from heldout.sandbox.channel import Message

COLLECTING = -1  # in place of a test's number: no test had started, or it is one that only the mutant has
# Of tests: those that failed and were tolerated; those that failed and passed in the project's own pytest.
LISTS = ("excused", "failed", "passed")


class Stage(StrEnum):
    """The point of a pytest run that a trial starts from. Each is slower than the last, and assumes less."""

    HOT = "hot"  # after collection, with the mutant swapped into live functions
    COLD = "cold"  # just before the first mutated file is imported
    FRESH = "fresh"  # a new process


class Recording(StrEnum):
    OUTCOMES = "outcomes"
    LINES = "lines"


class End(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    TWICE = "twice"  # failed, and failed again when it was repeated in the same process
    CONFIRMED = "confirmed"  # the reused process saw it fail with the mutant, pass without, and fail with it again
    DIED = "died"  # a crash, or an exit in the middle of a test
    SLOW = "slow"  # stopped at its limit
    ENDLESS = "endless"  # stopped at its limit, and proven never to end
    SKIPPED = "skipped"  # a test that the baseline ran was skipped, perhaps for want of one that was left out
    DIVERGED = "diverged"  # it would have had to run more than the chosen tests
    UNSWAPPABLE = "unswappable"  # this mutant cannot start from `Stage.HOT`


@dataclass(frozen=True, slots=True)
class Unit:
    """The smallest stretch of a file around an edit that compiles by itself, once `header` stands before it."""

    start: int
    end: int
    line: int
    header: str
    function: str | None  # its name, if it is a function


@dataclass(frozen=True, slots=True)
class Edit:
    """A replacement in one target file. Offsets count characters."""

    target: int
    start: int
    end: int
    text: str
    unit: Unit

    def message(self) -> Message:
        unit = {name: getattr(self.unit, name) for name in Unit.__slots__}
        return {"target": self.target, "start": self.start, "end": self.end, "text": self.text, "unit": unit}


@dataclass(frozen=True)
class Trial:
    """One run of tests, numbered in the suite's order. It stops at its first failure, unless it records."""

    stage: Stage
    edit: Edit | None
    tests: tuple[int, ...] | None  # None: the whole suite
    last: int | None = None  # of the whole suite, the last test to run
    reuse: bool = False  # in the process that is kept for hunting, instead of a new fork
    twice: bool = False  # repeat a failed test on the spot
    watch: bool = False  # digest shared state. Once that differs from the baseline's, run every later test as well
    chosen_only: bool = False  # stop there instead
    thorough: bool = False  # collect garbage at the end, which turns leaks into warnings
    tolerated: frozenset[int] = frozenset()  # whose failure does not count
    record: Recording | None = None
    each: float | None = None  # seconds for each test; None: the plan's
    slack: float = 0  # added to the plan's
    total: float = 1e9
    plain: tuple[Edit, ...] | None = None  # run the project's own pytest, with all of these in place
    kills: tuple[tuple[int, Edit], ...] = ()  # before each of these tests, run it with its mutant in a fork

    def message(self) -> Message:
        return {
            **vars(self),
            "do": "trial",
            "edit": self.edit and self.edit.message(),
            "tolerated": [*self.tolerated],
            "plain": self.plain and [edit.message() for edit in self.plain],
            "kills": [(test, edit.message()) for test, edit in self.kills],
        }


@dataclass(frozen=True)
class TrialResult:
    end: End
    test: int  # the last that started
    seconds: float
    notes: list[Message]

    @property
    def failed(self) -> bool:
        return self.end in (End.FAILED, End.TWICE, End.CONFIRMED, End.DIED, End.ENDLESS)

    def listed(self, key: str) -> set[int]:
        """The numbers that the notes give under a key."""
        return {int(number) for note in self.notes for number in note.get(key, ())}
