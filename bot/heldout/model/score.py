"""A pass rate."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Score:
    passed: int
    total: int

    @property
    def rate(self) -> Fraction | None:
        """Exact, so that a threshold is never crossed by rounding. None when there was nothing to pass."""
        return Fraction(self.passed, self.total) if self.total else None
