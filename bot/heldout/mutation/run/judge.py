"""The status of one mutant.

Truth is what happens when the mutant is written to disk and the whole suite runs in a new process. A judge first
hunts for a quick kill among likely tests. Failing that, it settles the matter with a run that leaves out only the
tests that cannot be affected. Where a shortcut fails its control, it takes the next slower way.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from heldout.log import log
from heldout.model.mutants import MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.run.baseline import members
from heldout.mutation.run.kill_confirmer import KillConfirmer, SpoiledServers
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.trials import COLLECTING, End, Stage, Trial, TrialResult
from heldout.mutation.run.worker import MutationWorker

_MOST_SLOW_TESTS = 3  # stepped over in search of a plain failure, before waiting out the full limit
_QUICK_SUITE = 0.05  # seconds
_WORTH_A_FORK = 0.2  # seconds that a kill would save
_ATTEMPTS = 6
_FLAKY_RETRIES = 12


class _Unswappable(Exception):
    pass


class Care(Enum):
    """How a judge makes sure that a killing test fails in the state that the suite would give it."""

    REPLAYED_LATER = auto()  # it leaves that to the net under kills, where that can do it
    IN_ORDER = auto()  # the test takes its usual path by itself, or runs after those that leave something behind
    WHOLE_SUITE = auto()  # no test runs without all those before it


class TooDear(Exception):
    """There was no quick kill, and settling the mutant would take longer than it was allowed."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@dataclass
class _Case:
    candidate: Candidate
    stages: list[Stage]
    reaching: list[int]
    everywhere: bool  # any test may notice it
    slow: set[int] = field(default_factory=set)
    doubted: set[int] = field(default_factory=set)  # failed with the mutant, and then did not


def _slower(candidate: Candidate, why: str) -> None:
    mutant = candidate.mutant
    log.debug("Slower for %s (%s:%d): %s", mutant.id, mutant.path, mutant.start.line, why)


def _caught(outcome: TrialResult) -> Judgement:
    if outcome.end in (End.ENDLESS, End.SLOW):
        return Judgement(MutantStatus.TIMEOUT)
    return Judgement(MutantStatus.KILLED, None if outcome.test == COLLECTING else outcome.test)


def without_a_run(candidate: Candidate, stats: SuiteStats) -> Judgement | None:
    """The status of a mutant that nothing reaches. Every other goes to a `Judge`."""
    baseline = stats.baseline
    if baseline.acts_early(candidate) or stats.reaching(candidate):
        return None
    failing = baseline.running(candidate.edit.target, candidate.lines)
    tests = [baseline.tests[number] for number in members(failing)]
    if any(test.passes_plainly for test in tests):
        return Judgement(MutantStatus.SURVIVED)  # until the project's own pytest has had its say
    if any(test.excuse for test in tests):
        return Judgement(MutantStatus.ERROR, reason="the tests that run this fail in heldout's sandbox")
    return Judgement(MutantStatus.NO_COVERAGE, reason="only failing tests run this" if failing else None)


class Judge:
    def __init__(self, worker: MutationWorker, stats: SuiteStats, care: Care) -> None:
        self._care = care
        self._worker, self._stats, self._baseline = worker, stats, stats.baseline
        self._confirmer = KillConfirmer(worker, stats)
        self._allowance = math.inf

    def judge(self, candidate: Candidate, allowance: float = math.inf) -> Judgement:
        """Raises `TooDear` rather than start a run that would take more than `allowance` seconds."""
        self._allowance = allowance
        try:
            return self._judge(candidate)
        except SpoiledServers:
            _slower(candidate, "the tests leave something in their servers, so `setup` runs before each trial")
            self._worker.renews_servers = True
            judgement = self._judge(candidate)
            self._worker.restart()
            return judgement
        finally:
            self._worker.renews_servers = False

    def _judge(self, candidate: Candidate) -> Judgement:
        baseline, target = self._baseline, candidate.edit.target
        early, reaching = baseline.acts_early(candidate), self._stats.reaching(candidate)
        later_stages: list[Stage] = [stage for stage in baseline.stages if stage is not Stage.HOT]
        if self._is_unread(candidate, later_stages[0]):
            return Judgement(MutantStatus.SURVIVED)
        case = _Case(
            candidate, later_stages if early else baseline.stages, reaching, early or not candidate.in_function
        )
        if early:
            _slower(candidate, "it acts before the tests start, so they are collected again")
        try:
            judgement = self._decide(case)
        except _Unswappable:
            _slower(candidate, "it cannot be swapped into live code, so the tests are collected again")
            judgement = self._decide(_Case(candidate, later_stages, reaching, everywhere=True))
        if judgement.killer is not None:
            self._stats.record_kill(candidate, judgement.killer)
        seen = baseline.running(target, candidate.lines) or baseline.ran_at_import(target, candidate.lines)
        if judgement.status is MutantStatus.SURVIVED and not seen and candidate.traceable:
            return Judgement(MutantStatus.NO_COVERAGE)
        return judgement

    def _is_unread(self, candidate: Candidate, stage: Stage) -> bool:
        stats, unread = self._stats, self._stats.unread.get(candidate.edit.target)
        if unread is None or candidate.mutant.id not in unread.mutants:
            return False
        if unread.spoiler not in stats.spoiled_in_vain:
            self._afford(self._baseline.seconds)
            trial = Trial(stage, unread.spoiler, None, thorough=True, tolerated=stats.failing)
            stats.spoiled_in_vain[unread.spoiler] = self._confirmer.run(trial).end is End.PASSED
        return stats.spoiled_in_vain[unread.spoiler]

    def _afford(self, seconds: float) -> None:
        if seconds > self._allowance:
            raise TooDear(seconds)

    def _decide(self, case: _Case) -> Judgement:
        # Beside collecting again, a quick suite costs nothing, and running it all assumes nothing.
        is_quick = case.stages[0] is not Stage.HOT and self._baseline.seconds - self._baseline.startup < _QUICK_SUITE
        if not (self._care is Care.WHOLE_SUITE or is_quick) and (judgement := self._hunt(case, self._likely(case))):
            return judgement
        self._stats.hunted.add(case.candidate.edit)
        for stage, tests in self._ways_to_settle(case):
            self._afford(self._baseline.seconds if tests is None else self._stats.seconds(tests))
            if tests is None:
                _slower(case.candidate, f"no quick kill, and no smaller run can be trusted: the whole suite, {stage}")
            if judgement := self._settle(case, stage, tests):
                return judgement
        return Judgement(MutantStatus.ERROR, reason="the tests gave no steady result, even with no mutant")

    def _run(self, trial: Trial) -> TrialResult:
        outcome = self._worker.run(trial) if trial.each else self._confirmer.run_quickly(trial)
        if outcome.end is End.UNSWAPPABLE:
            raise _Unswappable
        return outcome

    def _likely(self, case: _Case) -> list[int]:
        baseline, candidate = self._baseline, case.candidate
        if case.stages[0] is Stage.HOT and not case.everywhere:
            return self._stats.hunt(candidate, case.reaching, self._settling_seconds(case), self._allowance)
        related = self._stats.usable(baseline.running_or_using(candidate))
        likely = self._stats.hunt(candidate, related or case.reaching, baseline.seconds, self._allowance)
        # Each file that a cold trial takes a test from has to be collected again.
        files = list(dict.fromkeys(baseline.tests[test].key.partition("::")[0] for test in likely))[:2]
        likely = [test for test in likely if baseline.tests[test].key.partition("::")[0] in files]
        if likely and self._stats.stands_alone.get(likely[0]) is False:
            # Its kill would have to be repeated after the tests that it leans on, so those come first at once.
            scene = [test for test in self._stats.with_writers(likely[:1]) if test not in self._stats.failing]
            if self._stats.seconds(scene) < min(baseline.startup, self._allowance):
                return list(dict.fromkeys([*scene, *likely]))
        return likely

    def _settling_seconds(self, case: _Case) -> float:
        return self._stats.seconds(self._stats.to_watch(case.reaching))

    def _hunt(self, case: _Case, tests: list[int]) -> Judgement | None:
        stage = case.stages[0]
        while tests and len(case.slow) < _MOST_SLOW_TESTS:
            for_reuse = [test for test in tests if self._suits_reuse(case, test)]
            batch = for_reuse or tests
            trial = Trial(stage, case.candidate.edit, tuple(batch), reuse=bool(for_reuse), twice=stage is not Stage.HOT)
            outcome = self._run(trial)
            if outcome.end is End.SLOW:
                case.slow.add(outcome.test)
            elif outcome.failed and (kill := self._prove(case, trial, outcome)):
                return kill
            elif outcome.failed and outcome.test == COLLECTING:
                break
            tried = batch[: batch.index(outcome.test) + 1] if outcome.test in batch else batch
            tests = [test for test in tests if test not in tried]
            if tests and outcome.end is End.PASSED and for_reuse and self._settling_seconds(case) < _WORTH_A_FORK:
                # The run that settles it costs one fork too, so another is only worth it for a known killer.
                tests = [test for test in tests if self._stats.has_killed_near(case.candidate, test)]
        return None

    def _is_replayed_later(self, case: _Case, test: int) -> bool:
        is_hot = self._care is Care.REPLAYED_LATER and case.stages[0] is Stage.HOT
        return is_hot and test != COLLECTING and self._baseline.can_replay(case.candidate, test)

    def _suits_reuse(self, case: _Case, test: int) -> bool:
        return self._stats.is_repeatable(test) and self._is_replayed_later(case, test)

    def _prove(self, case: _Case, trial: Trial, outcome: TrialResult) -> Judgement | None:
        """The kill that a failure leads to, if it is the mutant's doing."""
        test = outcome.test
        if trial.reuse and outcome.end is End.FAILED:
            self._stats.spent_processes[test] += 1
        if outcome.end is End.CONFIRMED or (
            outcome.end is End.FAILED
            and trial.stage is Stage.HOT
            and self._is_replayed_later(case, test)
            and self._confirmer.fails_alone(case.candidate.edit, test)
        ):
            return None if test in self._stats.flaky else Judgement(MutantStatus.KILLED, test, awaits_replay=True)
        proof = self._confirmer.prove(replace(trial, reuse=False), outcome)
        return _caught(proof) if proof else None

    def _ways_to_settle(self, case: _Case) -> Iterator[tuple[Stage, tuple[int, ...] | None]]:
        if case.stages[0] is Stage.HOT and not (case.everywhere or self._care is Care.WHOLE_SUITE):
            downstream = self._stats.usable(self._baseline.downstream(case.candidate))
            yield Stage.HOT, self._stats.to_watch([*case.reaching, *downstream])
        for stage in case.stages:
            yield stage, None

    def _settle(self, case: _Case, stage: Stage, tests: tuple[int, ...] | None) -> Judgement | None:
        """Run `tests` until the mutant's status is certain. None: this way of running the tests cannot be trusted."""
        stats, confirmer = self._stats, self._confirmer
        for _ in range(_ATTEMPTS):
            tolerated = stats.failing | stats.flaky | case.doubted
            trial = Trial(
                stage,
                case.candidate.edit,
                tests,
                watch=tests is not None,
                chosen_only=self._baseline.seconds > self._allowance,
                thorough=True,
                twice=tests is None,
                tolerated=tolerated,
            )
            if case.slow:
                self._afford(confirmer.limit)
                _slower(case.candidate, "a test is slow with it, so the full time limit applies")
            outcome = self._run(confirmer.patient(trial) if case.slow else trial)
            if outcome.end is End.PASSED:
                return self._survivor(case, stage, outcome)
            if outcome.end is End.DIVERGED:
                raise TooDear(self._baseline.seconds)
            if outcome.end is End.SKIPPED:
                return None
            if outcome.end is End.SLOW and not case.slow:
                case.slow.add(outcome.test)
                others = [test for test in case.reaching if test > outcome.test]
                if judgement := self._hunt(case, stats.by_promise(case.candidate, others)):
                    return judgement
                continue
            test = outcome.test
            if outcome.end is End.SLOW:
                return Judgement(MutantStatus.TIMEOUT) if confirmer.control(trial, test) else None
            if kill := self._prove(case, trial, outcome):
                return kill
            if test != COLLECTING and (proof := confirmer.repeat(trial, test)):
                return _caught(proof)
            if test not in stats.flaky:
                if stats.controls.get((stage, tests)) is False or test == COLLECTING:
                    return None
                if confirmer.control(trial, test):
                    case.doubted.add(test)
        return None

    def _survivor(self, case: _Case, stage: Stage, outcome: TrialResult) -> Judgement:
        """A flaky test proves no kill, but it must be seen to pass with the mutant before that has survived."""
        unsure = case.doubted - self._stats.flaky
        for test in outcome.listed("excused") & self._stats.flaky:
            trial = self._confirmer.shortest_trial(stage, case.candidate.edit, test)
            if not any(self._confirmer.run(trial).end is End.PASSED for _ in range(_FLAKY_RETRIES)):
                unsure.add(test)
        if unsure:
            name = self._baseline.tests[min(unsure)].nodeid
            return Judgement(
                MutantStatus.ERROR, reason=f"{name} fails with this mutant, but is not steady enough to tell"
            )
        return Judgement(MutantStatus.SURVIVED)
