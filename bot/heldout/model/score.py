"""A pass rate."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Score:
    passed: int
    total: int

    @property
    def rate(self) -> Fraction | None:
        """The share that passed, exactly, so that no rounding crosses a threshold. None with nothing to pass."""
        return Fraction(self.passed, self.total) if self.total else None

    @property
    def percent(self) -> str:
        """The rate as text: never 100% with a failure, nor 0% with a pass."""
        rounded = round(100 * (self.rate or 0))
        return f"{min(max(rounded, 1), 99) if 0 < self.passed < self.total else rounded}%"
