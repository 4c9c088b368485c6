"""What the stages of a check have found, and the report made of it."""

from dataclasses import dataclass, field, replace

from heldout.config.gate import GateConfig
from heldout.model.change import Commits
from heldout.model.comparison import Compared
from heldout.model.grow import Growth
from heldout.model.guard import GuardResult, RuleChange
from heldout.model.hidden import HiddenSummary
from heldout.model.migrations import MigrationTrial
from heldout.model.mutants import MutationResult
from heldout.model.public_tests import BrokenTest
from heldout.model.reasons import Reason, ReasonCode
from heldout.model.report import Report, Signal
from heldout.model.score import Score
from heldout.model.text import plural
from heldout.verdict import (
    broken_tests_reason,
    decide,
    fixtures_reason,
    gap_between,
    gate_reasons,
    hidden_reasons,
    warns,
)


@dataclass
class Findings:
    """What the stages have found so far. All of it may be published."""

    public: Score | None = None
    broken_tests: tuple[BrokenTest, ...] | None = None
    mutation: MutationResult | None = None
    grown: Growth | None = None
    compared: Compared | None = None
    migrations: tuple[MigrationTrial, ...] = ()
    guard: GuardResult | None = None
    hidden: HiddenSummary | None = None
    evaluated: bool = False  # the head's code met hidden cases, even if no result came of it
    mends_set: bool = False  # an amendment under which fewer cases go unmeasured; it has no code to answer for the rest
    clears_failures: bool = False  # a rotation under which a failing case is gone, or passes
    trusts_own_fixtures: bool = False  # the hidden result rests on fixtures that came with the code
    approved: bool = False  # by as many maintainers as an amendment needs
    not_run: dict[Signal, str] = field(default_factory=dict)
    problems: list[Reason] = field(default_factory=list)

    @property
    def rule_change(self) -> RuleChange | None:
        return self.guard.change if self.guard else None

    def skip(self, why: str, *signals: Signal) -> None:
        """Record that `signals` had nothing to measure, which does not stand in the way of a pass."""
        self.not_run |= dict.fromkeys(signals, why)

    def fail(self, code: ReasonCode, why: str, *signals: Signal) -> None:
        """Record that `signals` should have run, so that the verdict cannot be a pass. One cause is given once."""
        self.skip(why.partition("\n")[0], *signals)
        self.problems = [*(problem for problem in self.problems if problem.message != why), Reason(code, why)]

    def report(self, commits: Commits, folder: str, gate: GateConfig) -> Report:
        public, mutation, hidden = self.public, self.mutation, self.hidden
        hidden_score = hidden.head if hidden else None
        gap = None if hidden and hidden.unmeasured else gap_between(public, hidden_score)
        reasons = [self._with_cleared(refusal) for refusal in (self.guard.refusals if self.guard else ())]
        said = {reason.code for reason in reasons}
        if hidden:
            reasons += hidden_reasons(replace(hidden, unmeasured=0) if self.mends_set else hidden)
            if self.trusts_own_fixtures and not (self.approved or hidden.broken or hidden.unfixed):
                reasons.append(fixtures_reason(hidden))
        mutants, detail = (mutation.mutants, mutation.detail) if mutation else ((), None)
        # A change of the rules alone cannot close the gap, and may be the very one that raises its limit.
        rules_alone = self.rule_change in (RuleChange.ROUTINE, RuleChange.AMENDMENT)
        reasons += gate_reasons(gate, mutants, None if rules_alone else gap, detail, approved=self.approved)
        if gate.broken_tests and self.broken_tests and not self.approved:
            reasons.append(broken_tests_reason(self.broken_tests))
        reasons += (problem for problem in self.problems if problem.code not in said)
        return Report(
            verdict=decide(reasons),
            reasons=tuple(reasons),
            public=public,
            hidden=hidden_score,
            gap=None if gap is None else float(gap),
            gap_warning=warns(gap_between(public, hidden.reached) if hidden and gap is not None else None),
            broken_tests=self.broken_tests,
            gates_broken_tests=gate.broken_tests,
            mutants=mutants,
            weak_areas=mutation.weak_areas if mutation else (),
            mutation_detail=detail,
            base_gate=gate.mutation_score or 0,
            grown=self.grown,
            differences=self.compared.differences if self.compared else None,
            comparison=self.compared.comparison if self.compared else None,
            migrations=self.migrations,
            hidden_detail=hidden,
            guard=self.guard,
            commits=commits,
            folder=folder,
            not_run=self.not_run,
        )

    def _with_cleared(self, refusal: Reason) -> Reason:
        if refusal.code is not ReasonCode.HIDDEN_EDIT or not self.hidden or self.hidden.cleared is None:
            return refusal
        cleared = plural(self.hidden.cleared, "failing case") if self.hidden.cleared else "no failing case"
        return replace(refusal, message=f"{refusal.message} The edit would clear {cleared}.")
