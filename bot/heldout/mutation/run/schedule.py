"""Sharing mutants out: among machines, among workers, and over the time allowed."""

import bisect
import itertools
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from heldout.log import log
from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.run.blocked_writes import WriteBlocked
from heldout.mutation.run.judge import Care, Judge, TooDear
from heldout.mutation.run.pool import PooledWorker
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.channel import WorkerLost

T = TypeVar("T")
_LEAST_SHARE = 1.0  # seconds, so that a budget too small for all still settles some survivors


def share(mutants: Sequence[T], shard: tuple[int, int] | None) -> list[T]:
    return list(mutants if shard is None else mutants[shard[0] - 1 :: shard[1]])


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


class _Queue:
    """Mutants in the order of `spread`. One that needs more than its share of the time left waits for the others."""

    def __init__(self, candidates: list[Candidate], deadline: float, workers: int) -> None:
        self._waiting, self._deadline, self._workers = deque(candidates), deadline, workers
        self._put_off: list[tuple[float, Candidate]] = []  # cheapest first
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._waiting) + len(self._put_off)

    def take(self) -> tuple[Candidate, float] | None:
        """The next mutant, and the seconds that it may take."""
        with self._lock:
            left = self._deadline - time.monotonic()
            if left <= 0 or not self:
                return None
            if not self._waiting:
                return self._put_off.pop(0)[1], math.inf
            seconds = left * self._workers / len(self._waiting)
            return self._waiting.popleft(), max(seconds, _LEAST_SHARE)

    def put_off(self, candidate: Candidate, seconds: float) -> None:
        with self._lock:
            bisect.insort(self._put_off, (seconds, candidate), key=lambda pair: pair[0])


def judge_all(
    workers: Sequence[PooledWorker],
    stats: SuiteStats,
    candidates: Sequence[Candidate],
    deadline: float,
    care: Care = Care.REPLAYED_LATER,
) -> Iterator[tuple[Candidate, Judgement]]:
    """Judgements as they come. No mutant is started after the deadline."""
    if not candidates:
        return
    waiting, plan = _Queue(spread(candidates, stats.baseline.acts_early), deadline, len(workers)), stats.baseline.plan()
    done: queue.SimpleQueue[tuple[Candidate, Judgement] | None] = queue.SimpleQueue()

    def work(worker: MutationWorker) -> None:
        worker.plan(plan)
        worker.collection()
        judge = Judge(worker, stats, care)
        for candidate, allowance in iter(waiting.take, None):
            try:
                done.put((candidate, judge.judge(candidate, allowance)))
            except TooDear as dear:
                waiting.put_off(candidate, dear.seconds)
            except WriteBlocked as blocked:
                done.put((candidate, blocked.judgement))
            except WorkerLost as error:
                log.debug("Slower: a new worker starts after %s. %s", candidate.mutant.id, error)
                worker.restart()
                done.put((candidate, Judgement(MutantStatus.ERROR, reason="it brought down the test process's parent")))

    futures = [pooled.submit(work) for pooled in workers]
    for future in futures:
        future.add_done_callback(lambda _: done.put(None))
    for _ in futures:
        yield from iter(done.get, None)
    for future in futures:
        error = future.exception()
        # A worker that could not start has cost nothing but time, as long as the others finished the work.
        if error and (waiting or not isinstance(error, WorkerLost)):
            raise error
