"""Whether a test's failure can be believed: it must fail again with the mutant, and pass without it."""

import time
from dataclasses import replace

from heldout.log import log
from heldout.mutation.run.stats import SuiteStats
from heldout.mutation.run.trials import COLLECTING, Edit, End, Recording, Stage, Trial, TrialResult
from heldout.mutation.run.worker import MutationWorker

# For a test that uses threads, sockets, processes or randomness. One that fails a quarter of the time by chance gets
# through these for one mutant in ten thousand, and loses all its kills the first time that it is caught.
_CHANCY_REPEATS, _CHANCY_CONTROLS = 5, 3
_PROBES, _LEAST_PROBES, _PROBE_SECONDS = 40, 5, 3.0


class SpoiledServers(Exception):
    """Tests fail with no mutant, perhaps because of what an earlier trial left in the worker's own servers."""


class KillConfirmer:
    def __init__(self, worker: MutationWorker, stats: SuiteStats) -> None:
        self._worker, self._stats, self._baseline = worker, stats, stats.baseline
        # What counts as never ending: the limit of a plain run of the whole suite.
        self.limit = 2 + 4 * self._baseline.seconds
        # In a long suite, one endless test would otherwise cost minutes.
        slowest = max(self._baseline.startup, *(test.seconds for test in self._baseline.tests))
        self._each = min(self.limit, 30 + 10 * slowest)

    def patient(self, trial: Trial) -> Trial:
        return replace(trial, each=self._each, total=self.limit)

    def run_quickly(self, trial: Trial) -> TrialResult:
        """Run under the quick limits. A test that is as slow with no mutant, when it runs first, gets more time."""
        stats = self._stats
        outcome = self._worker.run(replace(trial, each=None, slack=stats.slack))
        if outcome.end is End.SLOW and outcome.test != COLLECTING and outcome.test not in stats.timed:
            stats.timed.add(outcome.test)
            alone = self._worker.run(self.patient(Trial(trial.stage, None, (outcome.test,))))
            usual = self._baseline.tests[outcome.test].seconds
            if alone.end is End.PASSED and trial.stage is Stage.HOT and alone.seconds > usual + stats.slack / 2 + 0.05:
                stats.slack = 3 * (alone.seconds - usual)
                return self.run_quickly(trial)
        return outcome

    def run(self, trial: Trial) -> TrialResult:
        """Run under the quick limits, which alone can prove a loop endless, and if need be under the full ones."""
        outcome = self.run_quickly(trial)
        return self._worker.run(self.patient(trial)) if outcome.end is End.SLOW else outcome

    def shortest_trial(self, stage: Stage, edit: Edit, test: int) -> Trial:
        """The test, in the state that the suite would have it in."""
        tests = (test,) if self._stands_alone(test) else self._stats.with_writers([test])
        tolerated = (self._stats.failing | self._stats.flaky) - {test}
        return Trial(stage, edit, tests, tolerated=frozenset(tolerated))

    def fails_alone(self, edit: Edit, test: int) -> bool:
        """Whether a test, run by itself, passes with no mutant and fails with this one."""
        alone = Trial(Stage.HOT, edit, (test,))
        if test not in self._stats.passes_alone:
            control = self._worker.run(self.patient(replace(alone, edit=None)))
            self._stats.passes_alone[test] = control.end is End.PASSED
        return self._stats.passes_alone[test] and self.run_quickly(alone).end is End.FAILED

    def prove(self, trial: Trial, outcome: TrialResult) -> TrialResult | None:
        """A failure that is the mutant's doing, if this one leads to any. What the trial has shown is not run again."""
        test, facts = outcome.test, self._baseline.tests
        edit = trial.edit
        assert edit
        if test == COLLECTING:
            # An import that raises will do so again. A process that died may have been killed from outside.
            steady = (
                outcome.end is not End.DIED and not self._baseline.chancy_collection and trial.stage is not Stage.HOT
            )
            return self._controlled(trial, outcome) if steady else self.repeat(trial, test)
        repeated = outcome.end in (End.TWICE, End.ENDLESS) and not facts[test].chancy
        if repeated and trial.tests is None:
            return self._controlled(trial, outcome)
        shortest = self.shortest_trial(trial.stage, edit, test)
        if repeated and trial.tests and test in trial.tests:
            earlier = trial.tests[: trial.tests.index(test)]
            is_undisturbed = not any(facts[other].may_write or facts[other].chancy for other in earlier)
            if shortest.tests == (*earlier, test) or (shortest.tests == (test,) and is_undisturbed):
                return self._controlled(shortest, outcome)
        return self.repeat(shortest, test)

    def repeat(self, trial: Trial, test: int) -> TrialResult | None:
        """Run `trial` to confirm that `test`, which has failed once with this mutant, fails because of it."""
        chancy = test != COLLECTING and self._baseline.tests[test].chancy
        for _ in range(_CHANCY_REPEATS if chancy else 1):
            again = self.run(trial)
            if again.end is End.PASSED:
                self._probe(trial, test)
            if again.end is End.SLOW:
                # A runaway meets the limit on its memory or its files in one run, and that on its time in the next.
                return self._controlled(trial, again)
            if not again.failed:
                return None
            if again.test != test:
                # One of the tests that were only there to set the scene has failed first.
                return self.prove(trial, again) if COLLECTING < again.test < test else None
        return self._controlled(trial, again)

    def _controlled(self, trial: Trial, outcome: TrialResult) -> TrialResult | None:
        # A test that failed twice owes nothing to those after it. Any other end may be that of the run as a whole.
        last = outcome.test if trial.tests is None and outcome.end is End.TWICE and outcome.test != COLLECTING else None
        return outcome if self.control(trial, outcome.test, last) and outcome.test not in self._stats.flaky else None

    def control(self, trial: Trial, test: int, last: int | None = None) -> bool:
        """Does the same trial pass with no mutant, and well within the limit? Of the whole suite, as far as `last`."""
        key, facts = (trial.stage, trial.tests), self._baseline.tests[test] if test != COLLECTING else None
        # What lies outside the project's copy may have been spoiled since the last control.
        may_be_spoiled = facts.exclusive if facts else self._baseline.remote
        if key in self._stats.controls and not may_be_spoiled:
            return self._stats.controls[key]
        if last is not None and last <= self._stats.sound_up_to.get(trial.stage, COLLECTING) and not may_be_spoiled:
            return True
        control = replace(trial, edit=None, twice=False, each=self._each / 2, total=self.limit / 2, last=last)
        repeats = _CHANCY_CONTROLS if facts and facts.chancy and key not in self._stats.controls else 1
        outcomes = (self._worker.run(control) for _ in range(repeats))
        spoiled = next((outcome for outcome in outcomes if outcome.end is not End.PASSED), None)
        if spoiled and self._worker.owns_servers and not self._worker.renews_servers:
            raise SpoiledServers
        if spoiled and spoiled.failed:
            self._probe(trial, spoiled.test, seen={False})
        if not spoiled and last is not None:
            self._stats.sound_up_to[trial.stage] = max(last, self._stats.sound_up_to.get(trial.stage, last))
        elif not spoiled or (spoiled.failed and spoiled.test not in self._stats.flaky):
            self._stats.controls[key] = not spoiled
        return not spoiled

    def _stands_alone(self, test: int) -> bool:
        """Whether a test, run alone, takes the same path through the code as it does after the tests before it."""
        stats, facts = self._stats, self._baseline.tests[test]
        if stats.with_writers([test]) == (test,):
            return True
        if test not in stats.stands_alone:
            trial = self.patient(Trial(self._baseline.stages[0], None, (test,), record=Recording.LINES))
            notes = [note for note in self._worker.run(trial).notes if "test" in note]
            stats.stands_alone[test] = any(note["outcome"] != "failed" and note["path"] == facts.path for note in notes)
            if stats.stands_alone[test] and not facts.chancy:
                stats.controls[trial.stage, trial.tests] = True
        return stats.stands_alone[test]

    def _probe(self, trial: Trial, test: int, seen: set[bool] | None = None) -> None:
        """Run a suspect test with no mutant until it has both passed and failed, which makes it flaky."""
        if test == COLLECTING or test in self._stats.flaky or (test in self._stats.probed and not seen):
            return
        seen, deadline = set(seen or ()), time.monotonic() + _PROBE_SECONDS
        control = self.patient(replace(trial, edit=None, watch=False))
        for count in range(_PROBES):
            if len(seen) == 2 or (count >= _LEAST_PROBES and time.monotonic() > deadline):
                break
            outcome = self._worker.run(control)
            if outcome.end is End.PASSED or (outcome.failed and outcome.test == test):
                seen.add(outcome.end is End.PASSED)
        self._stats.probed.add(test)
        if len(seen) == 2:
            log.debug("Slower: %s is flaky, so its kills are tried again", self._baseline.tests[test].nodeid)
            self._stats.flaky.add(test)
