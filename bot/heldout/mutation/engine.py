"""The engine's front door: from a scope to verdicts and weak areas."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec

from heldout.config.mutation import MutationConfig
from heldout.deadline import NEVER, Deadline
from heldout.errors import UsageError
from heldout.log import log, stage
from heldout.model.mutants import (
    DifferingTest,
    FailingTest,
    MutantStatus,
    MutationDetail,
    MutationResult,
    SetAside,
    SkippedFile,
)
from heldout.model.public_tests import BentCode
from heldout.model.score import Score
from heldout.mutation.asides import by_impact, with_asides
from heldout.mutation.bent.in_product import ChangedFile
from heldout.mutation.bent.new_tests import AddedTests
from heldout.mutation.cache import Cache
from heldout.mutation.generate.candidate import Candidate, FileCatalogue
from heldout.mutation.generate.scope import Scope, Target, changed_lines, select
from heldout.mutation.generate.set_aside import NEW_PRAGMA, SetAsideFinder
from heldout.mutation.generate.unmutated import unmutated
from heldout.mutation.options import MutationOptions, Progress, no_progress
from heldout.mutation.removed.trying import RemovedCode
from heldout.mutation.run.baseline import Baseline
from heldout.mutation.run.pool import open_pool
from heldout.mutation.run.public import PublicRun
from heldout.mutation.run.schedule import share
from heldout.mutation.run.session import Session, catalogue, open_session
from heldout.mutation.shards import in_report_order
from heldout.mutation.verdict_cache import VerdictCache
from heldout.mutation.weak_areas import weak_areas
from heldout.mutation.weakened.comparison import BaseComparison
from heldout.project.environment import Environment
from heldout.project.project import Project
from heldout.project.written_tests import WrittenTests

_ERRORS_KEPT = 20
_SHARE_FOR_ORDER, _SHARE_FOR_REMOVALS = 0.2, 0.3  # of the budget that is left
_SHARE_FOR_MAKING, _LEAST_SECONDS_FOR_MAKING = 0.5, 10  # so that a small budget still says which mutants there are


def mutate(
    project: Project, scope: Scope, config: MutationConfig, options: MutationOptions, progress: Progress = no_progress
) -> MutationResult:
    with start_mutation(project, scope, config, options, progress) as mutation:
        return mutation.result()


@contextmanager
def start_mutation(
    project: Project, scope: Scope, config: MutationConfig, options: MutationOptions, progress: Progress = no_progress
) -> Iterator["Mutation | CachedMutation"]:
    """Set the suite going with no mutant. That one run gives the public score, and is where mutants start from."""
    targets, skipped = _select(project, scope, config)
    repo, change = scope.repo, scope.change
    settings = (config.pytest_args, options.pytest_args, config.test_timeout)
    lines = [(target.path, target.lines and sorted(target.lines), sorted(target.edited or ())) for target in targets]
    base = repo and change and not scope.paths and change.commits.merge_base  # whose tests may have been stronger
    request = (lines, skipped, config, options.exhaustive, options.shard, base, scope.paths)
    uncached = options.no_cache or project.environment.config.ports  # no fingerprint covers a server's state
    cache = VerdictCache(None if uncached else Cache.open(project, settings), request)
    if earlier := cache.result():
        log.debug("Nothing has changed since an earlier run, so its result stands")
        yield CachedMutation(*earlier)
        return

    with ThreadPoolExecutor(1) as maker, ExitStack() as stack:
        comparison = BaseComparison(config, options, targets, progress, stack)
        if base:
            comparison.begin(project, scope)
        progress("Running the tests", 0, 0)
        removed = RemovedCode.of(project, scope if options.is_first_shard else Scope(), config)
        paths = list(dict.fromkeys([*(target.path for target in targets), *comparison.paths, *removed.paths]))
        workers = project.workers(options.jobs)
        session = stack.enter_context(open_session(project, paths, config, options, cache, workers))
        session.check_syntax(targets)
        mutation = Mutation(project, scope, config, options, progress, session, comparison, removed, cache, skipped)
        stack.callback(mutation.stop_making)
        mutation.files = maker.submit(mutation.make, targets)
        yield mutation


@dataclass(frozen=True)
class CachedMutation:
    earlier: MutationResult
    public: PublicRun

    def public_run(self) -> PublicRun:
        return self.public

    def result(self) -> MutationResult:
        return self.earlier


@dataclass
class Mutation:
    project: Project
    scope: Scope
    config: MutationConfig
    options: MutationOptions
    progress: Progress
    session: Session
    comparison: BaseComparison
    removed: RemovedCode
    cache: VerdictCache
    left_out: list[SkippedFile]
    files: Future[list[FileCatalogue]] = field(init=False)  # made while the suite runs
    _making: Deadline = NEVER

    def make(self, targets: list[Target]) -> list[FileCatalogue]:
        earlier = self.scope.read_earlier if self.scope.repo else None
        files = self.session.catalogue(targets, earlier, lambda: self._making.is_over)
        mutants = (each.mutant for file in files for each in file.candidates)
        self.session.start_workers(sum(mutant.status is not MutantStatus.IGNORED for mutant in mutants))
        self.comparison.make_mutants(self.session, lambda: self._making.is_over)
        return files

    def stop_making(self) -> None:
        self._making = Deadline.after(0)

    def public_run(self) -> PublicRun:
        return PublicRun.of(self.session.baseline, self.session.paths)

    def result(self) -> MutationResult:
        """Judge the mutants. The budget starts once the suite has run with none."""
        session, scope, options, comparison = self.session, self.scope, self.options, self.comparison
        baseline = session.baseline
        deadline = NEVER if options.exhaustive else Deadline.after(options.budget or self.config.budget)
        if not options.shard:  # shards have to agree on the mutants, whatever their speed
            self._making = max(deadline.share(_SHARE_FOR_MAKING), Deadline.after(_LEAST_SECONDS_FOR_MAKING))
        # Only pytest knows which files are tests by the project's own naming.
        tests = baseline.test_files - set(scope.paths)
        taken_for_tests = [file.target.path for file in self.files.result() if file.target.path in tests]
        files = [file for file in self.files.result() if file.target.path not in tests]
        candidates = [candidate for file in files for candidate in file.candidates]
        new_failing, bent = self._look_for_bends([file.target for file in files], deadline.share(_SHARE_FOR_ORDER))
        removals = self.removed.unnoticed(session, deadline.share(_SHARE_FOR_REMOVALS)) if self.removed.found else ()
        mutants = comparison.newly_missed(session, deadline)
        mutants += session.judge(share(candidates, options.shard), deadline, self.progress)

        from heldout.mutation.run.uncovered import changed_functions  # slow to import

        functions = changed_functions(session, files)
        mutants = with_asides(
            mutants, functions, session.root, scope.read_earlier if scope.repo and scope.change else lambda path: None
        )
        mutants = list(map(by_impact, session.with_impacts(mutants, candidates)))
        set_aside = _set_aside(self.project, scope, self.config, files, taken_for_tests)
        detail = MutationDetail(
            skipped=_skipped(self.left_out, files, set_aside, changed=scope.change is not None),
            failing_tests=(*baseline.collect_errors, *(test.nodeid for test in baseline.failing_by_themselves)),
            flaky_tests=baseline.names(session.facts.flaky),
            shard=options.shard,
            scope=hashlib.sha256(" ".join(each.mutant.id for each in candidates).encode()).hexdigest()[:16],
            functions=functions,
            failures=_failures(baseline),
            differing_tests=_differing(baseline),
            set_aside=set_aside,
            pytest_args=options.pytest_args,
            unmutated=tuple(each for file in files for each in unmutated(session.root, file)),
            uncompared=comparison.left_over,
            comparison_problem=comparison.problem,
            new_failing_tests=new_failing,
            bent=bent,
            removals=removals,
        )
        result = MutationResult(baseline.score, in_report_order(mutants), weak_areas(detail.functions, mutants), detail)
        if not (comparison.left_over or comparison.problem or detail.has_unmade or deadline.is_over):
            self.cache.keep_result(result, self.public_run())
        return result

    @stage("Looking for code that is bent to the tests")
    def _look_for_bends(
        self, targets: list[Target], deadline: Deadline
    ) -> tuple[tuple[str, ...], tuple[BentCode, ...]]:
        """With the new tests that fail."""
        session, scope = self.session, self.scope
        if not (scope.repo and scope.change) or scope.paths:
            return (), ()
        sources = WrittenTests(session.root)
        new = AddedTests(scope, session.baseline, sources)
        if not self.options.is_first_shard:
            return new.failing(), ()
        bent = [bend for each in targets for bend in ChangedFile(self.project, scope, session, sources, each).bends()]
        bent += session.in_first_worker(lambda worker: list(new.needing_earlier_ones(worker, deadline)))
        return new.failing(), tuple(bent)


def make_mutants(project: Project, scope: Scope, config: MutationConfig, options: MutationOptions) -> list[Candidate]:
    """The mutants that `mutate` would judge, less the ignored ones. No test is run."""
    targets, _ = _select(project, scope, config)
    # The worker only compiles, so it needs no server.
    alone = replace(project, environment=Environment(), pool=None)
    with open_pool(alone, tuple(target.path for target in targets), (), 1, config.test_timeout) as pool:
        files = catalogue(pool.root, pool.workers[0], targets, config, options.exhaustive)
    return [each for file in files for each in file.candidates if each.mutant.status is not MutantStatus.IGNORED]


def public_score(project: Project, pytest_args: tuple[str, ...]) -> Score:
    return public_baseline(project, pytest_args).score


def public_baseline(project: Project, pytest_args: tuple[str, ...]) -> Baseline:
    options = MutationOptions(pytest_args=pytest_args)
    with open_session(project, [], MutationConfig(), options, VerdictCache(), 1) as session:
        return session.baseline


def _select(project: Project, scope: Scope, config: MutationConfig) -> tuple[list[Target], list[SkippedFile]]:
    targets, skipped = select(project, scope, config)
    if targets and "cosmic-ray" in config.operators and not find_spec("cosmic_ray"):
        raise UsageError("cosmic-ray's operators need the `cosmic-ray` extra. Install heldout with it.")
    return targets, skipped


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
