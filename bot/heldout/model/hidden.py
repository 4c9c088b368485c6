"""What may be published about a hidden run: counts, and what the maintainers wrote for the public."""

from dataclasses import dataclass

from heldout.model.score import Score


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
    unmeasured: int = 0  # reached the code on neither side, so left out of every other figure
    without_base: int = 0  # of `broken`, those that could not be run on the base
    own_fixtures: int = 0  # could not be set up with the base's fixtures, and ran with those of the pull request
