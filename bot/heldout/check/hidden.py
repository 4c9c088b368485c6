"""The hidden stage of a check: the base's cases, on the merge and on the base."""

import contextlib
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from heldout.check.findings import Findings
from heldout.check.request import CheckOutcome, CheckRequest
from heldout.check.versions import Versions
from heldout.config.hidden import HiddenConfig
from heldout.errors import HeldoutError, PrivateError, describe_error
from heldout.github.claims import closed_issues
from heldout.hidden.cases.catalog import Catalog, list_cases, read_catalog
from heldout.hidden.grading import Grading, grade
from heldout.hidden.guard import proposed_set
from heldout.hidden.guard.footprint import config_at
from heldout.hidden.results import CannotStart, CaseResult, Details, Kind, Standing
from heldout.hidden.rotation.wear import aged_cases
from heldout.hidden.run.all_files import run_cases
from heldout.hidden.run.patience import Repeat
from heldout.hidden.run.prepared import PreparedCases, prepare
from heldout.hidden.run.shrink import shrunk
from heldout.hidden.sealed.contents import CaseSet, now
from heldout.hidden.sealed.failure_report import seal_failures
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.versions import load_version
from heldout.model.change import Change
from heldout.model.guard import RuleChange
from heldout.model.reasons import ReasonCode
from heldout.model.report import Report, Signal
from heldout.project.layout import is_test_code
from heldout.sandbox.isolation import Isolation
from heldout.verdict import hidden_reasons

_Only = Collection[str] | None  # the files or the ids to run; None: all
_UNUSABLE = (
    "A case of the hidden set cannot be used. "
    "A maintainer can see which with `heldout check --reveal` or `heldout hidden explain`."
)


@dataclass(frozen=True, repr=False)
class _Attempt:
    """What came of trying one set."""

    cases: CaseSet
    grading: Grading | None = None  # None: the set has no cases, or `failure` says why none ran
    failure: str | None = None  # may be published
    problems: tuple[str, ...] = ()  # private
    own_fixtures: int = 0

    @property
    def unmeasured(self) -> float:
        if self.failure:
            return math.inf
        return len(self.grading.unmeasured) if self.grading else 0


@dataclass(frozen=True, repr=False)
class HiddenStage:
    request: CheckRequest
    versions: Versions
    change: Change
    policy: HiddenConfig
    keys: Keys
    findings: Findings

    def run(self, rules: str) -> Callable[[Report], CheckOutcome]:
        """Run the cases and fill `findings`. The result adds what is private to the finished report."""
        details, blob = Details(rules, self.change.commits.head), None
        try:
            version = load_version(self.versions.repo, rules, self.keys, self.request.env)
            blob = version.lock.blob
            attempt = self._attempt(version.cases, self.policy)
            failures = attempt.grading.failures if attempt.grading else ()
            details = replace(details, failures=failures, problems=attempt.problems)
            self._record(self._mended(attempt) if attempt.unmeasured else attempt)
        except Exception as error:
            details = replace(details, problems=(*details.problems, describe_error(error, public=False)))
            self._not_run(describe_error(error, public=True))
        return partial(
            CheckOutcome,
            details=details if blob else None,
            evaluated=self.findings.evaluated,
            set_version=blob,
            sealed_failures=seal_failures(details, self.keys) if blob else None,
        )

    def _not_run(self, why: str) -> None:
        self.findings.fail(ReasonCode.HIDDEN_NOT_RUN, why, Signal.HIDDEN, Signal.ORACLE)

    def _attempt(self, cases: CaseSet, policy: HiddenConfig) -> _Attempt:
        """Run and grade one set. Raises `CannotStart` where only the merge is at fault."""
        try:
            catalog = read_catalog(cases.active)
            if not (catalog.cases or catalog.visible):
                return _Attempt(cases)
            suite = self._prepare(catalog, policy, cases.seed)
        except PrivateError as error:
            return _Attempt(cases, failure=_UNUSABLE, problems=(error.private,))
        unscored = cases.unscored(policy)
        try:
            first = self._grade(suite, None, unscored)
        except CannotStart as error:
            if self._base_starts(suite):
                raise
            return _Attempt(cases, failure=str(error))
        grading = self._with_own_fixtures(first, suite, unscored) if first.unmeasured else first
        grading = self._shrunk(grading, suite) if self.request.shrink else grading
        problems = tuple(filter(None, (grading.base_problem, self.versions.pair().base_failure)))
        return _Attempt(cases, grading, None, problems, max(0, len(first.unmeasured) - len(grading.unmeasured)))

    def _shrunk(self, grading: Grading, suite: PreparedCases) -> Grading:
        pair, failures = self.versions.pair(), grading.failures
        results = shrunk([failure.result for failure in failures], pair.merged, suite, pair.base)
        smaller = {result.id: result for result in results}
        cases = (replace(case, result=smaller.get(case.result.id, case.result)) for case in grading.cases)
        return replace(grading, cases=tuple(cases))

    def _base_starts(self, suite: PreparedCases) -> bool:
        try:
            self._on_base(suite, None, None)
        except CannotStart:
            return False
        return True

    def _with_own_fixtures(self, grading: Grading, suite: PreparedCases, unscored: Collection[str]) -> Grading:
        """Regrade unmeasured cases with the merge's fixtures, or no pull request could repair a fixture."""
        own = suite.with_fixtures_of(self.versions.pair().merged)
        prefix = self.versions.repo.in_project("")
        edits_tests = any(is_test_code(path.removeprefix(prefix)) for path in self.change.paths)
        if own.paths == suite.paths and not (edits_tests and suite.catalog.visible):
            return grading
        return grading.with_regraded(self._grade(own, {result.file for result in grading.unmeasured}, unscored))

    def _mended(self, attempt: _Attempt) -> _Attempt:
        """Try an amendment's own rules, and take them if they measure more: it may be the only cure."""
        guard = self.findings.guard
        if not guard or guard.change is not RuleChange.AMENDMENT or not (proposed := self._proposed()):
            return attempt
        repo, commits = self.versions.repo, self.change.commits
        policy = self.policy if guard.refusals else config_at(repo, repo.merge(commits.base, commits.head)).hidden
        mended = self._attempt(proposed, policy)
        self.findings.mends_set = mended.unmeasured < attempt.unmeasured
        return mended if self.findings.mends_set else attempt

    def _record(self, attempt: _Attempt) -> None:
        findings, grading, cases = self.findings, attempt.grading, attempt.cases
        if grading is None:
            findings.evaluated = False
            if attempt.failure:
                self._not_run(attempt.failure)
            else:
                findings.skip("The hidden set has no cases yet.", Signal.HIDDEN, Signal.ORACLE)
            return
        listed = list_cases(cases.active)
        kept = {graded.result.case for graded in grading.cases if graded.standing is Standing.KEPT}
        summary = replace(
            grading.summary(),
            sandboxed=self.request.isolation is Isolation.SANDBOX,
            cleared=self._cleared(grading),
            worn=len(kept & aged_cases(cases, listed, self.policy.rotation, now())),
            own_fixtures=attempt.own_fixtures,
        )
        if summary.unmeasured and not (summary.broken or summary.unfixed or findings.mends_set):
            findings.evaluated = False
            # What costs no evaluation must tell nothing of the cases that did run.
            if self.request.evaluations_left is not None or not summary.head.total:
                self._not_run(hidden_reasons(summary)[0].message)
                return
        findings.clears_failures = self._rotation_clears_failures(cases, grading)
        findings.hidden = summary
        if not any(case.kind is Kind.ORACLE for case in listed):
            findings.skip("The hidden set has no oracle cases.", Signal.ORACLE)

    def _proposed(self) -> CaseSet | None:
        with contextlib.suppress(HeldoutError):
            return proposed_set(self.versions.repo, self.change, self.keys, self.request.env)
        return None

    def _cleared(self, grading: Grading) -> int | None:
        """How many failing cases would be gone, unscored or passing under the pull request's own set."""
        if self.findings.rule_change is not RuleChange.MIXED or not (proposed := self._proposed()):
            return None
        with contextlib.suppress(HeldoutError):
            return self._count_cleared(_failing(grading), proposed)
        return None

    def _rotation_clears_failures(self, cases: CaseSet, grading: Grading) -> bool:
        """Whether a change that looks routine retires a failing case, or gives one a seed that it passes with."""
        failing = _failing(grading)
        if self.findings.rule_change is not RuleChange.ROUTINE or not failing or not (proposed := self._proposed()):
            return False
        if any(proposed.active.get(result.file) != cases.active[result.file] for result in failing):
            return True
        reseeded = [result for result in failing if result.kind is Kind.ORACLE and proposed.seed != cases.seed]
        return self._count_cleared(reseeded, proposed) > 0

    def _count_cleared(self, failing: list[CaseResult], proposed: CaseSet) -> int:
        if not failing:
            return 0
        suite = self._prepare(read_catalog(proposed.active), self.policy, proposed.seed)
        after = self._on_head(suite, {result.file for result in failing}, None)
        unscored = proposed.unscored(self.policy)
        still = {result.id for result in after if not result.passed and result.case not in unscored}
        return sum(still.isdisjoint((result.id, result.case)) for result in failing)

    def _prepare(self, catalog: Catalog, policy: HiddenConfig, seed: str) -> PreparedCases:
        self.versions.progress("Preparing hidden cases", 0, 0)
        return prepare(catalog, policy, self.versions.pair().base, seed)

    def _grade(self, suite: PreparedCases, only: _Only, unscored: Collection[str]) -> Grading:
        on_head, on_base = partial(self._on_head, suite, only), partial(self._on_base, suite, only)
        return grade(on_head, on_base, self.request.closes, unscored, is_closed=cache(self._is_closed))

    def _is_closed(self, issue: int) -> bool:
        """Whether a commit of the base claims to close it."""
        log = self.versions.repo.text("log", "-z", "--format=%B", f"--grep=#{issue}", self.change.commits.base)
        return issue in closed_issues("", "", log.split("\0"))

    def _on_head(self, suite: PreparedCases, only: _Only, ids: _Only) -> Sequence[CaseResult]:
        pair, jobs = self.versions.pair(), self.request.options.jobs
        self.findings.evaluated = True
        repeat = None if ids is None else Repeat(frozenset(ids))
        progress = partial(self.versions.progress, "Repeating failures" if repeat else "Hidden cases")
        return run_cases(pair.merged, suite, other=pair.base, only=only, repeat=repeat, jobs=jobs, progress=progress)

    def _on_base(self, suite: PreparedCases, only: _Only, ids: _Only) -> Sequence[CaseResult]:
        pair, jobs = self.versions.pair(), self.request.options.jobs
        if pair.base_failure:
            raise CannotStart("The base could not be installed.")
        repeat = None if ids is None else Repeat(frozenset(ids), on_base=True)
        progress = partial(self.versions.progress, "Repeating failures" if repeat else "Hidden cases on the base")
        return run_cases(pair.base, suite, other=pair.merged, only=only, repeat=repeat, jobs=jobs, progress=progress)


def _failing(grading: Grading) -> list[CaseResult]:
    return [failure.result for failure in grading.failures if failure.standing.is_scored]
