"""What may be published about a hidden run: counts, and what the maintainers wrote for the public."""

from dataclasses import dataclass

from heldout.model.score import Score


@dataclass(frozen=True)
class FailingCategory:
    category: str | None
    count: int
    hints: tuple[str, ...] = ()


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
    cleared: int | None = None  # failing cases that this pull request's own edit of the set would clear
