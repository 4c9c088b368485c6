"""The stages of a check. One that cannot measure says why, and the others still run."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from heldout.check.absent import absent_reasons
from heldout.check.base_tests import broken_tests
from heldout.check.comparing import compare_versions, edits_product
from heldout.check.findings import Findings
from heldout.check.migrating import tried_migrations
from heldout.check.request import CheckOutcome, CheckRequest
from heldout.check.versions import Versions
from heldout.config import Config
from heldout.deadline import Deadline
from heldout.errors import MeasureError, UsageError, describe_error
from heldout.git.repo import Repo
from heldout.hidden.guard import guard
from heldout.hidden.guard.approval import is_approved
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.versions import has_lock
from heldout.log import stage
from heldout.model.change import Change
from heldout.model.guard import RuleChange
from heldout.model.mutants import telling_survivors
from heldout.model.reasons import ReasonCode, Verdict
from heldout.model.report import (
    COMPARED_BEFORE_QUEUE,
    COMPARISON_OFF,
    FIRST_SHARD_COMPARES,
    ONLY_BEFORE_QUEUE,
    ONLY_FIRST_SHARD,
    TO_COME,
    Report,
    Signal,
)
from heldout.mutation.engine import CachedMutation, Mutation, public_score, start_mutation
from heldout.mutation.generate.scope import Scope
from heldout.mutation.options import Progress
from heldout.mutation.run.public import PublicRun
from heldout.sandbox.isolation import Isolation
from heldout.verdict import gap_between

_SHARE_FOR_SURVIVORS = 1 / 3  # of the comparison's budget, on top of it
_HIDDEN = (Signal.HIDDEN, Signal.ORACLE)
_BUDGET_SPENT = (
    "This pull request has used all its hidden evaluations. "
    "A maintainer can grant more by running the heldout workflow for it."
)
_GATE_UNDECIDED = "\nSo `gate.broken_tests` cannot be decided. A maintainer's approval of this commit lets it pass."
_NO_KEY = (
    "Hidden cases did not run. There is no key, and only maintainers hold it: do not look for one. They run on the "
    "pull request. Here, `heldout mutate --base BRANCH` does the rest, and `heldout show` and `heldout grow` help with "
    "its survivors."
)


@dataclass(repr=False)
class Stages:
    """Each stage adds to `findings`."""

    request: CheckRequest
    repo: Repo
    change: Change
    rules: str  # the commit whose set and policy apply
    config: Config
    keys: Keys | None
    versions: Versions
    progress: Progress
    advice_isolation: Isolation = Isolation.SANDBOX  # of the comparison, which makes up its own input
    findings: Findings = field(default_factory=Findings)
    _private: Callable[[Report], CheckOutcome] = CheckOutcome  # adds what only the key's holders may see
    _public: PublicRun | None = None
    _mutation: Mutation | CachedMutation | None = None  # from the public run, whose pauses the mutants start at
    _workers: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)  # of that run

    @property
    def may_evaluate(self) -> bool:
        return bool(self.keys) and self.request.evaluations_left != 0 and has_lock(self.repo, self.rules)

    @property
    def needs_mutants(self) -> bool:
        """Whether a verdict rests on them: this check's, or that of the merged shards."""
        return bool(self.config.gate.mutation_score or self.request.options.shard)

    def install(self) -> None:
        """Install every version before a case is decrypted. A failure comes up again in the stage that it stops."""
        if not self.request.install:
            return
        with contextlib.suppress(MeasureError):
            compares = not self._why_not_compared and edits_product(self.change, self.repo.folder, self.config)
            if self.may_evaluate or compares:
                self.versions.install_all()
        with contextlib.suppress(MeasureError):
            self.versions.head()

    @stage("Guard")
    def guard(self) -> None:
        request = self.request
        judge = request.guard or partial(guard, self.repo, self.change, self.keys, request.review, request.env)
        try:
            self.findings.guard = judge(self.findings.clears_failures)
        except UsageError:
            raise
        except Exception as error:
            self.findings.fail(ReasonCode.HIDDEN_NOT_RUN, describe_error(error, public=True), Signal.GUARD)

    @stage("Hidden cases")
    def run_hidden(self) -> None:
        findings = self.findings
        if not has_lock(self.repo, self.rules):
            return findings.skip("Not set up on the base.", *_HIDDEN)
        if findings.rule_change is RuleChange.RESET:
            return findings.skip("This change removes the set, or starts a new one.", *_HIDDEN)
        if self.request.evaluations_left == 0:
            return findings.fail(ReasonCode.BUDGET_SPENT, _BUDGET_SPENT, *_HIDDEN)
        if (keys := self.keys) is None:
            return findings.fail(ReasonCode.HIDDEN_NOT_RUN, _NO_KEY, *_HIDDEN)
        from heldout.check.hidden import HiddenStage

        hidden = HiddenStage(self.request, self.versions, self.change, self.config.hidden, keys, findings)
        self._private = hidden.run(self.rules)
        if findings.clears_failures:  # which only running the cases could show
            self.guard()
        return None

    def run_public(self) -> None:
        """The suite with no mutant. If it cannot start, the check is an error."""
        scope = Scope(change=self.change, repo=self.repo)
        options = replace(self.request.options, is_gated=bool(self.config.gate.mutation_score))
        try:
            starting = start_mutation(self.versions.head(), scope, self.config.mutation, options, self.progress)
            mutation = self.versions.stack.enter_context(self._workers).enter_context(starting)
            self._public, self._mutation = mutation.public_run(), mutation
            self.findings.public = self._public.score
        except Exception as error:
            self._workers.close()
            if isinstance(error, UsageError) and self.outcome().report.verdict is not Verdict.REFUSED:
                raise
            why = describe_error(error, public=True)
            self.findings.fail(ReasonCode.NOT_MEASURED, why, Signal.PUBLIC, Signal.BASE_TESTS, Signal.MUTANTS)

    @property
    def _why_no_base_tests(self) -> str | None:
        if self.request.queued and not self.config.gate.broken_tests:
            return ONLY_BEFORE_QUEUE
        return None if self.request.options.is_first_shard else ONLY_FIRST_SHARD

    @property
    def _closed_ports(self) -> tuple[int, ...]:
        """What the base's tests left in a server could answer for the merge in the hidden run."""
        return self.config.environment.hidden_ports if self.may_evaluate else ()

    @stage("The base's tests")
    def run_base_tests(self) -> None:
        findings = self.findings
        if why := self._why_no_base_tests:
            return findings.skip(why, Signal.BASE_TESTS)
        if self._public is None:
            return None
        self.progress("Running the base's tests on the merge", 0, 0)
        try:
            findings.broken_tests = broken_tests(self.versions, self.config.mutation, self._public, self._closed_ports)
        except Exception as error:
            why = describe_error(error, public=True)
            if self.config.gate.broken_tests and not self._is_approved:
                findings.fail(ReasonCode.NOT_MEASURED, why + _GATE_UNDECIDED, Signal.BASE_TESTS)
            else:
                findings.skip(why.partition("\n")[0], Signal.BASE_TESTS)
        return None

    @stage("Mutation")
    def mutate(self) -> None:
        try:
            with self._workers:
                self.findings.mutation = self._mutation.result() if self._mutation else None
        except Exception as error:
            why = describe_error(error, public=True)
            if self.needs_mutants:
                self.findings.fail(ReasonCode.NOT_MEASURED, why, Signal.MUTANTS)
            else:
                self.findings.skip(why.partition("\n")[0], Signal.MUTANTS)

    @stage("Growing tests")
    def grow(self) -> None:
        """Grow tests for missed mutants. They owe nothing to any hidden case."""
        if self.config.grow.enabled and (mutation := self.findings.mutation):
            from heldout.behaviour.grow.engine import grow_for_comment

            project, options = self.versions.head(), self.request.options
            self.findings.grown = grow_for_comment(project, mutation.mutants, self.config, options, self.progress)

    @property
    def _why_not_compared(self) -> str | None:
        if not self.config.compare.enabled:
            return COMPARISON_OFF
        if self.request.queued:
            return COMPARED_BEFORE_QUEUE
        return None if self.request.options.is_first_shard else FIRST_SHARD_COMPARES

    @stage("Comparison")
    def compare(self) -> None:
        """Compare with the base. It is advice, so a failure only explains having none."""
        findings = self.findings
        if why := self._why_not_compared:
            return findings.skip(why, Signal.COMPARE)
        try:
            findings.compared = compare_versions(
                self.versions,
                self.change,
                self.config,
                self.advice_isolation,
                closed_ports=self._closed_ports,
                public=self._public,
            )
        except Exception as error:
            findings.skip(describe_error(error, public=True).partition("\n")[0], Signal.COMPARE)
        return None

    @stage("Watching the survivors")
    def watch_survivors(self) -> None:
        """It only ranks them, so it is left out wherever the comparison is."""
        mutation, options = self.findings.mutation, self.request.options
        if not (mutation and self.findings.compared and telling_survivors(mutation.mutants)):
            return
        from heldout.behaviour.boundary.survivors import with_effects

        with contextlib.suppress(Exception):
            head, arguments = self.versions.head(), (*self.config.mutation.pytest_args, *options.pytest_args)
            head = replace(
                head, isolation=Isolation.SANDBOX, environment=head.environment.without_ports(self._closed_ports)
            )
            deadline = Deadline.after(self.config.compare.budget * _SHARE_FOR_SURVIVORS)
            mutants = with_effects(head, mutation.mutants, arguments, options.jobs, deadline)
            self.findings.mutation = replace(mutation, mutants=mutants)

    @stage("Migrations")
    def migrate(self) -> None:
        if self.request.options.is_first_shard and not self.request.queued:
            self.findings.migrations = tried_migrations(self.versions, self.change, self.config)

    @stage("Public tests on the base")
    def measure_base_gap(self) -> None:
        hidden, public, commits = self.findings.hidden, self.findings.public, self.change.commits
        if not (hidden and hidden.base and public) or hidden.unmeasured:
            return
        self.progress("Public tests on the base", 0, 0)
        with contextlib.suppress(Exception):  # it decides nothing, and the base may have no tests yet
            if not self.versions.differ_in_docs_alone(commits.base, commits.head):
                arguments = (*self.config.mutation.pytest_args, *self.request.options.pytest_args)
                public = public_score(self.versions.pair().base, arguments)
            gap = gap_between(public, hidden.base)
            self.findings.hidden = replace(hidden, base_gap=None if gap is None else float(gap))

    def so_far(self) -> CheckOutcome:
        """The outcome, with whatever has not run yet marked as still to come."""
        findings = self.findings
        found = {
            Signal.PUBLIC: findings.public,
            Signal.BASE_TESTS: findings.broken_tests,
            Signal.MUTANTS: findings.mutation,
            Signal.COMPARE: findings.compared,
            Signal.GUARD: findings.guard,
            **dict.fromkeys(_HIDDEN, findings.hidden),
        }
        to_come = {signal: TO_COME for signal, result in found.items() if result is None}
        if why := self._why_not_compared:
            to_come[Signal.COMPARE] = why
        if why := self._why_no_base_tests:
            to_come[Signal.BASE_TESTS] = why
        return self._outcome(replace(findings, not_run=to_come | findings.not_run))

    def outcome(self) -> CheckOutcome:
        return self._outcome(self.findings)

    @property
    def _is_approved(self) -> bool:
        request, commits = self.request, self.change.commits
        return request.approved or is_approved(
            self.repo, commits.base, commits.head, request.review, self.keys, self.config.hidden
        )

    def _outcome(self, findings: Findings) -> CheckOutcome:
        problems = [*findings.problems, *absent_reasons(self.versions, self.change, findings.hidden)]
        findings = replace(findings, approved=self._is_approved, problems=problems)
        report = findings.report(self.change.commits, self.repo.folder, self.config.gate)
        return self._private(self.versions.mask(replace(report, absent=self.versions.absent(with_base=True))))
