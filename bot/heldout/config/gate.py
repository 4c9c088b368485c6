"""The `gate` section."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from heldout.config.section import Section


@dataclass(frozen=True)
class GateConfig(Section):
    """Optional reasons to refuse a merge. All are off by default."""

    mutation_score: Annotated[float, Ge(0), Le(1)] | None = None
    """Refuse when the tests catch less than this share of the mutants."""
    gap: Annotated[float, Ge(0), Le(1)] | None = None
    """Refuse when the public score is more than this above the hidden score."""
    broken_tests: bool = False
    """Refuse a change that breaks a test of the base, until a maintainer approves it."""
