"""Sharing mutants out: among machines, among workers, and over the time allowed."""

import itertools
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from heldout.log import log
from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.run.judge import Judge
from heldout.mutation.run.pool import PooledWorker
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.channel import WorkerLost

T = TypeVar("T")


def share(candidates: Sequence[Candidate], shard: tuple[int, int] | None) -> list[Candidate]:
    return list(candidates if shard is None else candidates[shard[0] - 1 :: shard[1]])


def spread(
    candidates: Sequence[Candidate], is_costly: Callable[[Candidate], bool] = lambda _: False
) -> list[Candidate]:
    """Order mutants so that any first part is a fair sample: one of each line before a second, files in turn."""
    by_file: dict[str, dict[int, list[Candidate]]] = {}
    for candidate in candidates:
        by_file.setdefault(candidate.mutant.path, {}).setdefault(candidate.mutant.start.line, []).append(candidate)
    lines = _in_turn([_scattered(list(lines.values())) for lines in by_file.values()])
    # In each round, the lines that may each cost a run of the whole suite come last.
    return _in_turn(sorted(lines, key=lambda line: is_costly(line[0])))


def _in_turn(groups: list[list[T]]) -> list[T]:
    return [item for row in itertools.zip_longest(*groups) for item in row if item is not None]


def _scattered(items: list[T]) -> list[T]:
    """Order items by the reversed bits of their positions: the middle, the quarters, the eighths."""
    return [item for _, item in sorted(enumerate(items), key=lambda pair: f"{pair[0]:032b}"[::-1])]


def judge_all(
    workers: Sequence[PooledWorker],
    stats: SuiteStats,
    candidates: Sequence[Candidate],
    deadline: float,
    *,
    whole_suite: bool = False,
) -> Iterator[tuple[Candidate, Judgement]]:
    """Judgements as they come. No mutant is started after the deadline."""
    waiting, plan = deque(spread(candidates, stats.baseline.acts_early)), stats.baseline.plan()
    done: queue.SimpleQueue[tuple[Candidate, Judgement] | None] = queue.SimpleQueue()

    def work(worker: MutationWorker) -> None:
        worker.plan(plan)
        worker.collection()
        judge = Judge(worker, stats, whole_suite=whole_suite)
        while time.monotonic() < deadline:
            try:
                candidate = waiting.popleft()
            except IndexError:
                return
            try:
                done.put((candidate, judge.judge(candidate)))
            except WorkerLost as error:
                log.debug("Slower: a new worker starts after %s. %s", candidate.mutant.id, error)
                worker.restart()
                done.put((candidate, Judgement(MutantStatus.ERROR, reason="it brought down the test process's parent")))

    futures = [pooled.submit(work) for pooled in workers] if waiting else []
    for future in futures:
        future.add_done_callback(lambda _: done.put(None))
    for _ in futures:
        yield from iter(done.get, None)
    for future in futures:
        error = future.exception()
        # A worker that could not start has cost nothing but time, as long as the others finished the work.
        if error and (waiting or not isinstance(error, WorkerLost)):
            raise error
