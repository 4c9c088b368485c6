"""The engine's front door: from a scope to verdicts and weak areas."""

import hashlib
import math
import time
from dataclasses import replace

from heldout.config.mutation import MutationConfig
from heldout.log import log
from heldout.model.mutants import (
    DifferingTest,
    FailingTest,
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
from heldout.mutation.run.session import catalogue, open_session
from heldout.mutation.shards import in_report_order
from heldout.mutation.verdict_cache import VerdictCache
from heldout.mutation.weak_areas import weak_areas
from heldout.mutation.weakened.comparison import BaseComparison, Compared
from heldout.mutation.weakened.suspects import Suspects, find_suspects
from heldout.project.environment import Environment
from heldout.project.project import Project

_ERRORS_KEPT = 20


def mutate(
    project: Project, scope: Scope, config: MutationConfig, options: MutationOptions, progress: Progress = no_progress
) -> MutationResult:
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

    progress("Running the tests", 0, 0)
    paths = [target.path for target in targets]
    with open_session(project, paths, config, options, verdict_cache, _workers(project, targets, options)) as session:
        files = session.catalogue(targets, scope.read_earlier if repo else None)
        # This import and the search are slow, and cost nothing while the suite is still running.
        from heldout.mutation.run.uncovered import changed_functions

        suspects = find_suspects(repo, change, tests_only=not targets) if base and repo and change else Suspects()
        # Only pytest knows which files are tests by the project's own naming.
        tests = session.baseline.test_files - set(scope.paths)
        taken_for_tests = [file.target.path for file in files if file.target.path in tests]
        files = [file for file in files if file.target.path not in tests]
        set_aside = _set_aside(project, scope, config, files, taken_for_tests)
        seconds = math.inf if options.exhaustive else options.budget or config.budget
        deadline = time.monotonic() + seconds
        candidates = [candidate for file in files for candidate in file.candidates]
        mutants = session.judge(share(candidates, options.shard), seconds, progress)
        baseline, stats = session.baseline, session.stats
        detail = MutationDetail(
            skipped=_skipped(skipped, files, set_aside, changed=change is not None),
            failing_tests=(*baseline.collect_errors, *(test.nodeid for test in baseline.failing_by_themselves)),
            flaky_tests=baseline.names(stats.flaky),
            shard=options.shard,
            scope=hashlib.sha256(" ".join(each.mutant.id for each in candidates).encode()).hexdigest()[:16],
            functions=changed_functions(session, files),
            failures=_failures(baseline),
            differing_tests=_differing(baseline),
            set_aside=set_aside,
            pytest_args=options.pytest_args,
            unmutated=tuple(each for file in files for each in unmutated(session.root, file)),
        )
    compared = Compared()
    if suspects and repo and change:
        comparison = BaseComparison(config, options, suspects, targets, deadline, progress)
        compared = comparison.run(project, repo, change.commits)
    mutants += compared.newly_missed
    detail = replace(detail, uncompared=compared.left_over, comparison_problem=compared.problem)
    result = MutationResult(baseline.score, in_report_order(mutants), weak_areas(detail.functions, mutants), detail)
    if not (compared.left_over or compared.problem):
        verdict_cache.keep_result(result)
    return result


def make_mutants(project: Project, scope: Scope, config: MutationConfig, options: MutationOptions) -> list[Candidate]:
    """The mutants that `mutate` would judge, less the ignored ones. No test is run."""
    targets, _ = select(project, scope, config)
    paths = tuple(target.path for target in targets)
    # The worker only compiles, so it needs no server, and has nothing to collect.
    alone = replace(project, environment=Environment(), pool=None)
    with open_pool(alone, paths, ("--version",), 1, config.test_timeout) as pool:
        files = catalogue(pool.root, pool.workers[0], targets, config, options.exhaustive)
    return [each for file in files for each in file.candidates if each.mutant.status is not MutantStatus.IGNORED]


def public_score(project: Project, pytest_args: tuple[str, ...]) -> Score:
    return public_baseline(project, pytest_args).score


def public_baseline(project: Project, pytest_args: tuple[str, ...]) -> Baseline:
    options = MutationOptions(pytest_args=pytest_args)
    with open_session(project, [], MutationConfig(), options, VerdictCache(), workers=1) as session:
        return session.baseline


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
    return (*whole, *(DifferingTest(test.nodeid, test.excuse) for test in baseline.tests if test.excuse))


def _failures(baseline: Baseline) -> tuple[FailingTest, ...]:
    tests = baseline.failing_by_themselves
    errors = [*baseline.collect_errors.items(), *((test.nodeid, test.error) for test in tests)]
    return tuple(FailingTest(name, error) for name, error in errors[:_ERRORS_KEPT])
