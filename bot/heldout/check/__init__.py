"""The pipeline: change -> mutation, guard, hidden run -> verdict -> report."""

from heldout.check.pipeline import check, evaluate_hidden
from heldout.check.request import CheckOutcome, CheckRequest

__all__ = ["CheckOutcome", "CheckRequest", "check", "evaluate_hidden"]
