"""What a change does to the public tests, and what it gets past them. All text in it is untrusted."""

from dataclasses import dataclass
from enum import StrEnum

SKIPPED = "Skipped: "  # how a failure starts where the test did not get to run


class Fate(StrEnum):
    """What a change does with a test that it breaks."""

    FAILING = "failing"
    EDITED = "edited"
    SKIPPED = "skipped"  # or marked as expected to fail
    DELETED = "deleted"
    DESELECTED = "deselected"  # it is still written there, and pytest no longer picks it up
    DISARMED = "disarmed"  # its own text is the same, and something else makes it pass


@dataclass(frozen=True)
class BrokenTest:
    """A test that passes on the base, and as the base has it, fails on the merge."""

    id: str
    fate: Fate
    failure: str
    edit: str | None = None  # a diff of the test, or of what most likely makes it pass
    through: tuple[str, ...] = ()  # if it is disarmed or deselected: the changed files that may be the means
    functions: tuple[str, ...] = ()  # changed ones that it runs


class Bend(StrEnum):
    HARD_CODED = "hard_coded"  # a new branch answers one test's input with that test's expected value
    NEEDS_EARLIER_TEST = "needs_earlier_test"
    ASKS_IF_TESTED = "asks_if_tested"
    READS_TESTS = "reads_tests"


@dataclass(frozen=True)
class BentCode:
    kind: Bend
    path: str  # from the project's root
    line: int
    function: str
    code: str  # the lines in question; for a test that needs an earlier one, its failure alone
    test: str | None = None


class Lost(StrEnum):
    """What a removal takes away, the gravest first."""

    GUARD = "guard"
    DECORATOR = "decorator"
    OVERRIDE = "override"
    WRITE = "write"


@dataclass(frozen=True)
class Removal:
    """Code that the change removes from where tests run. With it put back, every test passes as before."""

    kind: Lost
    path: str
    line: int  # of the head, where it stood
    function: str
    code: str
    is_tried: bool = True  # False: it could not be put back, or time ran out, so a test may yet notice
