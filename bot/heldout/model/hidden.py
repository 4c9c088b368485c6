"""What may be published about a hidden run: counts, and what the maintainers wrote for the public."""

from dataclasses import dataclass, field
from enum import StrEnum

from heldout.model.score import Score


class FailureKind(StrEnum):
    WRONG_ANSWER = "wrong_answer"
    RAISED = "raised"
    NAME_NOT_FOUND = "name_not_found"
    NOT_SET_UP = "not_set_up"
    TIMED_OUT = "timed_out"

    @property
    def reached_the_code(self) -> bool:
        return self not in (FailureKind.NAME_NOT_FOUND, FailureKind.NOT_SET_UP)


class Doubt(StrEnum):
    """Why a case that fails on both sides is not measured."""

    NOT_REACHED = "not_reached"
    UNEXPLAINED = "unexplained"  # a timeout, a crash, an exit code, a library's error, or the outside's failure
    REGRESSION_CASE = "regression_case"
    NONE_PASSES = "none_passes"
    SHARED_SERVER = "shared_server"


class Delivery(StrEnum):
    """What a change does about an amendment that is waiting for its code."""

    KEPT = "kept"  # the old behaviour
    DELIVERED = "delivered"  # all of the new
    WRONG = "wrong"  # keeps the old, and brings a name of the new that fails its cases
    NEITHER = "neither"


@dataclass(frozen=True)
class WaitingAmendment:
    delivery: Delivery
    old: Score  # the cases that it replaces, and that are still in force
    new: Score  # its cases that the base does not pass
    begun: int = 0  # of those, the ones that fail on a name which only the change has


@dataclass(frozen=True)
class FailingCategory:
    category: str | None
    count: int
    hints: tuple[str, ...] = ()
    refusing: int = 0  # of `count`, those that refuse the merge; the rest fail on the base too


@dataclass(frozen=True)
class HiddenSummary:
    head: Score
    base: Score | None  # None: the base could not be run
    fixed: int
    kept: int
    broken: int
    still_failing: int
    unsteady: int = 0  # wavers on the base too, so left out of every other figure
    unfixed: int = 0  # of `still_failing`, those tied to an issue that the pull request claims to close
    failing: tuple[FailingCategory, ...] = ()
    base_gap: float | None = None
    sandboxed: bool = True
    oracle: Score | None = None  # the oracle cases among `head`
    frontier: int = 0  # taken out of the score by calibration, so left out of every other figure
    worn: int = 0  # passing cases that are older than the policy allows
    base_problem: str | None = None  # why the base could not be run
    cleared: int | None = None  # failing cases that this pull request's own edit of the set would clear
    unmeasured: int = 0  # fail on both sides with no excuse, so left out of every other figure
    without_base: int = 0  # of `broken`, those that could not be run on the base
    own_fixtures: int = 0  # could not be set up with the base's fixtures, and ran with those of the pull request
    kinds: dict[FailureKind, int] = field(default_factory=dict)  # of the failures that refuse the merge
    unreached: int = 0  # failures in `head` that say nothing of the code's answers: a name or a set-up was lacking
    amendments: tuple[WaitingAmendment, ...] = ()
    doubts: dict[Doubt, int] = field(default_factory=dict)  # of the `unmeasured`
    disarmed: int = 0  # of `broken`, those that fail only with the pull request's own fixtures or environment
    foreseen: int = 0  # of `still_failing`, those that are meant to fail until their code is written

    @property
    def reached(self) -> Score:
        return Score(self.head.passed, self.head.total - self.unreached)
