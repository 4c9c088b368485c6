"""A second look at kills: does the test still fail after all the tests that come before it in the suite?

A kill is found by running a test out of its order. What an earlier test leaves behind, anywhere, may have spared the
mutant. One pass through the suite tries every kill in the state that its test really meets.
"""

from collections.abc import Sequence
from dataclasses import replace

from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.run.baseline import Health
from heldout.mutation.run.kill_confirmer import KillConfirmer
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.trials import Stage, Trial
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.channel import WorkerLost

Kill = tuple[int, Candidate]  # with its test


def replayable(stats: SuiteStats, judged: Sequence[tuple[Candidate, Judgement]]) -> list[Kill]:
    """The kills that a fork can repeat: the mutant can be swapped in, and acts in its test alone."""
    baseline = stats.baseline
    if Stage.HOT not in baseline.stages or baseline.remote:
        return []
    return [
        (judgement.killer, candidate)
        for candidate, judgement in judged
        if judgement.status is MutantStatus.KILLED
        and judgement.killer  # the first test has none before it
        and not judgement.reason
        and candidate.in_function
        and candidate.edit.target in baseline.loaded
        and not (baseline.acts_early(candidate) or baseline.downstream(candidate))
        and not baseline.tests[judgement.killer].chancy
        and baseline.running(candidate.edit.target, candidate.lines) >> judgement.killer & 1
    ]


def spared(stats: SuiteStats, kills: Sequence[Kill], worker: MutationWorker) -> list[Candidate]:
    """The mutants whose tests pass with them, in the suite's order."""
    baseline, confirmer = stats.baseline, KillConfirmer(worker, stats)
    fatal = baseline.having(Health.FATAL)
    tests = tuple(number for number in range(max(test for test, _ in kills) + 1) if number not in fatal)
    edits = tuple((test, candidate.edit) for test, candidate in kills)
    trial = confirmer.patient(Trial(Stage.HOT, None, tests, tolerated=frozenset(tests), kills=edits))
    worker.plan(baseline.plan())
    try:
        outcome = worker.run(replace(trial, total=trial.total + sum(4 * baseline.tests[t].seconds for t, _ in kills)))
    except WorkerLost:
        worker.restart()
        return []
    places = outcome.listed("spared")
    return [candidate for place, (_, candidate) in enumerate(kills) if place in places]
