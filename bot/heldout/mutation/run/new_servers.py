"""A second look at survivors, on servers that have never met the unmutated code.

A worker's servers keep what that code put there: a table with its constraints, a cached answer. A mutant of the code
that makes those changes nothing, and survives. Running `setup` for each survivor would be slow, so all that do not
overlap go into one copy, for `setup` and the whole suite. Only if that fails are they halved.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial

from heldout.log import log
from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.generate.source import SourceText
from heldout.mutation.run.kill_confirmer import KillConfirmer
from heldout.mutation.run.pool import WorkerPool
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.trials import COLLECTING, End, Stage, Trial
from heldout.mutation.run.worker import MutationWorker
from heldout.project.servers import SetupFailed
from heldout.sandbox.channel import WorkerLost

_SURVIVED = Judgement(MutantStatus.SURVIVED)
_UNSTEADY = Judgement(MutantStatus.ERROR, reason="the tests gave no steady result on new servers")

Judged = list[tuple[Candidate, Judgement]]


class NewServers:
    def __init__(self, pool: WorkerPool, stats: SuiteStats, deadline: float) -> None:
        self._pool, self._stats, self._deadline = pool, stats, deadline
        self._control: bool | None = None
        self._turn = threading.Lock()

    def judge(self, survivors: Sequence[Candidate]) -> Iterator[tuple[Candidate, Judgement]]:
        """The status of each that there is time for. A worker that took part is closed afterwards."""
        batches, workers = _without_overlaps(survivors), self._pool.workers
        if batches:
            log.debug("%d survivors run again on new servers, in %d batches", len(survivors), len(batches))
        shares = ((pooled, batches[number :: len(workers)]) for number, pooled in enumerate(workers))
        for future in [pooled.submit(partial(self._work, share)) for pooled, share in shares if share]:
            yield from future.result()

    def _work(self, batches: list[list[Candidate]], worker: MutationWorker) -> Judged:
        worker.plan(self._stats.baseline.plan())
        try:
            return [judged for batch in batches for judged in self._halve(worker, batch)]
        finally:
            worker.close()

    def _halve(self, worker: MutationWorker, batch: list[Candidate]) -> Judged:
        if time.monotonic() > self._deadline:
            return []
        judgement = self._run(worker, batch)
        if judgement == _SURVIVED:
            return [(candidate, judgement) for candidate in batch]
        if not self._passes_unmutated(worker):
            return [(candidate, _UNSTEADY) for candidate in batch]
        if half := len(batch) // 2:
            return self._halve(worker, batch[:half]) + self._halve(worker, batch[half:])
        log.debug("Slower for %s: it survives only on used servers", batch[0].mutant.id)
        again = self._run(worker, batch)
        return [(batch[0], again if again in (judgement, _SURVIVED) else _UNSTEADY)]

    def _passes_unmutated(self, worker: MutationWorker) -> bool:
        with self._turn:
            if self._control is None:
                self._control = self._run(worker, []) == _SURVIVED
            return self._control

    def _run(self, worker: MutationWorker, batch: list[Candidate]) -> Judgement:
        stats = self._stats
        trial = Trial(Stage.FRESH, None, None, tolerated=stats.failing | stats.flaky)
        try:
            worker.restart(self._mutated(batch))
            outcome = worker.run(KillConfirmer(worker, stats).patient(trial))
        except SetupFailed:
            return Judgement(MutantStatus.KILLED, reason="`environment.setup` fails with it")
        except WorkerLost:
            return _UNSTEADY
        if outcome.end is End.PASSED:
            return _SURVIVED
        if outcome.end in (End.SLOW, End.ENDLESS):
            return Judgement(MutantStatus.TIMEOUT)
        return Judgement(MutantStatus.KILLED, None if outcome.test == COLLECTING else outcome.test)

    def _mutated(self, batch: list[Candidate]) -> dict[str, bytes]:
        files = {}
        for path in {candidate.mutant.path for candidate in batch}:
            source = SourceText.decode((self._pool.root / path).read_bytes())
            text, edits = source.text, (each.edit for each in batch if each.mutant.path == path)
            for edit in sorted(edits, key=lambda edit: edit.start, reverse=True):
                text = text[: edit.start] + edit.text + text[edit.end :]
            files[path] = text.encode(source.encoding)
        return files


def _without_overlaps(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """As few batches as can be, in each of which no two mutants touch."""
    batches: list[list[Candidate]] = []
    for candidate in sorted(candidates, key=lambda each: (each.edit.target, each.edit.start)):
        place = candidate.edit.target, candidate.edit.start
        batch = next((batch for batch in batches if (batch[-1].edit.target, batch[-1].edit.end) < place), None)
        if batch is None:
            batches.append(batch := [])
        batch.append(candidate)
    return batches
