"""The hidden stage of a check: the base's cases, on the merge and on the base."""

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache, partial

from heldout.check.both_sides import BothSides
from heldout.check.findings import Findings
from heldout.check.request import CheckOutcome, CheckRequest
from heldout.check.versions import Versions
from heldout.config import CONFIG_FILE
from heldout.config.hidden import HiddenConfig
from heldout.errors import HeldoutError, PrivateError, describe_error
from heldout.github.claims import closed_issues
from heldout.hidden.amendments import waiting_amendments, with_waiting
from heldout.hidden.cases.catalog import Catalog, list_cases, read_catalog
from heldout.hidden.grading import Grading, Terms, grade
from heldout.hidden.guard import proposed_set
from heldout.hidden.guard.footprint import are_docs_alone, config_at, is_documentation
from heldout.hidden.repeats import REPEATS
from heldout.hidden.results import CannotStart, CaseResult, Details, Kind, Standing
from heldout.hidden.rotation.wear import aged_cases
from heldout.hidden.run.fixtures import Fixtures
from heldout.hidden.run.prepared import PreparedCases, prepare, prepare_earlier
from heldout.hidden.run.shrink import shrunk
from heldout.hidden.sealed.contents import CalibrationFinding, CaseSet, now
from heldout.hidden.sealed.failure_report import seal_failures
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.versions import load_version
from heldout.model.change import Change
from heldout.model.guard import RuleChange
from heldout.model.reasons import ReasonCode
from heldout.model.report import Report, Signal
from heldout.project.layout import is_test_file
from heldout.sandbox.isolation import Isolation
from heldout.verdict import hidden_reasons

_UNUSABLE = (
    "A case of the hidden set cannot be used. "
    "A maintainer can see which with `heldout check --reveal` or `heldout hidden explain`."
)


@dataclass(frozen=True, repr=False)
class _SetOutcome:
    """What came of trying one set."""

    cases: CaseSet
    grading: Grading | None = None  # None: the set has no cases, or `failure` says why none ran
    as_amended: Grading | None = None  # of today's cases alone, as if no amendment were waiting
    failure: str | None = None  # may be published
    problems: tuple[str, ...] = ()  # private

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
    _servers: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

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
        finally:
            self._servers.close()
        return partial(
            CheckOutcome,
            details=details if blob else None,
            evaluated=self.findings.evaluated,
            set_version=blob,
            sealed_failures=seal_failures(details, self.keys) if blob else None,
        )

    def _not_run(self, why: str) -> None:
        self.findings.fail(ReasonCode.HIDDEN_NOT_RUN, why, Signal.HIDDEN, Signal.ORACLE)

    def _attempt(self, cases: CaseSet, policy: HiddenConfig) -> _SetOutcome:
        """Run and grade one set. Raises `CannotStart` where only the merge is at fault."""
        try:
            catalog = read_catalog(cases.active)
            if not (catalog.cases or catalog.visible):
                return _SetOutcome(cases)
            suite = self._prepare(catalog, policy, cases.seed)
        except PrivateError as error:
            return _SetOutcome(cases, failure=_UNUSABLE, problems=(error.private,))
        sides = self._sides(suite)
        try:
            as_amended = self._grade(sides, cases, cases.unscored(policy))
        except CannotStart as error:
            if _base_starts(sides):
                raise
            return _SetOutcome(cases, failure=str(error))
        waiting = waiting_amendments(cases, policy, as_amended, partial(self._grade_earlier, policy, cases))
        problems = tuple(filter(None, (as_amended.base_problem, self.versions.pair().base_failure)))
        return _SetOutcome(cases, with_waiting(as_amended, waiting).unless_none_passes(), as_amended, None, problems)

    def _grade_earlier(
        self, policy: HiddenConfig, cases: CaseSet, catalog: Catalog, unscored: Collection[str], repeats: int
    ) -> Grading:
        self.versions.progress("Preparing hidden cases", 0, 0)
        suite = prepare_earlier(catalog, policy, self.versions.pair().base, cases.seed)
        return self._grade(self._sides(suite), cases, unscored, repeats)

    def _shrunk(self, grading: Grading, suite: PreparedCases) -> Grading:
        pair, failures = self.versions.pair(), grading.failures
        results = shrunk([failure.result for failure in failures], pair.merged, suite, pair.base)
        smaller = {result.id: result for result in results}
        cases = (replace(case, result=smaller.get(case.result.id, case.result)) for case in grading.cases)
        return replace(grading, cases=tuple(cases))

    def _mended(self, attempt: _SetOutcome) -> _SetOutcome:
        """Try the rules that the change brings, and take them if they measure more: it may be the only cure."""
        guard = self.findings.guard
        if not guard or guard.change not in (RuleChange.AMENDMENT, RuleChange.ROUTINE):
            return attempt
        if not (proposed := self._proposed()):
            return attempt
        keeps_every_case = (
            attempt.cases.active.items() <= proposed.active.items() and proposed.seed == attempt.cases.seed
        )
        if guard.change is RuleChange.ROUTINE and not keeps_every_case:  # nobody approves that
            return attempt
        repo, commits = self.versions.repo, self.change.commits
        policy = self.policy if guard.refusals else config_at(repo, repo.merge(commits.base, commits.head)).hidden
        mended = self._attempt(proposed, policy)
        self.findings.mends_set = mended.unmeasured < attempt.unmeasured
        return mended if self.findings.mends_set else attempt

    def _record(self, attempt: _SetOutcome) -> None:
        findings, grading, cases = self.findings, attempt.grading, attempt.cases
        if grading is None or attempt.as_amended is None:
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
            cleared=self._cleared(attempt.as_amended),
            worn=len(kept & aged_cases(cases, listed, self.policy.rotation, now())),
        )
        if summary.unmeasured and not (summary.broken or summary.unfixed or findings.mends_set):
            findings.evaluated = False
            # What costs no evaluation must tell nothing of the cases that did run.
            if self.request.evaluations_left is not None or not summary.head.total:
                self._not_run(hidden_reasons(summary)[0].message)
                return
        findings.clears_failures = self._rotation_clears_failures(cases, attempt.as_amended)
        findings.hidden = summary
        findings.trusts_own_fixtures = bool(summary.own_fixtures) and not self._changes_fixtures_alone()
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
        catalog = read_catalog(proposed.active).only({result.file for result in failing})
        after = self._sides(self._prepare(catalog, self.policy, proposed.seed)).on_head(None)
        unscored = proposed.unscored(self.policy)
        still = {result.id for result in after if not result.passed and result.case not in unscored}
        return sum(still.isdisjoint((result.id, result.case)) for result in failing)

    def _prepare(self, catalog: Catalog, policy: HiddenConfig, seed: str) -> PreparedCases:
        self.versions.progress("Preparing hidden cases", 0, 0)
        return prepare(catalog, policy, self.versions.pair().base, seed)

    def _sides(self, suite: PreparedCases) -> BothSides:
        self.findings.evaluated = True
        return BothSides(self.versions, suite, self.change.paths_from(self.versions.repo.folder), self._servers)

    def _grade(self, sides: BothSides, cases: CaseSet, unscored: Collection[str], repeats: int = REPEATS) -> Grading:
        terms = Terms(
            closes=self.request.closes,
            is_closed=cache(self._is_closed),
            unscored=unscored,
            discriminating=cases.found_to_be(CalibrationFinding.DISCRIMINATES),
            shares_server=bool(sides.suite.environment.config.ports),
            repeats=repeats,
            repeat_budget=self.request.repeat_budget,
            repeats_passes=bool(repeats) and not are_docs_alone(sides.changed),
        )
        grading = grade(sides.on_head, sides.on_base, terms)
        return self._shrunk(grading, sides.suite) if self.request.shrink else grading

    def _changes_fixtures_alone(self) -> bool:
        """Whether the change repairs how tests are set up, with no code whose faults its own fixtures could hide."""
        merged = self.versions.pair().merged
        fixtures, scripts = Fixtures.find(merged), merged.environment.for_hidden_run(merged.root).scripts
        return all(
            path in (CONFIG_FILE, *scripts) or fixtures.holds(path) or is_test_file(path) or is_documentation(path)
            for path in self.change.paths_from(self.versions.repo.folder)
        )

    def _is_closed(self, issue: int) -> bool:
        """Whether a commit of the base claims to close it."""
        log = self.versions.repo.text("log", "-z", "--format=%B", f"--grep=#{issue}", self.change.commits.base)
        return issue in closed_issues("", "", log.split("\0"))


def _base_starts(sides: BothSides) -> bool:
    try:
        sides.on_base(None)
    except CannotStart:
        return False
    return True


def _failing(grading: Grading) -> list[CaseResult]:
    return [failure.result for failure in grading.failures if failure.standing.is_scored]
