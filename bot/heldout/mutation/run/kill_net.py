"""A second look at kills: does the test still fail after all the tests that come before it in the suite?

A kill is found by running a test out of its order. What an earlier test leaves behind, anywhere, may have spared the
mutant. One pass through the suite tries every kill in the state that its test really meets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.run.baseline import Health
from heldout.mutation.run.kill_confirmer import KillConfirmer
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.trials import Stage, Trial
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.channel import WorkerLost

Judged = tuple[Candidate, Judgement]


@dataclass(frozen=True)
class Replayed:
    """A kill that is in neither list could not be replayed."""

    upheld: Sequence[Judged] = ()
    spared: Sequence[Judged] = ()  # its test passes with the mutant, in the suite's order


def replayable(stats: SuiteStats, judged: Sequence[Judged]) -> list[Judged]:
    return [
        (candidate, judgement)
        for candidate, judgement in judged
        if judgement.status is MutantStatus.KILLED
        and judgement.killer is not None
        and not judgement.reason
        and stats.baseline.can_replay(candidate, judgement.killer)
    ]


def replay(stats: SuiteStats, kills: Sequence[Judged], worker: MutationWorker) -> Replayed:
    baseline, confirmer = stats.baseline, KillConfirmer(worker, stats)
    fatal = baseline.having(Health.FATAL)
    edits = tuple((judgement.killer or 0, candidate.edit) for candidate, judgement in kills)
    tests = tuple(number for number in range(max(test for test, _ in edits) + 1) if number not in fatal)
    trial = confirmer.patient(Trial(Stage.HOT, None, tests, tolerated=frozenset(tests), kills=edits))
    worker.plan(baseline.plan())
    try:
        outcome = worker.run(
            replace(trial, total=trial.total + 8 * stats.seconds(test for test, _ in edits) + len(edits))
        )
    except WorkerLost:
        worker.restart()
        return Replayed()
    upheld, spared = outcome.listed("upheld"), outcome.listed("spared")
    return Replayed(*([kill for at, kill in enumerate(kills) if at in places] for places in (upheld - spared, spared)))
