"""The verdict, and the reasons given for it."""

from dataclasses import dataclass
from enum import StrEnum

from heldout.errors import ExitCode


class Verdict(StrEnum):
    PASSED = "passed"
    REFUSED = "refused"
    ERROR = "error"

    @property
    def exit_code(self) -> ExitCode:
        return {"passed": ExitCode.PASSED, "refused": ExitCode.REFUSED, "error": ExitCode.NOT_MEASURED}[self.value]


class ReasonCode(StrEnum):
    HIDDEN_REGRESSION = "hidden_regression"
    HIDDEN_UNFIXED = "hidden_unfixed"
    HIDDEN_EDIT = "hidden_edit"
    HIDDEN_LOCK_INVALID = "hidden_lock_invalid"
    AMENDMENT_UNAPPROVED = "amendment_unapproved"
    FIXTURES_UNAPPROVED = "fixtures_unapproved"
    HIDDEN_NOT_RUN = "hidden_not_run"
    BUDGET_SPENT = "budget_spent"
    GAP = "gap"
    MUTATION_SCORE = "mutation_score"
    BROKEN_TESTS = "broken_tests"
    NOT_MEASURED = "not_measured"


@dataclass(frozen=True)
class Reason:
    code: ReasonCode
    message: str  # plain text, safe to publish
