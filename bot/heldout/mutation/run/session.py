"""One version of a project in a pool of workers: its baseline, its mutants and their statuses."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from heldout.config.mutation import MutationConfig
from heldout.log import log, stage
from heldout.model.mutants import SPARED_IN_ORDER, Mutant, MutantStatus, nearest_first
from heldout.mutation.generate.candidate import OUT_OF_TIME, Candidate, FileCatalogue, Judgement
from heldout.mutation.generate.scope import Target
from heldout.mutation.options import MutationOptions, Progress
from heldout.mutation.run.baseline import Baseline, Health
from heldout.mutation.run.baseline_run import take_baseline
from heldout.mutation.run.judge import without_a_run
from heldout.mutation.run.kill_net import replayable, spared
from heldout.mutation.run.pool import PooledWorker, WorkerPool, open_pool
from heldout.mutation.run.schedule import judge_all
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.survivor_net import SurvivorNet
from heldout.mutation.run.unread import find_unread
from heldout.mutation.verdict_cache import VerdictCache
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation

_TESTS_LISTED = 10
_SHARE_FOR_NEW_SERVERS = 0.2  # of the time allowed


class Session:
    def __init__(
        self,
        project: Project,
        pool: WorkerPool,
        config: MutationConfig,
        options: MutationOptions,
        verdict_cache: VerdictCache,
    ) -> None:
        self.root = pool.root
        self._project, self._workers, self._verdict_cache = project, pool.workers, verdict_cache
        self._config, self._options = config, options
        # The suite runs while the mutants are made.
        self._baseline = self._workers[0].submit(take_baseline)

    @property
    def baseline(self) -> Baseline:
        return self._baseline.result()

    @cached_property
    def stats(self) -> SuiteStats:
        self._verdict_cache.begin(self.baseline, reaches_machine=self._project.isolation is not Isolation.SANDBOX)
        flaky = self._verdict_cache.flaky(self.baseline)
        return SuiteStats(self.baseline, flaky | self.baseline.having(Health.FLAKY))

    @stage("Making mutants")
    def catalogue(
        self, targets: Sequence[Target], earlier: Callable[[str], bytes | None] | None = None
    ) -> list[FileCatalogue]:
        """Make the targets' mutants. `earlier` reads a file as it was before the change."""
        return catalogue(self.root, self._workers[-1], targets, self._config, self._options.exhaustive, earlier)

    def judge(self, candidates: Sequence[Candidate], seconds: float, progress: Progress) -> list[Mutant]:
        """The same mutants, with their verdicts."""
        baseline, deadline = self.baseline, time.monotonic() + seconds
        if self._workers[0].worker.owns_servers:
            seconds *= 1 - _SHARE_FOR_NEW_SERVERS
        runnable = [each for each in candidates if each.mutant.status is not MutantStatus.IGNORED]
        judged = self._try(runnable, time.monotonic() + seconds, progress)
        pairs = [(each, judged[each.mutant.id]) for each in runnable if each.mutant.id in judged]
        corrected = self._look_again(pairs, deadline)
        for each in runnable:
            if judgement := corrected.get(each.mutant.id):
                self._verdict_cache.keep(baseline, each, judgement)
        judged |= corrected
        return [self._with_verdict(each, judged.get(each.mutant.id, OUT_OF_TIME)) for each in candidates]

    @cached_property
    def _usable_workers(self) -> list[PooledWorker]:
        baseline = self.baseline
        if (baseline.one_at_a_time or baseline.remote) and self._project.isolation is not Isolation.SANDBOX:
            log.debug("One worker only: the tests use something outside their copy of the project")
            return self._workers[:1]
        return self._workers

    @stage("Running mutants")
    def _try(self, runnable: list[Candidate], deadline: float, progress: Progress) -> dict[str, Judgement]:
        baseline, stats = self.baseline, self.stats
        judged = {each.mutant.id: free for each in runnable if (free := without_a_run(each, stats))}
        judged |= self._verdict_cache.judgements(baseline, runnable) | self._shadowed(runnable)
        stats.unread = find_unread(self.root, runnable, baseline)
        log.debug("%d of %d mutants need no run: unreached, or in the cache", len(judged), len(runnable))
        flaky = None
        # A test that turns out to be flaky loses the kills that it has already made.
        while flaky != stats.flaky:
            flaky = set(stats.flaky)
            judged = {name: judgement for name, judgement in judged.items() if judgement.killer not in flaky}
            waiting = [each for each in runnable if each.mutant.id not in judged]
            for candidate, judgement in judge_all(self._usable_workers, stats, waiting, deadline):
                judged[candidate.mutant.id] = judgement
                self._verdict_cache.keep(baseline, candidate, judgement)
                progress("Running mutants", len(judged), len(runnable))
            self._verdict_cache.keep_flaky(baseline, stats.flaky)
        return judged

    @stage("Confirming verdicts")
    def _look_again(self, judged: list[tuple[Candidate, Judgement]], deadline: float) -> dict[str, Judgement]:
        """The judgements that change under the two nets, which work side by side where they can."""
        stats, workers = self.stats, self._usable_workers
        if self._project.isolation is not Isolation.SANDBOX and any(test.exclusive for test in self.baseline.tests):
            workers = workers[:1]  # the project's own pytest takes no turns
        kills = replayable(stats, judged)
        replay = workers[-1].submit(partial(spared, stats, kills)) if kills else None
        net = SurvivorNet(workers, stats, deadline)
        corrected = net.judge([pair for pair in judged if pair[1].status.missed])
        doubted = replay.result() if replay else []
        again = list(judge_all(workers, stats, doubted, net.deadline, whole_suite=True))
        corrected |= {each.mutant.id: OUT_OF_TIME for each in doubted}
        for candidate, judgement in again:
            reason = SPARED_IN_ORDER if judgement.status.missed else judgement.reason
            corrected[candidate.mutant.id] = replace(judgement, reason=reason)
        return corrected | net.judge([pair for pair in again if pair[1].status.missed])

    def _with_verdict(self, candidate: Candidate, judgement: Judgement) -> Mutant:
        if candidate.mutant.status is MutantStatus.IGNORED:
            return candidate.mutant
        names: tuple[str, ...] = ()
        if judgement.status is MutantStatus.SURVIVED:
            running = self.stats.usable(self.baseline.running(candidate.edit.target, candidate.lines))
            names = nearest_first(candidate.mutant, self.baseline.names(running))[:_TESTS_LISTED]
        killer = None if judgement.killer is None else self.baseline.tests[judgement.killer].nodeid
        return replace(candidate.mutant, status=judgement.status, reason=judgement.reason, tests=names, killer=killer)

    def _shadowed(self, candidates: Sequence[Candidate]) -> dict[str, Judgement]:
        copies = {path: self.other_copy(path) for path in {each.mutant.path for each in candidates}}
        return {
            each.mutant.id: Judgement(MutantStatus.ERROR, reason=f"the tests import another copy of this file: {copy}")
            for each in candidates
            if (copy := copies[each.mutant.path])
        }

    def other_copy(self, path: str) -> str | None:
        """The copy of a file that the tests import in its place, if any. They then say nothing about this one."""
        worker = self._workers[0].worker
        if self.baseline.arcs.get(worker.spec.targets.index(path)):
            return None
        file = PurePosixPath(path)
        parts = file.parent.parts if file.name == "__init__.py" else file.with_suffix("").parts
        top = len(file.parts) - 1
        while top and self.root.joinpath(*file.parts[:top], "__init__.py").exists():
            top -= 1
        found = self.baseline.modules.get(".".join(parts[top:]))
        if found is None or found == str(worker.copy.root / path):
            return None
        # Two loose scripts of one name are no copies of each other.
        in_package = top < len(file.parts) - 1
        return found.removeprefix(f"{worker.copy.root}/") if in_package or "site-packages" in found else None


def catalogue(
    root: Path,
    pooled: PooledWorker,
    targets: Sequence[Target],
    config: MutationConfig,
    exhaustive: bool,
    earlier: Callable[[str], bytes | None] | None = None,
) -> list[FileCatalogue]:
    if not targets:
        return []
    with _collector_paused():
        from heldout.mutation.generate.catalogue import Cataloguer, with_unique_ids

    worker = pooled.started()
    cataloguer = Cataloguer(root, config, worker.check, exhaustive, earlier, worker.spec.project.interpreter.version)
    files = []
    for target in targets:
        with _collector_paused():
            files.append(cataloguer.catalogue(worker.spec.targets.index(target.path), target))
    with_unique_ids(files)
    return files


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause garbage collection, which would spend a third of the time on walking syntax trees."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def open_session(
    project: Project,
    paths: Sequence[str],
    config: MutationConfig,
    options: MutationOptions,
    verdict_cache: VerdictCache,
    workers: int,
) -> Iterator[Session]:
    """Start workers on a project. `paths` are the files whose lines are traced, and which may be mutated."""
    arguments = (*config.pytest_args, *options.pytest_args)
    with open_pool(project, tuple(paths), arguments, workers, config.test_timeout) as pool:
        yield Session(project, pool, config, options, verdict_cache)
