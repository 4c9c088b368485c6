"""What a survivor does to its function, found by watching a few of its tests with it and without."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from heldout.deadline import BudgetSpent, Deadline
from heldout.model.mutants import Impact
from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.run.blocked_writes import WriteBlocked
from heldout.mutation.run.judge import SharedFacts
from heldout.mutation.run.trials import End, Trial, TrialResult
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.channel import WorkerLost
from heldout.worker.mutation.setting import COLLECTED

_MOST_TESTS, _MOST_SURVIVORS = 8, 100
_SLOW_SECONDS = 0.5
_LEAST_SECONDS, _SECONDS_FOR_EACH = 3, 0.5
_RUNS_FOR_EACH = 0.1  # of the suite. A survivor's status has cost most of one


@dataclass(frozen=True)
class _Seen:
    """In one test. `worker/mutation/observe/one_function.py` says what each stands for."""

    inside: int
    outside: int
    runs: int
    unseen: int


def impacts(worker: MutationWorker, facts: SharedFacts, survivors: Sequence[Candidate]) -> Iterator[tuple[str, Impact]]:
    """By id, and in the given order for as long as there is time. Only a function that tests call can be watched.

    It has time of its own, since the changes that spend the budget are those with most survivors to choose from.
    """
    baseline = facts.baseline
    by_statement: dict[tuple[int, range], list[Candidate]] = {}
    watched = [each for each in survivors if each.edit.in_function and not baseline.acts_early(each)][:_MOST_SURVIVORS]
    for each in watched:
        by_statement.setdefault((each.edit.target, each.lines), []).append(each)
    seconds = _LEAST_SECONDS + (_SECONDS_FOR_EACH + _RUNS_FOR_EACH * baseline.seconds) * len(watched)
    enough, deadline = Deadline.after(seconds), Deadline.after(2 * seconds)  # a test that is cut cleans nothing up
    worker.plan(baseline.plan())
    with contextlib.suppress(BudgetSpent, WorkerLost):
        for candidates in enough.in_time(by_statement.values()):
            if trial := _watching(worker, facts, candidates[0]):
                with contextlib.suppress(WriteBlocked):
                    yield from _of_one_statement(worker, trial, candidates, deadline)


def _watching(worker: MutationWorker, facts: SharedFacts, candidate: Candidate) -> Trial | None:
    baseline, target = facts.baseline, candidate.edit.target
    starts = [each for each in worker.pauses - facts.unfit if COLLECTED <= each <= baseline.fork_step(candidate)]
    running = facts.usable(baseline.running(target, candidate.lines))
    running = [each for each in running if baseline.tests[each].seconds < _SLOW_SECONDS] or running[:1]
    tests = tuple(running[:: max(1, len(running) // _MOST_TESTS)][:_MOST_TESTS])
    if not (starts and tests):
        return None
    watches, patience = (target, candidate.lines.start), worker.spec.patience
    return Trial(max(starts), last=tests[-1], only=tests, tolerated=frozenset(tests), watches=watches, each=patience)


def _of_one_statement(
    worker: MutationWorker, trial: Trial, candidates: Sequence[Candidate], deadline: Deadline
) -> Iterator[tuple[str, Impact]]:
    """The run with no mutant comes first and last, so that a clock or chance is not taken for a mutant's doing."""
    first = _seen(worker.run(trial, deadline))
    if not first:
        return
    mutated = {each.mutant.id: _seen(worker.run(replace(trial, edit=each.edit), deadline)) for each in candidates}
    last = first if all(each == first for each in mutated.values()) else _seen(worker.run(trial, deadline))
    steady = {test: seen for test, seen in first.items() if seen == last.get(test)}
    for id, now in mutated.items():
        pairs = [(seen, now[test]) for test, seen in steady.items() if test in now]
        if any(was.outside != now.outside for was, now in pairs):
            yield id, Impact.OUTWARD
        elif len(pairs) == len(first) and not any(was.unseen for was, _ in pairs):
            yield id, Impact.INWARD if any(was.inside != now.inside for was, now in pairs) else Impact.NONE


def _seen(result: TrialResult) -> dict[int, _Seen]:
    """By the tests that ran the statement."""
    with contextlib.suppress(KeyError, TypeError):
        seen = {note["watched"]: _Seen(**note["seen"]) for note in result.notes}
        return {test: each for test, each in seen.items() if each.runs and result.end is End.PASSED}
    return {}
