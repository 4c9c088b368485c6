"""The engine's front door: from a scope to verdicts and weak areas."""

import hashlib
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace

from heldout.config.mutation import MutationConfig
from heldout.log import log
from heldout.model.mutants import (
    DifferingTest,
    FailingTest,
    Mutant,
    MutantStatus,
    MutationDetail,
    MutationResult,
    SetAside,
    SkippedFile,
)
from heldout.model.score import Score
from heldout.mutation.cache import Cache
from heldout.mutation.generate.candidate import Candidate, FileCatalogue
from heldout.mutation.generate.scope import Scope, Target, changed_lines, select
from heldout.mutation.generate.set_aside import NEW_PRAGMA, SetAsideFinder
from heldout.mutation.generate.unmutated import unmutated
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.mutation.run.baseline import Baseline
from heldout.mutation.run.pool import open_pool
from heldout.mutation.run.schedule import share
from heldout.mutation.run.session import Session, catalogue, open_session
from heldout.mutation.shards import in_report_order
from heldout.mutation.verdict_cache import VerdictCache
from heldout.mutation.weak_areas import weak_areas
from heldout.mutation.weakened.comparison import BaseComparison
from heldout.project.environment import Environment
from heldout.project.project import Project

_ERRORS_KEPT = 20
# Of the budget: what the change's own mutants get however long all else took, and what confirming on the base may add.
_LEAST_SHARE, _SHARE_FOR_THE_BASE = 0.5, 0.25


def mutate(
    project: Project,
    scope: Scope,
    config: MutationConfig,
    options: MutationOptions,
    progress: Progress = no_progress,
    meanwhile: Callable[[], None] = lambda: None,
) -> MutationResult:
    """`meanwhile` is called while the suite runs with no mutant, unless an earlier result stands."""
    targets, skipped = select(project, scope, config)
    repo, change = scope.repo, scope.change
    settings = (config.pytest_args, options.pytest_args, config.test_timeout)
    lines = [(target.path, target.lines and sorted(target.lines), sorted(target.edited or ())) for target in targets]
    base = repo and change and not scope.paths and change.commits.merge_base  # whose tests may have been stronger
    request = (lines, skipped, config, options.exhaustive, options.shard, base, scope.paths)
    uncached = options.no_cache or project.environment.config.ports  # no fingerprint covers a server's state
    verdict_cache = VerdictCache(None if uncached else Cache.open(project, settings), request)
    if result := verdict_cache.result():
        log.debug("Nothing has changed since an earlier run, so its result stands")
        return result

    with ExitStack() as stack:
        comparison = BaseComparison(config, options, targets, progress, stack)
        if base:
            comparison.begin(project, scope)
        run = _Run(project, scope, config, options, progress, comparison, meanwhile)
        result = run.measure(targets, skipped, verdict_cache)
    if not (comparison.left_over or comparison.problem or result.detail.has_unmade):
        verdict_cache.keep_result(result)
    return result


@dataclass(frozen=True)
class _Run:
    project: Project
    scope: Scope
    config: MutationConfig
    options: MutationOptions
    progress: Progress
    comparison: BaseComparison
    meanwhile: Callable[[], None]

    @property
    def _budget(self) -> float:
        return math.inf if self.options.exhaustive else self.options.budget or self.config.budget

    def measure(self, targets: list[Target], skipped: list[SkippedFile], cache: VerdictCache) -> MutationResult:
        project, scope, options, comparison = self.project, self.scope, self.options, self.comparison
        self.progress("Running the tests", 0, 0)
        paths = list(dict.fromkeys([*(target.path for target in targets), *comparison.paths]))
        workers = project.workers(options.jobs) if comparison.paths else _workers(project, targets, options)
        with open_session(project, paths, self.config, options, cache, workers) as session:
            # Shards have to agree on the mutants, whatever their speed.
            making = math.inf if options.shard else self._budget
            files = session.catalogue(targets, scope.read_earlier if scope.repo else None, making)
            comparison.make_mutants(session)
            if any(each.mutant.status is not MutantStatus.IGNORED for file in files for each in file.candidates):
                session.start_workers()
            self.meanwhile()
            # This import is slow, and costs nothing while the suite is still running.
            from heldout.mutation.run.uncovered import changed_functions

            # Only pytest knows which files are tests by the project's own naming.
            tests = session.baseline.test_files - set(scope.paths)
            taken_for_tests = [file.target.path for file in files if file.target.path in tests]
            files = [file for file in files if file.target.path not in tests]
            set_aside = _set_aside(project, scope, self.config, files, taken_for_tests)
            candidates = [candidate for file in files for candidate in file.candidates]
            mutants, compared = self._judge(session, share(candidates, options.shard))
            baseline = session.baseline
            detail = MutationDetail(
                skipped=_skipped(skipped, files, set_aside, changed=scope.change is not None),
                failing_tests=(*baseline.collect_errors, *(test.nodeid for test in baseline.failing_by_themselves)),
                flaky_tests=baseline.names(session.stats.flaky),
                shard=options.shard,
                scope=hashlib.sha256(" ".join(each.mutant.id for each in candidates).encode()).hexdigest()[:16],
                functions=changed_functions(session, files),
                failures=_failures(baseline),
                differing_tests=_differing(baseline),
                set_aside=set_aside,
                pytest_args=options.pytest_args,
                unmutated=tuple(each for file in files for each in unmutated(session.root, file)),
            )
        mutants += comparison.newly_missed(compared, self._budget * _SHARE_FOR_THE_BASE)
        detail = replace(detail, uncompared=comparison.left_over, comparison_problem=comparison.problem)
        return MutationResult(baseline.score, in_report_order(mutants), weak_areas(detail.functions, mutants), detail)

    def _judge(self, session: Session, own: list[Candidate]) -> tuple[list[Mutant], list[Mutant]]:
        """The change's own mutants, and those of the comparison. They share the nets."""
        compared = self.comparison.search(session, self._budget - session.seconds_spent)
        seconds = max(self._budget - session.seconds_spent, self._budget * _LEAST_SHARE)
        deadline = time.monotonic() + seconds
        judged = {each.mutant.id: judgement for each, judgement in compared}
        judged |= session.try_quickly(own, seconds, self.progress)
        mutants = session.confirm([*own, *(each for each, _ in compared)], judged, deadline - time.monotonic())
        return mutants[: len(own)], mutants[len(own) :]


def make_mutants(project: Project, scope: Scope, config: MutationConfig, options: MutationOptions) -> list[Candidate]:
    """The mutants that `mutate` would judge, less the ignored ones. No test is run."""
    targets, _ = select(project, scope, config)
    # The worker only compiles, so it needs no server, and has nothing to collect.
    alone = replace(project, environment=Environment(), pool=None)
    with open_pool(alone, tuple(target.path for target in targets), ("--version",), 1, config.test_timeout) as pool:
        files = catalogue(pool.root, pool.workers[0], targets, config, options.exhaustive)
    return [each for file in files for each in file.candidates if each.mutant.status is not MutantStatus.IGNORED]


def public_score(project: Project, pytest_args: tuple[str, ...]) -> Score:
    return public_baseline(project, pytest_args).score


def public_baseline(project: Project, pytest_args: tuple[str, ...]) -> Baseline:
    with running_suite(project, pytest_args) as session:
        return session.baseline


def running_suite(project: Project, pytest_args: tuple[str, ...]) -> AbstractContextManager[Session]:
    """A session with nothing to mutate, whose tests run in the background."""
    return open_session(project, [], MutationConfig(), MutationOptions(pytest_args=pytest_args), VerdictCache(), 1)


def _workers(project: Project, targets: list[Target], options: MutationOptions) -> int:
    """A worker costs a collection, so a change of a few lines gets few."""
    lines = sum(math.inf if target.lines is None else len(target.lines) for target in targets)
    return int(max(1, min(project.workers(options.jobs), lines)))


def _set_aside(
    project: Project, scope: Scope, config: MutationConfig, files: list[FileCatalogue], taken_for_tests: list[str]
) -> tuple[SetAside, ...]:
    if scope.change is None or scope.paths:
        return ()
    return SetAsideFinder(project, config, changed_lines(project, scope.change, config)).find(files, taken_for_tests)


def _skipped(
    left_out: list[SkippedFile], files: list[FileCatalogue], set_aside: tuple[SetAside, ...], *, changed: bool
) -> tuple[SkippedFile, ...]:
    """Every source file in scope that yields no mutant, each once and with the reason."""
    reasons = {each.path: each.how for each in set_aside if each.how != NEW_PRAGMA}
    reasons |= {each.path: each.reason for each in (*left_out, *(each for file in files for each in file.skipped))}
    for file in files if changed else ():
        if not file.candidates:
            reasons.setdefault(file.target.path, "its changed lines have nothing to mutate")
    return tuple(SkippedFile(path, reason) for path, reason in sorted(reasons.items()))


def _differing(baseline: Baseline) -> tuple[DifferingTest, ...]:
    whole = [DifferingTest("pytest", "fails as a whole, though no test does")] if baseline.fails_as_a_whole else []
    hows = {name: write.explanation for name, write in baseline.blocked.items()}
    hows |= {test.nodeid: test.excuse for test in baseline.tests if test.excuse}
    return (*whole, *(DifferingTest(name, how) for name, how in hows.items()))


def _failures(baseline: Baseline) -> tuple[FailingTest, ...]:
    tests = baseline.failing_by_themselves
    errors = [*baseline.collect_errors.items(), *((test.nodeid, test.error) for test in tests)]
    return tuple(FailingTest(name, error) for name, error in errors[:_ERRORS_KEPT])
