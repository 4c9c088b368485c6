"""The hidden stage of a check: the base's cases, on the merge and on the base."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from heldout.check.findings import Findings
from heldout.check.request import CheckOutcome, CheckRequest
from heldout.check.versions import Versions
from heldout.config.hidden import HiddenConfig
from heldout.errors import HeldoutError, PrivateError, describe_error
from heldout.execution.sandbox import Isolation
from heldout.hidden.cases import Catalog, altered_cases, list_cases, read_catalog
from heldout.hidden.caseset import CaseSet, now
from heldout.hidden.failures import seal_failures
from heldout.hidden.grading import Grading, grade
from heldout.hidden.guard import proposed_set
from heldout.hidden.keys import Keys
from heldout.hidden.results import CaseResult, Details, Kind, Standing
from heldout.hidden.running import run_cases
from heldout.hidden.sets import load_version
from heldout.hidden.suite import Suite, prepare
from heldout.hidden.wear import aged_cases
from heldout.hidden.workers import CannotStart
from heldout.model.change import Change
from heldout.model.guard import RuleChange
from heldout.model.reasons import ReasonCode
from heldout.model.report import Report, Signal

_UNUSABLE = (
    "A case of the hidden set cannot be used. "
    "A maintainer can see which with `heldout check --reveal` or `heldout hidden explain`."
)


@dataclass(frozen=True, repr=False)
class HiddenStage:
    request: CheckRequest
    versions: Versions
    change: Change
    policy: HiddenConfig
    keys: Keys
    findings: Findings

    def run(self, rules: str) -> Callable[[Report], CheckOutcome]:
        """What may be published goes into `findings`. The result joins the private rest to the finished report."""
        details, blob, amended = Details(rules, self.change.commits.head), None, frozenset[str]()
        try:
            version = load_version(self.versions.repo, rules, self.keys, self.request.env)
            cases, blob = version.cases, version.lock.blob
            catalog = read_catalog(cases.active)
            amended = self._amended(cases, catalog)
            if catalog.cases or catalog.visible:
                details = self._evaluate(cases, catalog, details)
            else:
                self.findings.skip("The hidden set has no cases yet.", Signal.HIDDEN, Signal.ORACLE)
        except PrivateError as error:
            details = replace(details, problems=(error.private,))
            self._unusable()
        except Exception as error:
            details = replace(details, problems=(describe_error(error, public=False),))
            self._not_run(describe_error(error, public=True))
        return partial(
            CheckOutcome,
            details=details if blob else None,
            evaluated=self.findings.evaluated,
            set_version=blob,
            sealed_failures=seal_failures(details, self.keys) if blob else None,
            amended=amended,
        )

    @property
    def _rule_change(self) -> RuleChange | None:
        return self.findings.guard.change if self.findings.guard else None

    def _not_run(self, why: str) -> None:
        self.findings.fail(ReasonCode.HIDDEN_NOT_RUN, why, Signal.HIDDEN, Signal.ORACLE)

    def _unusable(self) -> None:
        """An amendment is the only cure for such a set, so it is judged by the set that it brings."""
        with contextlib.suppress(HeldoutError, OSError):
            if self._rule_change is RuleChange.AMENDMENT and (proposed := self._proposed()):
                self._evaluate(proposed, read_catalog(proposed.active), Details("", ""))
                return
        self._not_run(_UNUSABLE)

    def _evaluate(self, cases: CaseSet, catalog: Catalog, details: Details) -> Details:
        suite = self._prepare(catalog, cases.seed)
        on_head, on_base = partial(self._on_head, suite), partial(self._on_base, suite)
        grading = grade(on_head, on_base, self.request.closes, cases.unscored(self.policy))
        sandboxed = self.request.isolation is Isolation.SANDBOX
        kept = {graded.result.case for graded in grading.cases if graded.standing is Standing.KEPT}
        worn = len(kept & aged_cases(cases, catalog.cases, self.policy.rotation, now()))
        cleared = self._cleared(grading)
        self.findings.hidden = replace(grading.summary(), sandboxed=sandboxed, cleared=cleared, worn=worn)
        if not any(case.kind is Kind.ORACLE for case in catalog.cases):
            self.findings.skip("The hidden set has no oracle cases.", Signal.ORACLE)
        problems = tuple(filter(None, (grading.base_problem, self.versions.pair().base_failure)))
        return replace(details, failures=grading.failures, problems=problems)

    def _proposed(self) -> CaseSet | None:
        with contextlib.suppress(HeldoutError):
            return proposed_set(self.versions.repo, self.change, self.keys, self.request.env)
        return None

    def _amended(self, cases: CaseSet, catalog: Catalog) -> frozenset[str]:
        if self._rule_change is not RuleChange.AMENDMENT or not (proposed := self._proposed()):
            return frozenset()
        return altered_cases(catalog.cases, list_cases(proposed.active)) | (proposed.frontier() ^ cases.frontier())

    def _cleared(self, grading: Grading) -> int | None:
        """How many failing cases would be gone, unscored or passing under the pull request's own set."""
        if self._rule_change is not RuleChange.MIXED or not (proposed := self._proposed()):
            return None
        failing = [failure.result for failure in grading.failures if failure.standing.is_scored]
        if not failing:
            return 0
        try:
            suite = self._prepare(read_catalog(proposed.active), proposed.seed)
            after = self._on_head(suite, {result.file for result in failing})
        except HeldoutError:
            return None
        unscored = proposed.unscored(self.policy)
        still = {result.id for result in after if not result.passed and result.case not in unscored}
        return sum(still.isdisjoint((result.id, result.case)) for result in failing)

    def _prepare(self, catalog: Catalog, seed: str) -> Suite:
        self.versions.progress("Preparing hidden cases", 0, 0)
        return prepare(catalog, self.policy, self.versions.pair().base, seed)

    def _on_head(self, suite: Suite, only: Collection[str] | None) -> Sequence[CaseResult]:
        pair, jobs = self.versions.pair(), self.request.options.jobs
        self.findings.evaluated = True
        progress = partial(self.versions.progress, "Hidden cases" if only is None else "Repeating failures")
        return run_cases(pair.merged, suite, other=pair.base, only=only, jobs=jobs, progress=progress)

    def _on_base(self, suite: Suite, only: Collection[str] | None) -> Sequence[CaseResult]:
        pair, jobs = self.versions.pair(), self.request.options.jobs
        if pair.base_failure:
            raise CannotStart("The base could not be installed.")
        progress = partial(self.versions.progress, "Hidden cases on the base" if only is None else "Repeating failures")
        return run_cases(pair.base, suite, other=pair.merged, only=only, jobs=jobs, progress=progress)
