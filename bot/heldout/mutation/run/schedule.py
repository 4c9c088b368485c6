"""Sharing mutants out: among machines, among workers, and over the time allowed."""

import itertools
import queue
from collections.abc import Iterator, Sequence
from typing import TypeVar

from heldout.deadline import BudgetSpent, Deadline
from heldout.log import log
from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.run.blocked_writes import WriteBlocked
from heldout.mutation.run.judge import Judge, SharedFacts
from heldout.mutation.run.pool import PooledWorker
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.channel import WorkerLost

T = TypeVar("T")
_LOST = Judgement(MutantStatus.ERROR, reason="it brought down the test process's parent")


def share(mutants: Sequence[T], shard: tuple[int, int] | None) -> list[T]:
    return list(mutants if shard is None else mutants[shard[0] - 1 :: shard[1]])


def spread(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Order mutants so that any first part is a fair sample: one of each line before a second, files in turn."""
    by_file: dict[str, dict[int, list[Candidate]]] = {}
    for candidate in candidates:
        by_file.setdefault(candidate.mutant.path, {}).setdefault(candidate.mutant.start.line, []).append(candidate)
    lines = _in_turn([_scattered(list(lines.values())) for lines in by_file.values()])
    # An id is a hash, so no operator comes first more often than its share.
    return _in_turn([sorted(line, key=lambda each: each.mutant.id) for line in lines])


def _in_turn(groups: list[list[T]]) -> list[T]:
    return [item for row in itertools.zip_longest(*groups) for item in row if item is not None]


def _scattered(items: list[T]) -> list[T]:
    """Order items by the reversed bits of their positions: the middle, the quarters, the eighths."""
    return [item for _, item in sorted(enumerate(items), key=lambda pair: f"{pair[0]:032b}"[::-1])]


def judge_all(
    workers: Sequence[PooledWorker], facts: SharedFacts, candidates: Sequence[Candidate], deadline: Deadline
) -> Iterator[tuple[Candidate, Judgement]]:
    """Judgements as they come. None is put off for being slow, or a spent budget would leave only the quick kills."""
    waiting, plan = iter(spread(candidates)), facts.baseline.plan()
    facts.waiting_at.update(map(facts.baseline.fork_step, candidates))
    done: queue.SimpleQueue[tuple[Candidate, Judgement] | None] = queue.SimpleQueue()

    def work(worker: MutationWorker) -> None:
        worker.plan(plan)
        judge = Judge(worker, facts, deadline)
        for candidate in waiting:
            try:
                done.put((candidate, judge.judge(candidate)))
            except BudgetSpent:
                return
            except WriteBlocked as blocked:
                done.put((candidate, blocked.judgement))
            except WorkerLost as error:
                log.debug("Slower: a new worker starts after %s. %s", candidate.mutant.id, error)
                done.put((candidate, _LOST))
                worker.close()
                worker.collection()

    futures = [pooled.submit(work) for pooled in workers[: len(candidates)]]
    for future in futures:
        future.add_done_callback(lambda _: done.put(None))
    left, working = len(candidates), len(futures)
    while left and working:  # a worker that is not ready until all are judged is not waited for
        if judged := done.get():
            left -= 1
            yield judged
        else:
            working -= 1
    for future in futures if left else ():
        future.result()
