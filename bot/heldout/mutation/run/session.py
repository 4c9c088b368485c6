"""One version of a project in a pool of workers: its baseline, its mutants and their statuses."""

import gc
import importlib
import math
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
from heldout.mutation.run.baseline import Baseline, Health, members
from heldout.mutation.run.baseline_run import Selection, take_baseline
from heldout.mutation.run.blocked_writes import BlockedWrite
from heldout.mutation.run.judge import Care, without_a_run
from heldout.mutation.run.kill_net import Replayed, replay, replayable
from heldout.mutation.run.pool import PooledWorker, WorkerPool, open_pool
from heldout.mutation.run.schedule import judge_all
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.survivor_net import SurvivorNet
from heldout.mutation.run.unread import find_unread
from heldout.mutation.run.worker import MutationWorker
from heldout.mutation.verdict_cache import VerdictCache
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation

_TESTS_LISTED = 10
_SHARE_FOR_NEW_SERVERS = 0.2  # of the time allowed
_LEAST_SECONDS_FOR_MAKING = 10  # so that a small budget still says which mutants there are


class Session:
    def __init__(
        self,
        project: Project,
        pool: WorkerPool,
        config: MutationConfig,
        options: MutationOptions,
        verdict_cache: VerdictCache,
        only: Selection | None,
    ) -> None:
        self.root, self.paths = pool.root, pool.workers[0].worker.spec.targets
        self._project, self._workers, self._verdict_cache = project, pool.workers, verdict_cache
        self._config, self._options = config, options
        # The suite runs while the mutants are made.
        self._baseline = self._workers[0].submit(lambda worker: (take_baseline(worker, only), time.monotonic()))

    @property
    def baseline(self) -> Baseline:
        return self._baseline.result()[0]

    @property
    def seconds_spent(self) -> float:
        """Of the budget, which starts once the suite has run with no mutant."""
        return time.monotonic() - self._baseline.result()[1] if self._baseline.done() else 0

    @cached_property
    def stats(self) -> SuiteStats:
        self._verdict_cache.begin(self.baseline, reaches_machine=self._project.isolation is not Isolation.SANDBOX)
        flaky = self._verdict_cache.flaky(self.baseline)
        return SuiteStats(self.baseline, flaky | self.baseline.having(Health.FLAKY))

    @stage("Making mutants")
    def catalogue(
        self, targets: Sequence[Target], earlier: Callable[[str], bytes | None] | None = None, budget: float = math.inf
    ) -> list[FileCatalogue]:
        """Make the targets' mutants. `earlier` reads a file as it was before the change."""
        limit, exhaustive = max(budget, _LEAST_SECONDS_FOR_MAKING), self._options.exhaustive
        return catalogue(
            self.root, self._workers[0], targets, self._config, exhaustive, earlier, lambda: self.seconds_spent > limit
        )

    def load_parser(self) -> None:
        """Use the wait for the baseline, where that is needed to know which mutants to make."""
        _started_with_parser(self._workers[0])

    def start_workers(self) -> None:
        """Have the other workers collect. Any sooner, they would hold up the baseline and the making of mutants."""
        for pooled in self._workers:
            pooled.start()

    def adopt(self, candidate: Candidate) -> Candidate:
        """Another session's mutant, of a file that is the same here."""
        return replace(candidate, edit=replace(candidate.edit, target=self.paths.index(candidate.mutant.path)))

    def try_quickly(self, candidates: Sequence[Candidate], seconds: float, progress: Progress) -> dict[str, Judgement]:
        """Judgements by id, for the mutants that time reaches. They have yet to be confirmed."""
        if self._workers[0].worker.owns_servers:
            seconds *= 1 - _SHARE_FOR_NEW_SERVERS
        runnable = [each for each in candidates if each.mutant.status is not MutantStatus.IGNORED]
        return self._try(runnable, time.monotonic() + seconds, progress)

    def confirm(self, candidates: Sequence[Candidate], judged: dict[str, Judgement], seconds: float) -> list[Mutant]:
        """The same mutants, with their verdicts."""
        pairs = [(each, judged[each.mutant.id]) for each in candidates if each.mutant.id in judged]
        corrected = self._look_again(pairs, time.monotonic() + seconds)
        for each in candidates:
            if judgement := corrected.get(each.mutant.id):
                self._verdict_cache.keep(self.baseline, each, judgement)
        judged = judged | corrected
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
        replaying = workers[-1].submit(partial(replay, stats, kills)) if kills else None
        net = SurvivorNet(workers, stats, deadline)
        corrected = net.judge([pair for pair in judged if pair[1].status.missed])
        replayed = replaying.result() if replaying else Replayed()
        corrected |= {each.mutant.id: replace(kill, awaits_replay=False) for each, kill in replayed.upheld}
        spared = [each for each, _ in replayed.spared]
        corrected |= {each.mutant.id: OUT_OF_TIME for each in spared}
        unproven = [each for each, kill in judged if kill.awaits_replay and each.mutant.id not in corrected]
        corrected |= {each.mutant.id: OUT_OF_TIME for each in unproven}
        again = list(judge_all(workers, stats, unproven, net.deadline, Care.IN_ORDER))
        for candidate, judgement in judge_all(workers, stats, spared, net.deadline, Care.WHOLE_SUITE):
            again.append(
                (candidate, replace(judgement, reason=SPARED_IN_ORDER) if judgement.status.missed else judgement)
            )
        corrected |= {candidate.mutant.id: judgement for candidate, judgement in again}
        return corrected | net.judge([pair for pair in again if pair[1].status.missed])

    def _with_verdict(self, candidate: Candidate, judgement: Judgement) -> Mutant:
        if candidate.mutant.status is MutantStatus.IGNORED:
            return candidate.mutant
        if write := self._blocked_test(candidate, judgement.status):
            reason = f"a test that might catch it fails, since its write to {write.shown} was blocked"
            judgement = Judgement(MutantStatus.ERROR, reason=reason)
        names: tuple[str, ...] = ()
        if judgement.status is MutantStatus.SURVIVED:
            running = self.stats.usable(self.baseline.running(candidate.edit.target, candidate.lines))
            names = nearest_first(candidate.mutant, self.baseline.names(running))[:_TESTS_LISTED]
        killer = None if judgement.killer is None else self.baseline.tests[judgement.killer].nodeid
        return replace(candidate.mutant, status=judgement.status, reason=judgement.reason, tests=names, killer=killer)

    def _blocked_test(self, candidate: Candidate, status: MutantStatus) -> BlockedWrite | None:
        """The write that stopped a test which might have caught a missed mutant."""
        baseline = self.baseline
        if not (status.missed and baseline.blocked):
            return None
        running = baseline.names(members(baseline.running_or_using(candidate)))
        writes = [baseline.blocked[name] for name in running if name in baseline.blocked]
        if status is MutantStatus.NO_COVERAGE and self._project.isolation is not Isolation.SANDBOX:
            writes += [write for write in baseline.blocked.values() if write.is_fatal]  # it may have gone on to here
        return writes[0] if writes else None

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
    is_late: Callable[[], bool] = lambda: False,
) -> list[FileCatalogue]:
    if not targets:
        return []
    worker = _started_with_parser(pooled)
    from heldout.mutation.generate.catalogue import Cataloguer
    from heldout.mutation.generate.ids import with_unique_ids

    version = worker.spec.project.interpreter.version
    cataloguer = Cataloguer(root, config, worker.check, exhaustive, earlier, version, is_late)
    files = []
    for target in targets:
        with _collector_paused():
            files.append(cataloguer.catalogue(worker.spec.targets.index(target.path), target))
    with_unique_ids(files)
    return files


def _started_with_parser(pooled: PooledWorker) -> MutationWorker:
    """Import the parser while pytest collects. Any sooner, it would starve the thread that copies the project."""
    worker = pooled.started()
    with _collector_paused():
        importlib.import_module("heldout.mutation.generate.catalogue")
    return worker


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
    only: Selection | None = None,
) -> Iterator[Session]:
    """Start workers on a project. `paths` are the files whose lines are traced, and which may be mutated."""
    arguments = (*config.pytest_args, *options.pytest_args)
    test_files = only.files if only else None
    with open_pool(project, tuple(paths), arguments, workers, config.test_timeout, test_files) as pool:
        yield Session(project, pool, config, options, verdict_cache, only)
