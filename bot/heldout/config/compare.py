"""The `compare` section."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Gt

from heldout.config.section import Section


@dataclass(frozen=True)
class CompareConfig(Section):
    """The search for calls on which a change behaves differently from its base."""

    enabled: bool = True
    """Have `check` compare the change with its base. What it finds is advice, and never changes the verdict."""
    budget: Annotated[float, Gt(0)] = 60
    """Seconds to spend on the comparison, at most. It stops sooner when it reaches nothing new."""
