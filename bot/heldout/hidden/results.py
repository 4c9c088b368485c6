"""What running hidden cases showed. Everything here is private, but for `Label`'s category and hint."""

from dataclasses import dataclass, field
from enum import StrEnum

from heldout.errors import MeasureError
from heldout.model.hidden import Delivery, Doubt, FailureKind


class CannotStart(MeasureError):
    """No case could be tried on this version's own code. The message is heldout's own, so it may be published."""


class Kind(StrEnum):
    PYTEST = "pytest"
    DATA = "data"
    ORACLE = "oracle"


@dataclass(frozen=True)
class Label:
    category: str | None = None
    hint: str | None = None
    issue: int | None = None
    regression: bool | None = None  # it protects existing behaviour, so it needs no calibration


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # or expected to fail
    MISSING = "missing"  # the case, or what it calls, was not there
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    NOT_STARTED = "not_started"  # the project's code failed while it was being imported


class Obstacle(StrEnum):
    """What kept a case from reaching the code that it is about."""

    FIXTURE = "fixture"  # or the case's own lines, before they called anything of the project's
    IMPORT = "import"
    SERVICE = "service"  # or a variable of the environment, which usually says where one is
    SKIP = "skip"


@dataclass(frozen=True)
class CaseResult:
    id: str  # the case's id, and for a parametrized test its `[parameters]`
    case: str  # the id of the listed case that it comes from
    kind: Kind
    outcome: Outcome
    label: Label = Label()
    # Why it did not pass. The code under test can write to it.
    detail: str = ""
    collected: bool = True  # False: its file or its parameters could not be collected, and it stands for them all
    obstacle: Obstacle | None = None
    unwritten: bool = False  # it lacks a name that the base's code does not have either
    hurried: bool = False  # it timed out, with only a part of its time
    raised: bool = False  # it failed with an exception, rather than with a wrong answer
    missing: str | None = None  # what it named of the project's and did not find: `shop.till:Till`, or `refund`
    in_fixture: bool = False  # the error arose in a fixture or in a helper among the tests, or came through one
    own_fixtures: bool = False  # it ran with the change's fixtures, since the base's could not set it up
    excusable: bool = False  # a wrong answer, a name that the product lacks, its own exception, or a marked skip
    disarmed: bool = False  # it passes as the base sets it up, and this is its failure as the change does
    seconds: float = field(default=0, compare=False)  # what the run of its whole file took

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASSED

    @property
    def reached(self) -> bool:
        """Whether the outcome says anything about the code."""
        return self.obstacle is None and self.outcome is not Outcome.NOT_STARTED

    @property
    def failure_kind(self) -> FailureKind:
        """How it failed, given that it did."""
        if self.missing:
            return FailureKind.NAME_NOT_FOUND
        if not self.reached or self.outcome in (Outcome.SKIPPED, Outcome.MISSING):
            return FailureKind.NOT_SET_UP
        if self.outcome is Outcome.TIMED_OUT:
            return FailureKind.TIMED_OUT
        if self.raised or self.outcome is Outcome.CRASHED:
            return FailureKind.RAISED
        return FailureKind.NOT_SET_UP if self.in_fixture else FailureKind.WRONG_ANSWER

    @property
    def is_skipped(self) -> bool:
        return self.outcome is Outcome.SKIPPED

    @property
    def lacks_a_name(self) -> bool:
        return bool(self.missing or self.unwritten)

    @property
    def file(self) -> str:
        return self.case.partition("::")[0]


@dataclass(frozen=True, repr=False)
class Repeat:
    """A run that is made again, for the sake of some of its results."""

    ids: frozenset[str]
    hash_seed: int = 0
    # On the base a shortened time would excuse a failure. On the head it only hurries a refusal that is due already.
    on_base: bool = False
    watch_outside: bool = False  # it may excuse a failure, so the code is traced for failures of the outside

    @property
    def files(self) -> set[str]:
        return {id.partition("::")[0] for id in self.ids}


class Standing(StrEnum):
    """A case's result on the head, beside its result on the base."""

    BROKEN = "broken"
    UNFIXED = "unfixed"  # still failing, and tied to an issue that the pull request claims to close
    UNMEASURED = "unmeasured"  # it fails on both sides, and nothing excuses that
    WAITING = "waiting"  # amended, for code that has not come; the case that it replaces is graded instead
    STILL_FAILING = "still_failing"
    UNSTEADY = "unsteady"
    FRONTIER = "frontier"  # calibration has taken it out of the score
    FIXED = "fixed"
    KEPT = "kept"

    @property
    def refuses(self) -> bool:
        return self in (Standing.BROKEN, Standing.UNFIXED)

    @property
    def is_scored(self) -> bool:
        return self not in (Standing.UNMEASURED, Standing.WAITING, Standing.UNSTEADY, Standing.FRONTIER)

    @property
    def passes(self) -> bool:
        return self in (Standing.FIXED, Standing.KEPT)


@dataclass(frozen=True)
class Graded:
    standing: Standing
    result: CaseResult  # on the head
    doubt: Doubt | None = None  # why it is unmeasured


@dataclass(frozen=True, repr=False)
class Waiting:
    """An amendment whose code the base does not have yet, with any later ones that amend it again."""

    revisions: tuple[int, ...]  # places in the set's history
    old: tuple[Graded, ...]  # the cases that it replaces, and that the base passes
    new: tuple[Graded, ...]  # its cases that the base does not pass
    blocked: frozenset[str] = frozenset()  # ids of its cases that failed before it too, and now fall short of the code
    stand_ins: tuple[Graded, ...] = ()  # those as they were before it
    begun: tuple[Graded, ...] = ()  # its cases, of any revision, that fail on a name which only the change has

    @property
    def delivery(self) -> Delivery:
        if all(case.result.passed for case in self.new):
            return Delivery.DELIVERED
        if not all(case.standing.passes for case in self.old):
            return Delivery.NEITHER
        return Delivery.WRONG if self.begun else Delivery.KEPT


@dataclass(frozen=True)
class Details:
    """What a maintainer may see of one check."""

    base: str
    head: str
    failures: tuple[Graded, ...] = ()  # every case that did not pass, those that refuse first
    problems: tuple[str, ...] = ()  # why the set or the base could not be run, in words that may name a case
    left_out: int = 0  # failures that did not fit in a sealed report
