"""The `grow` section."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le

from heldout.config.section import Section


@dataclass(frozen=True)
class GrowConfig(Section):
    """Tests proposed for survivors."""

    enabled: bool = False
    """Have `check` grow tests, and show each under its survivor in the comment."""
    budget: Annotated[float, Gt(0)] = 300
    """Seconds to spend on growing tests. Survivors left over get none."""
    examples: Annotated[int, Ge(150), Le(100_000)] = 600
    """Inputs that Hypothesis draws for each function, beside those made by varying the suite's own calls."""
