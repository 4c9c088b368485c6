"""The one report. Its fields are the JSON report's fields, and all of it may be published."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from heldout.errors import describe_error
from heldout.model.change import Absent, Commits
from heldout.model.comparison import Comparison, Difference
from heldout.model.grow import Growth
from heldout.model.guard import GuardResult
from heldout.model.hidden import HiddenSummary
from heldout.model.migrations import MigrationTrial
from heldout.model.mutants import Mutant, MutationDetail, WeakArea
from heldout.model.public_tests import BrokenTest
from heldout.model.reasons import Reason, ReasonCode, Verdict
from heldout.model.score import Score
from heldout.model.verifier import Opinion, Scorecard

REPORT_FORMAT = 1
COMPARISON_OFF = "`compare.enabled` is false on the base."
ONLY_BEFORE_QUEUE = "They ran on each pull request before it was queued."
ONLY_FIRST_SHARD = "Only the first shard runs them."
COMPARED_BEFORE_QUEUE = "Each pull request was compared before it was queued."
FIRST_SHARD_COMPARES = "Only the first shard compares."
TO_COME = "Not finished when this was published."


class Signal(StrEnum):
    PUBLIC = "public"
    BASE_TESTS = "base_tests"
    MUTANTS = "mutants"
    COMPARE = "compare"
    HIDDEN = "hidden"
    ORACLE = "oracle"
    GUARD = "guard"
    VERIFIER = "verifier"


@dataclass(frozen=True, kw_only=True)
class Report:
    format: int = REPORT_FORMAT
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()
    public: Score | None = None
    hidden: Score | None = None
    gap: float | None = None
    gap_warning: bool = False
    broken_tests: tuple[BrokenTest, ...] | None = None  # None: the base's tests did not run
    gates_broken_tests: bool = False  # the base sets `gate.broken_tests`
    mutants: tuple[Mutant, ...] = ()
    weak_areas: tuple[WeakArea, ...] = ()
    mutation_detail: MutationDetail | None = None
    hidden_detail: HiddenSummary | None = None
    guard: GuardResult | None = None
    grown: Growth | None = None
    differences: tuple[Difference, ...] | None = None  # None: the comparison with the base did not run
    comparison: Comparison | None = None
    migrations: tuple[MigrationTrial, ...] = ()
    opinion: Opinion | None = None
    scorecard: Scorecard | None = None
    commits: Commits | None = None
    folder: str = ""  # the project's root within the repository, which mutants' paths start from
    base_gate: float | None = None  # the base's `gate.mutation_score`, 0 if it has none; None: there is no base
    absent: tuple[Absent, ...] = ()
    not_run: dict[Signal, str] = field(default_factory=dict)  # each signal that did not run, and why

    @property
    def only_compares(self) -> bool:
        """Whether nothing was asked for but the comparison, so that there is no verdict to speak of."""
        asked = self.comparison or Signal.COMPARE in self.not_run
        others = (self.public, self.mutation_detail, self.hidden, self.guard, self.not_run.keys() - {Signal.COMPARE})
        return bool(asked) and not any(others)

    @property
    def awaits_advice(self) -> bool:
        return TO_COME in self.not_run.values()

    def stopped_by_a_reason(self, signal: Signal) -> bool:
        """Whether one of `reasons` already says why the signal did not run."""
        why = self.not_run.get(signal, "")
        return bool(why) and any(reason.message.startswith(why) for reason in self.reasons)


def failure_report(error: Exception, *stopped: Signal) -> Report:
    """The report of a run that broke off."""
    why = describe_error(error, public=True)
    not_run = dict.fromkeys(stopped, why.partition("\n")[0])
    return Report(verdict=Verdict.ERROR, reasons=(Reason(ReasonCode.NOT_MEASURED, why),), not_run=not_run)


def fields_of(value: Any) -> dict[str, Any]:
    """A dataclass as a dict, for `json`. `dataclasses.asdict` copies every value, which is slow."""
    return {each.name: getattr(value, each.name) for each in fields(value)}
