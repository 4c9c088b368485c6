"""The check of a change: decide, publish, advise."""

from heldout.check.pipeline import check, compare_only, evaluate_hidden
from heldout.check.request import CheckOutcome, CheckRequest

__all__ = ["CheckOutcome", "CheckRequest", "check", "compare_only", "evaluate_hidden"]
