"""The guard: a pull request may not edit the measurement that it is judged by. docs/guard.md has the table."""

from heldout.hidden.guard.footprint import rules_differ
from heldout.hidden.guard.table import guard, proposed_set

__all__ = ["guard", "proposed_set", "rules_differ"]
