"""One version of a project in a pool of workers: its baseline, its mutants and their statuses."""

import gc
import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TypeVar

from heldout.config.mutation import MutationConfig
from heldout.deadline import Deadline
from heldout.log import log, stage
from heldout.model.mutants import DEFENSIVE, Mutant, MutantStatus, most_telling_first, nearest_first
from heldout.mutation.generate.candidate import OUT_OF_TIME, Candidate, FileCatalogue, Judgement
from heldout.mutation.generate.parsing import compile_results, read_source
from heldout.mutation.generate.scope import Target
from heldout.mutation.options import MutationOptions, Progress
from heldout.mutation.run.baseline import Baseline, Health, members
from heldout.mutation.run.baseline_run import Selection, collect, leave_pauses, take_baseline
from heldout.mutation.run.blocked_writes import BlockedWrite
from heldout.mutation.run.impact import impacts
from heldout.mutation.run.judge import SharedFacts
from heldout.mutation.run.pool import PooledWorker, WorkerPool, open_pool
from heldout.mutation.run.schedule import judge_all
from heldout.mutation.run.worker import MutationWorker
from heldout.mutation.verdict_cache import VerdictCache
from heldout.project.project import Project
from heldout.sandbox.isolation import Isolation

_TESTS_LISTED = 10
T = TypeVar("T")


class Session:
    """The suite starts with it, and runs in the background until the baseline is asked for."""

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
        self._collected = self._workers[0].submit(lambda worker: collect(worker, only))
        self._baseline = self._workers[0].submit(lambda worker: take_baseline(worker, self._collected.result()))
        self._started = 1

    @property
    def baseline(self) -> Baseline:
        return self._baseline.result()

    @property
    def has_baseline(self) -> bool:
        return self._baseline.done()

    @cached_property
    def facts(self) -> SharedFacts:
        self._verdict_cache.begin(self.baseline, reaches_machine=self._project.isolation is not Isolation.SANDBOX)
        flaky = self._verdict_cache.flaky(self.baseline)
        return SharedFacts(self.baseline, flaky | self.baseline.having(Health.FLAKY))

    @stage("Making mutants")
    def catalogue(
        self,
        targets: Sequence[Target],
        earlier: Callable[[str], bytes | None] | None = None,
        is_late: Callable[[], bool] = lambda: False,
    ) -> list[FileCatalogue]:
        """Make the targets' mutants. `earlier` reads a file as it was before the change."""
        return catalogue(self.root, self._workers[0], targets, self._config, self._options.exhaustive, earlier, is_late)

    def check_syntax(self, targets: Sequence[Target]) -> None:
        """Raise if the project's Python cannot read one of these files."""
        for target in targets:
            read_source(self.root, target.path)
            compile_results(self._workers[0].started().check(self.paths.index(target.path), []), target.path)

    def load_parser(self) -> None:
        """Use the wait for the baseline, where that is needed to know which mutants to make."""
        _started_with_parser(self._workers[0])

    def start_workers(self, mutants: int) -> None:
        """Get the other workers ready that so many mutants have use for. Any sooner, they would hold up the making."""
        project = self._project
        # Elsewhere, two runs of the suite at once could meet, and only the baseline shows whether they would.
        may_run = project.isolation is Isolation.SANDBOX and not project.environment.has_servers
        for pooled in self._workers[self._started : mutants]:
            pooled.submit(MutationWorker.collection)
            if may_run and not self.has_baseline:
                pooled.submit(lambda worker: leave_pauses(worker, self._collected.result()))
        self._started = max(self._started, mutants)

    def in_first_worker(self, work: Callable[[MutationWorker], T]) -> T:
        """That worker has taken the baseline."""
        return self._workers[0].submit(work).result()

    def adopt(self, candidate: Candidate) -> Candidate:
        """Another session's mutant, of a file that is the same here."""
        return replace(candidate, edit=replace(candidate.edit, target=self.paths.index(candidate.mutant.path)))

    @stage("Running mutants")
    def judge(self, candidates: Sequence[Candidate], deadline: Deadline, progress: Progress) -> list[Mutant]:
        """The same mutants, with their statuses."""
        baseline, facts = self.baseline, self.facts
        runnable = [each for each in candidates if each.mutant.status is not MutantStatus.IGNORED]
        judged = self._verdict_cache.judgements(baseline, runnable) | self._shadowed(runnable)
        unreached = {each.mutant.id: free for each in runnable if (free := facts.unreached(each))}
        # A test that heldout skips or fails may run in the project's own pytest, and reach more.
        if not (baseline.having(Health.SKIPPED) or any(test.passes_plainly for test in baseline.tests)):
            judged = unreached | judged
        log.debug("%d of %d mutants need no run: unreached, or in the cache", len(judged), len(runnable))
        flaky = None
        # A test that turns out to be flaky loses the kills that it has already made.
        while flaky != facts.flaky:
            flaky = set(facts.flaky)
            judged = {name: judgement for name, judgement in judged.items() if judgement.killer not in flaky}
            waiting = [each for each in runnable if each.mutant.id not in judged]
            for candidate, judgement in judge_all(self._usable_workers, facts, waiting, deadline):
                judged[candidate.mutant.id] = judgement
                self._verdict_cache.keep(baseline, candidate, judgement)
                progress("Running mutants", len(judged), len(runnable))
            self._verdict_cache.keep_flaky(baseline, facts.flaky)
        judged = unreached | judged
        return [self._with_verdict(each, judged.get(each.mutant.id, OUT_OF_TIME)) for each in candidates]

    @stage("Watching the survivors' functions")
    def with_impacts(self, mutants: Sequence[Mutant], candidates: Sequence[Candidate]) -> list[Mutant]:
        """The same mutants. Survivors that may be shown get their `impact`, the most telling first."""
        by_id = {each.mutant.id: each for each in candidates}
        shown = most_telling_first(each for each in mutants if each.aside in (None, DEFENSIVE) and each.id in by_id)
        survivors = [by_id[each.id] for each in shown]
        found = self.in_first_worker(lambda worker: dict(impacts(worker, self.facts, survivors)))
        return [replace(each, impact=found[each.id]) if each.id in found else each for each in mutants]

    @cached_property
    def _usable_workers(self) -> list[PooledWorker]:
        if self.baseline.shares and self._project.isolation is not Isolation.SANDBOX:
            log.debug("One worker only: the tests use something outside their copy of the project")
            return self._workers[:1]
        return self._workers

    def _with_verdict(self, candidate: Candidate, judgement: Judgement) -> Mutant:
        if candidate.mutant.status is MutantStatus.IGNORED:
            return candidate.mutant
        if write := self._blocked_test(candidate, judgement.status):
            reason = f"a test that might catch it fails, since its write to {write.shown} was blocked"
            judgement = Judgement(MutantStatus.ERROR, reason=reason)
        names: tuple[str, ...] = ()
        if judgement.status is MutantStatus.SURVIVED:
            running = self.facts.usable(self.baseline.running(candidate.edit.target, candidate.lines))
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
