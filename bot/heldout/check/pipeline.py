"""The stages of a check, in order. A stage that cannot measure says why, and the others still run."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from heldout.check.absent import absent_reasons
from heldout.check.comparing import compare_versions, edits_product
from heldout.check.findings import Findings
from heldout.check.request import CheckOutcome, CheckRequest
from heldout.check.versions import Versions
from heldout.config import CONFIG_FILE, Config, committed_config, load_config, parse_config
from heldout.config.compare import CompareConfig
from heldout.config.environment import EnvironmentConfig
from heldout.errors import MeasureError, UsageError, describe_error
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.hidden.guard import guard
from heldout.hidden.guard.approval import is_approved
from heldout.hidden.sealed.keys import Keys, load_keys
from heldout.hidden.sealed.versions import has_lock
from heldout.log import stage
from heldout.model.change import Change
from heldout.model.guard import RuleChange
from heldout.model.reasons import ReasonCode, Verdict
from heldout.model.report import COMPARISON_OFF, Report, Signal
from heldout.model.score import Score
from heldout.mutation.engine import mutate, running_suite
from heldout.mutation.generate.scope import Scope
from heldout.mutation.options import Progress, no_progress
from heldout.project.environment import Environment
from heldout.sandbox.isolation import Isolation
from heldout.verdict import gap_between

_HIDDEN = (Signal.HIDDEN, Signal.ORACLE)
_UNFINISHED = "Not finished when this refusal was published."
_BUDGET_SPENT = (
    "This pull request has used all its hidden evaluations. "
    "A maintainer can grant more by running the heldout workflow for it."
)
_NO_KEY = (
    "Hidden cases did not run. There is no key, and only maintainers hold it: do not look for one. They run on the "
    "pull request. Here, `heldout mutate --base BRANCH` does the rest, and `heldout show` and `heldout grow` help with "
    "its survivors."
)


def check(request: CheckRequest, progress: Progress = no_progress) -> CheckOutcome:
    """Run every stage. No change to look at, or a wrong setting, raises. Any other failure is in the report."""
    with _begin(request, progress, None, load_keys(request.env)) as run:
        run.install()
        if request.on_judged:
            run.judge(with_cases=run.keeps_hidden_run_apart and not run.overlaps_hidden_run)
        run.start_on_base()
        run.mutate()
        run.grow()
        run.compare()
        run.judge()
        run.measure_base_gap()
        return run.outcome()


def evaluate_hidden(request: CheckRequest, rules_from: str, progress: Progress = no_progress) -> CheckOutcome:
    """The hidden run alone, under the set and policy of the commit `rules_from`, which the caller must trust."""
    with _begin(request, progress, rules_from, load_keys(request.env)) as run:
        others = (Signal.PUBLIC, Signal.MUTANTS, Signal.COMPARE, Signal.GUARD)
        run.findings.skip("Only the hidden cases were asked for.", *others)
        run.install()
        run.run_hidden()
        return run.outcome()


def compare_only(
    request: CheckRequest, progress: Progress = no_progress, *, paths: Sequence[str] = (), seed: int = 0
) -> Report:
    """The comparison alone, even if the config has it off, in `request.options.budget` if set. A failure raises."""
    with _begin(request, progress, None, None) as run, stage("Comparison"):
        config = replace(run.config, compare=CompareConfig(budget=request.options.budget or run.config.compare.budget))
        compared = compare_versions(run.versions, run.change, config, request.isolation, paths, seed)
        return Report(
            verdict=Verdict.PASSED,
            differences=compared.differences,
            comparison=compared.comparison,
            commits=run.change.commits,
            folder=run.repo.folder,
            absent=run.versions.absent(with_base=True),
        )


@contextlib.contextmanager
def _begin(request: CheckRequest, progress: Progress, rules_from: str | None, keys: Keys | None) -> Iterator["_Run"]:
    with request.repo.scratch_objects() as repo, contextlib.ExitStack() as stack:
        if not request.head:
            load_config(repo.root)  # refuses a huge one before git reads it whole
        base = repo.resolve(request.base)
        change = change_between(repo, base, repo.resolve(request.head) if request.head else repo.snapshot())
        rules = repo.resolve(rules_from) if rules_from else base
        config = _config(request, repo, rules, change)
        versions = Versions(
            request, repo, change.commits, stack, progress, Environment.of(config.environment, request.env)
        )
        yield _Run(request, repo, change, rules, config, keys, versions, progress)


def _config(request: CheckRequest, repo: Repo, rules: str, change: Change) -> Config:
    """The base's rules, with the head's environment, and its choice of what to mutate unless the base gates on that."""
    path = repo.in_project(CONFIG_FILE)
    head = parse_config(committed_config(repo, change.commits.head)) if request.head else load_config(repo.root)
    try:
        base = parse_config(committed_config(repo, rules), f"{CONFIG_FILE} on the base")
    except UsageError:
        if path not in change.paths or has_lock(repo, rules):
            raise
        # This is the change that mends it.
        return replace(head, environment=head.environment.with_access_of(EnvironmentConfig()), compare=CompareConfig())
    base = replace(base, environment=head.environment.with_access_of(base.environment))
    return base if base.gate.mutation_score else replace(base, mutation=head.mutation, grow=head.grow)


@dataclass(repr=False)
class _Run:
    request: CheckRequest
    repo: Repo
    change: Change
    rules: str  # the commit whose set and policy apply
    config: Config
    keys: Keys | None
    versions: Versions
    progress: Progress
    findings: Findings = field(default_factory=Findings)
    private: Callable[[Report], CheckOutcome] = CheckOutcome  # adds what only the key's holders may see
    _is_guarded: bool = False
    _is_judged: bool = False
    _is_mutated: bool = False

    @cached_property
    def _may_evaluate(self) -> bool:
        return bool(self.keys) and self.request.evaluations_left != 0 and has_lock(self.repo, self.rules)

    @property
    def keeps_hidden_run_apart(self) -> bool:
        """Whether nothing that a hidden run writes can reach a public run that comes after it."""
        return self.request.isolation is Isolation.SANDBOX and not self.config.environment.hidden_ports

    @property
    def _may_run_side_by_side(self) -> bool:
        return self.keeps_hidden_run_apart and not self.config.environment.ports and self.request.options.jobs != 1

    @cached_property
    def overlaps_hidden_run(self) -> bool:
        """Whether the public tests may run beside the hidden cases. New code could slow those down, to its own ends."""
        commits = self.change.commits
        return self._may_run_side_by_side and self.versions.differ_in_docs_alone(commits.merge_base, commits.head)

    def install(self) -> None:
        """Install every version before a case is decrypted. A failure comes up again in the stage that it stops."""
        if not self.request.install:
            return
        with contextlib.suppress(MeasureError):
            compares = not self._why_not_compared and edits_product(self.change, self.repo.in_project(""), self.config)
            if self._may_evaluate or compares:
                self.versions.install_all()
        with contextlib.suppress(MeasureError):
            self.versions.head()

    def judge(self, *, with_cases: bool = True) -> None:
        """The guard and the hidden cases, each once."""
        if not self._is_guarded:
            self._is_guarded = True
            self.guard()
            self._announce(*_HIDDEN)
        if with_cases and not self._is_judged:
            self._is_judged = True
            self.run_hidden()
            self._announce()

    def _announce(self, *unfinished: Signal) -> None:
        if self.request.on_judged and not self._is_mutated:
            so_far = replace(self.findings, not_run=dict(self.findings.not_run))
            so_far.skip(_UNFINISHED, Signal.PUBLIC, Signal.MUTANTS, Signal.COMPARE, *unfinished)
            outcome = self._outcome(so_far)
            if outcome.evaluated or outcome.report.verdict is Verdict.REFUSED:
                self.request.on_judged(outcome)

    @stage("Mutation")
    def mutate(self) -> None:
        try:
            project, scope = self.versions.head(), Scope(change=self.change, repo=self.repo)
            options = replace(self.request.options, is_gated=bool(self.config.gate.mutation_score))
            meanwhile = self.judge if self.overlaps_hidden_run else lambda: None
            self.findings.mutation = mutate(project, scope, self.config.mutation, options, self.progress, meanwhile)
        except UsageError:
            raise
        except Exception as error:
            why = describe_error(error, public=True)
            self.findings.fail(ReasonCode.NOT_MEASURED, why, Signal.PUBLIC, Signal.MUTANTS)
        self._is_mutated = True

    @stage("Growing tests")
    def grow(self) -> None:
        """Grow tests for missed mutants. They owe nothing to any hidden case."""
        if self.config.grow.enabled and (mutation := self.findings.mutation):
            from heldout.behaviour.grow.engine import grow_for_comment

            project, options = self.versions.head(), self.request.options
            self.findings.grown = grow_for_comment(project, mutation.mutants, self.config, options, self.progress)

    @property
    def _why_not_compared(self) -> str | None:
        shard = self.request.options.shard
        if not self.config.compare.enabled:
            return COMPARISON_OFF
        if self.request.queued:
            return "Each pull request was compared before it was queued."
        return "Only the first shard compares." if shard and shard[0] != 1 else None

    @stage("Comparison")
    def compare(self) -> None:
        """Compare with the base. It is advice, so a failure only explains having none."""
        findings = self.findings
        if why := self._why_not_compared:
            return findings.skip(why, Signal.COMPARE)
        try:
            # What the base's tests left in a server could answer for the merge in the hidden run.
            closed = self.config.environment.hidden_ports if self._may_evaluate else ()
            findings.compared = compare_versions(
                self.versions, self.change, self.config, Isolation.SANDBOX, closed_ports=closed
            )
        except Exception as error:
            findings.skip(describe_error(error, public=True).partition("\n")[0], Signal.COMPARE)
        return None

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
        self.private = hidden.run(self.rules)
        if findings.clears_failures:  # which only running the cases could show
            self.guard()
        return None

    def start_on_base(self) -> None:
        """Set the base's public tests going beside the head's, which leave a core free."""
        has_hidden_score = self.findings.hidden if self._is_judged else self._may_evaluate
        if has_hidden_score and self._may_run_side_by_side:
            with contextlib.suppress(Exception):  # it decides nothing
                _ = self._base_score

    @cached_property
    def _base_score(self) -> Callable[[], Score | None]:
        """Waits for the base's public score. Getting this starts the tests."""
        if self.versions.differ_in_docs_alone(self.change.commits.base, self.change.commits.head):
            return lambda: self.findings.mutation.public if self.findings.mutation else None
        arguments = (*self.config.mutation.pytest_args, *self.request.options.pytest_args)
        session = self.versions.stack.enter_context(running_suite(self.versions.pair().base, arguments))
        return lambda: session.baseline.score

    @stage("Public tests on the base")
    def measure_base_gap(self) -> None:
        hidden = self.findings.hidden
        if not (hidden and hidden.base and self.findings.mutation) or hidden.unmeasured:
            return
        if self.config.environment.hidden_ports:  # what the hidden run left in a server must reach no public run
            return
        self.progress("Public tests on the base", 0, 0)
        with contextlib.suppress(Exception):  # it decides nothing, and the base may have no tests yet
            gap = gap_between(self._base_score(), hidden.base)
            self.findings.hidden = replace(hidden, base_gap=None if gap is None else float(gap))

    def outcome(self) -> CheckOutcome:
        return self._outcome(self.findings)

    def _outcome(self, findings: Findings) -> CheckOutcome:
        request, commits = self.request, self.change.commits
        approved = request.approved or is_approved(
            self.repo, commits.base, commits.head, request.review, self.keys, self.config.hidden
        )
        problems = [*findings.problems, *absent_reasons(self.versions, self.change, findings.hidden)]
        findings = replace(findings, approved=approved, problems=problems)
        report = findings.report(self.change.commits, self.repo.folder, self.config.gate)
        return self.private(self.versions.mask(replace(report, absent=self.versions.absent(with_base=True))))
