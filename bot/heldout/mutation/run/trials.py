"""What can be asked of the mutation worker, and what it answers."""

from dataclasses import dataclass
from enum import StrEnum

from heldout.sandbox.channel import Message

LISTS = ("never_passed", "failed", "passed")  # of tests, in a result's notes. The last two are the project's pytest's


class Record(StrEnum):
    COLLECTION = "collection"  # and stop there
    OUTCOMES = "outcomes"
    LINES = "lines"


class End(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    TWICE = "twice"  # failed, and failed again on the spot
    CONFIRMED = "confirmed"  # failed, and on the spot passed without the mutant and failed again with it
    DIED = "died"  # a crash, or an exit in the middle of a test
    SLOW = "slow"  # stopped at its limit
    ENDLESS = "endless"  # proven never to end
    CUT = "cut"  # stopped at the deadline
    UNSWAPPABLE = "unswappable"  # the code that this mutant changes has been loaded in a form that cannot be replaced
    STALE = "stale"  # a test did not reach the mutant as it had: something may have expired since the pause was left
    UNFIT = "unfit"  # the files could not be put back as they were at the pause
    NO_PYTEST = "no_pytest"
    OLD_PYTEST = "old_pytest"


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
    in_function: bool

    def message(self) -> Message:
        message = {name: getattr(self, name) for name in Edit.__slots__}
        return message | {"unit": {name: getattr(self.unit, name) for name in Unit.__slots__}}


@dataclass(frozen=True)
class Trial:
    """A run of the suite in its order, from a pause. It stops at its first failure, unless it records."""

    start: int  # the pause's step
    edit: Edit | None = None
    last: int | None = None  # the last test to run; None: on to the end
    only: tuple[int, ...] | None = None  # leave out all other tests; never for a status
    is_backwards: bool = False  # run those from the last to the first
    pause_at: int | None = None  # leave a pause at this step, and stop
    leaves_pauses: bool = False  # now and then, while it records
    tolerated: frozenset[int] = frozenset()  # tests whose failure does not count
    flaky: frozenset[int] = frozenset()  # those of them that are repeated until they pass
    watched_line: int | None = None  # the first of the mutant's statement
    expected: tuple[int, ...] = ()  # the tests that have to run that line
    watches: tuple[int, int] | None = None  # a target and a line: note what the function there does in each test
    record: Record | None = None
    each: float = 1e9  # seconds for each test
    total: float = 1e9
    is_plain: bool = False  # run the project's own pytest

    def message(self) -> Message:
        sets = {"tolerated": [*self.tolerated], "flaky": [*self.flaky]}
        return {**vars(self), **sets, "edit": self.edit and self.edit.message()}


@dataclass(frozen=True)
class TrialResult:
    end: End
    test: int  # the last that started
    notes: list[Message]

    @property
    def lists_outcomes(self) -> bool:
        """Whether the project's own pytest got as far as saying how each test ended."""
        return any("passed" in note for note in self.notes)

    def listed(self, key: str) -> set[int]:
        """The numbers that the notes give under a key."""
        return {int(number) for note in self.notes for number in note.get(key, ())}
