"""A second look at missed mutants, by the project's own pytest.

A run for each would be slow, so all that do not overlap go into one copy, and only if that fails are they halved. The
survivors that reports show go first. The rest follow if there is cause to doubt the shortcuts.

With `environment.setup` there always is. A worker's servers keep what the unmutated code put there, such as a table
with its constraints, and a mutant of that code changes nothing. So each run gets new servers, set up with its mutants.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from heldout.log import log
from heldout.model.mutants import CAUGHT_BY_PYTEST, MOST_SHOWN, UNCONFIRMED, MutantStatus, telling_survivors
from heldout.mutation.generate.candidate import OUT_OF_TIME, Candidate, Judgement
from heldout.mutation.generate.source import SourceText
from heldout.mutation.run.baseline import Health
from heldout.mutation.run.blocked_writes import WriteBlocked
from heldout.mutation.run.plain import note_control, plain_control, plain_trial
from heldout.mutation.run.pool import PooledWorker, on_first_free
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.trials import COLLECTING, End, Trial, TrialResult
from heldout.mutation.run.worker import MutationWorker
from heldout.project.server_setup import SetupBlocked
from heldout.project.servers import SetupFailed
from heldout.sandbox.channel import WorkerLost

_REPEATS, _CHANCY_REPEATS = 1, 5
_RUNS_PAST_THE_BUDGET = 4
_LOST = Judgement(MutantStatus.ERROR, reason="it brought down the test process's parent")
_SETUP_FAILS = Judgement(MutantStatus.KILLED, reason="`environment.setup` fails with it")
_UNSTEADY = Judgement(MutantStatus.ERROR, reason="the tests gave no steady result on new servers")

_Ending = TrialResult | Judgement  # the second where pytest gave no answer


@dataclass(frozen=True)
class _Batch:
    candidates: list[Candidate]
    failures: int = 0  # so far, of one mutant by itself


class SurvivorNet:
    def __init__(self, workers: Sequence[PooledWorker], stats: SuiteStats, deadline: float) -> None:
        self._workers, self._stats, self._baseline = workers, stats, stats.baseline
        self.deadline = max(deadline, time.monotonic() + _RUNS_PAST_THE_BUDGET * (1 + self._baseline.seconds))
        self._owns_servers = workers[0].worker.owns_servers
        self._control: _Ending | None = None  # taken only when something calls for it

    def judge(self, missed: Sequence[tuple[Candidate, Judgement]]) -> dict[str, Judgement]:
        """The judgements that change, by id."""
        telling = telling_survivors(replace(each.mutant, status=judgement.status) for each, judgement in missed)
        shown = {mutant.id for mutant in telling[:MOST_SHOWN]}
        if missed and not shown and self._baseline.having(Health.SKIPPED):
            self._take_control()  # a test that only heldout skips may be all that runs these lines
        first = shown | self._doubted(missed)
        found = self._settle(*([each for each, _ in missed if each.mutant.id in ids] for ids in (shown, first - shown)))
        was_wrong = any(judgement.status.caught for judgement in found.values())
        rest = {each.mutant.id for each, _ in missed} if was_wrong else self._doubted(missed)
        found |= self._settle([each for each, _ in missed if each.mutant.id in rest and each.mutant.id not in first])
        unreached = {each.mutant.id for each, judgement in missed if judgement.status is MutantStatus.NO_COVERAGE}
        return {id: new for id, new in found.items() if id not in unreached or new.status is not MutantStatus.SURVIVED}

    def _doubted(self, missed: Sequence[tuple[Candidate, Judgement]]) -> set[str]:
        """The mutants that go through the net whether or not they are shown."""
        if any(test.passes_plainly for test in self._baseline.tests):
            return {each.mutant.id for each, _ in missed}
        if self._owns_servers or self._baseline.judged_whole:
            return {each.mutant.id for each, judgement in missed if judgement.status is MutantStatus.SURVIVED}
        return set()

    def _settle(self, *groups: list[Candidate]) -> dict[str, Judgement]:
        found: dict[str, Judgement] = {}
        waiting = [_Batch(batch) for group in groups for batch in _without_overlaps(group)]
        while waiting and time.monotonic() < self.deadline:
            batches, waiting = waiting[: len(self._workers)], waiting[len(self._workers) :]
            log.debug("The project's own pytest runs with %s mutants", [len(each.candidates) for each in batches])
            tolerated = self._tolerated
            endings = self._run_each([batch.candidates for batch in batches])
            if self._calls_for_control(endings) and not self._take_control():
                return found | self._unconfirmed([*batches, *waiting])
            for batch, ending in zip(batches, endings, strict=True):
                if (judgement := self._blame(ending)) is None:
                    continue
                if tolerated != self._tolerated:  # it may have stopped at a test that fails anyway
                    waiting.append(batch)
                elif len(batch.candidates) > 1:
                    # Neighbours are the likeliest to fail only together, so they are parted first.
                    waiting[:0] = _Batch(batch.candidates[::2]), _Batch(batch.candidates[1::2])
                elif batch.failures < self._repeats(judgement):
                    waiting.insert(0, _Batch(batch.candidates, batch.failures + 1))
                else:
                    log.debug("The quick trials were wrong about %s", batch.candidates[0].mutant.id)
                    found[batch.candidates[0].mutant.id] = judgement
        return found | {each.mutant.id: OUT_OF_TIME for batch in waiting for each in batch.candidates}

    def _unconfirmed(self, batches: list[_Batch]) -> dict[str, Judgement]:
        judgement = _UNSTEADY if self._owns_servers else Judgement(MutantStatus.SURVIVED, reason=UNCONFIRMED)
        return {each.mutant.id: judgement for batch in batches for each in batch.candidates}

    def _repeats(self, judgement: Judgement) -> int:
        chancy = judgement.killer is not None and self._baseline.tests[judgement.killer].chancy
        return _CHANCY_REPEATS if chancy else _REPEATS

    def _calls_for_control(self, endings: list[_Ending]) -> bool:
        failed = any(map(self._blame, endings))
        if self._control is not None:
            # A server that is not the worker's own may have been spoiled since.
            return failed and (not _ran_to_the_end(self._control) or (self._baseline.remote and not self._owns_servers))
        skipped = self._baseline.having(Health.SKIPPED)
        return failed or any(isinstance(each, TrialResult) and each.listed("passed") & skipped for each in endings)

    def _take_control(self) -> bool:
        """Run with no mutant, and say whether that got to the end."""
        trial = plain_control(self._baseline)
        control = self._control = on_first_free(self._workers, [partial(self._run, [], trial)])[0]
        if isinstance(control, TrialResult) and _ran_to_the_end(control):
            note_control(self._baseline, control)
        return _ran_to_the_end(control)

    @property
    def _tolerated(self) -> frozenset[int]:
        stats, control = self._stats, self._control
        failing = {number for number in stats.failing if not self._baseline.tests[number].passes_plainly}
        anyway = control.listed("failed") if isinstance(control, TrialResult) else set()
        return frozenset(failing | stats.flaky | anyway)

    def _blame(self, ending: _Ending) -> Judgement | None:
        """What a run says of its mutants, if it failed for no cause that is known."""
        if isinstance(ending, Judgement):
            return ending
        failed = ending.listed("failed")
        if new := failed - self._tolerated:
            return Judgement(MutantStatus.KILLED, None if COLLECTING in new else min(new), CAUGHT_BY_PYTEST)
        if ending.end is End.SLOW:
            return Judgement(MutantStatus.TIMEOUT, reason=CAUGHT_BY_PYTEST)
        fails_anyway = failed or self._baseline.collect_errors or self._baseline.fails_as_a_whole
        if ending.end is End.PASSED or (fails_anyway and _ran_to_the_end(ending)):
            return None
        return Judgement(MutantStatus.KILLED, reason=CAUGHT_BY_PYTEST)

    def _run_each(self, batches: list[list[Candidate]]) -> list[_Ending]:
        trials = (plain_trial(self._baseline, (each.edit for each in batch), self._tolerated) for batch in batches)
        runs = [partial(self._run, batch, trial) for batch, trial in zip(batches, trials, strict=True)]
        return on_first_free(self._workers, runs)

    def _run(self, batch: list[Candidate], trial: Trial, worker: MutationWorker) -> _Ending:
        worker.plan(self._baseline.plan())
        try:
            if not self._owns_servers:
                return worker.run(trial)
            with closing(worker):  # it starts again, with no mutant, when it is next used
                worker.restart(_mutated(worker, batch))
                return worker.run(replace(trial, plain=()))
        except WriteBlocked as blocked:
            return blocked.judgement
        except SetupBlocked as blocked:
            return Judgement(
                MutantStatus.ERROR, reason=f"a write of `environment.setup` was blocked: {blocked.refusal}"
            )
        except SetupFailed:
            return _SETUP_FAILS
        except WorkerLost:
            worker.close()
            return _LOST


def _ran_to_the_end(ending: _Ending) -> bool:
    return isinstance(ending, TrialResult) and ending.end is not End.SLOW and any("passed" in n for n in ending.notes)


def _mutated(worker: MutationWorker, batch: list[Candidate]) -> dict[str, bytes]:
    files = {}
    for path in {candidate.mutant.path for candidate in batch}:
        source = SourceText.decode((worker.spec.project.root / path).read_bytes())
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
