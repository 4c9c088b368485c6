"""The status of one mutant.

Truth is what happens when the mutant is written to disk and the whole suite runs in a new process. Up to the first
step that reaches the mutant, that run is the baseline's. So a trial forks from a pause before that step, and from
there leaves nothing out: it runs every test in order, to the first failure or to the end.
"""

import threading
from collections import Counter
from dataclasses import dataclass, field, replace

from heldout.deadline import Deadline
from heldout.log import log
from heldout.model.mutants import CAUGHT_BY_PYTEST, UNCONFIRMED, MutantStatus
from heldout.mutation.generate.candidate import Candidate, Judgement
from heldout.mutation.generate.source import mutated_file
from heldout.mutation.run.baseline import Baseline, Health, members
from heldout.mutation.run.plain import plain_trial, run_plainly
from heldout.mutation.run.trials import End, Trial, TrialResult
from heldout.mutation.run.worker import MutationWorker
from heldout.project.server_setup import SetupBlocked
from heldout.project.servers import SetupFailed
from heldout.worker.mutation.setting import BEFORE_IMPORT, COLLECTED, COLLECTING, FINISHING, NEW_PROCESS

_SURVIVED = Judgement(MutantStatus.SURVIVED)
_UNSTEADY = Judgement(MutantStatus.ERROR, reason="the tests gave no steady result, even with no mutant")
_ATTEMPTS = 6  # each with one more test found to be flaky
# For a test that uses chance. One that fails a quarter of the time gets through for one mutant in a thousand, and
# loses all its kills the first time that it is caught.
_CHANCY_REPEATS = 5
_PROBES, _LEAST_PROBES, _PROBE_SECONDS = 40, 5, 3.0
_PAUSE_SECONDS = 0.03  # about what one costs to make
_FEWEST_PAUSES, _BYTES_FOR_PAUSES = 20, 2 << 30  # if they shared no memory at all


@dataclass
class SharedFacts:
    """What the judges of one suite learn together. Each update is one operation, and a lost one only costs time."""

    baseline: Baseline
    flaky: set[int]
    waiting_at: Counter[int] = field(default_factory=Counter)  # how many mutants fork at each step
    unfit: set[int] = field(default_factory=set)  # steps from which the suite does not pass, or that allow no pause
    passes_up_to: int = FINISHING  # the test up to which a run from before the import was seen to pass
    needs_new_servers: bool = False  # the tests fail on what they have left in them
    plain: TrialResult | None = None  # the project's own pytest with no mutant, if it differs from the baseline
    knows_plain: bool = False
    turn: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.failing = self.baseline.having(Health.FAILED, Health.FATAL)

    def usable(self, tests: int) -> list[int]:
        return [number for number in members(tests) if number not in self.failing]

    def unreached(self, candidate: Candidate) -> Judgement | None:
        """The status of a mutant that no passing test reaches."""
        baseline, reaching = self.baseline, self.baseline.reaching(candidate)
        if baseline.acts_early(candidate) or any(test not in self.failing for test in members(reaching)):
            return None
        tests = [baseline.tests[number] for number in members(reaching)]
        if any(test.passes_plainly for test in tests):
            return None
        if any(test.excuse for test in tests):
            return Judgement(MutantStatus.ERROR, reason="the tests that run this fail in heldout's sandbox")
        return Judgement(MutantStatus.NO_COVERAGE, reason="only failing tests run this" if tests else None)


class Judge:
    """Its trials raise `BudgetSpent` at the deadline."""

    def __init__(self, worker: MutationWorker, facts: SharedFacts, deadline: Deadline) -> None:
        self._worker, self._facts, self._baseline, self._deadline = worker, facts, facts.baseline, deadline
        # What counts as never ending. In a long suite, one endless test would otherwise cost minutes.
        total = 2 + 4 * self._baseline.seconds
        slowest = max(self._baseline.startup, *(test.seconds for test in self._baseline.tests))
        self._limits = Trial(NEW_PROCESS, each=min(total, 30 + 10 * slowest), total=total)

    def judge(self, candidate: Candidate) -> Judgement:
        baseline = self._baseline
        judgement = self._facts.unreached(candidate) or self._by_trials(candidate)
        if judgement.status.missed and self._differs_from_own_pytest():
            plainly = self._by_own_pytest(candidate)
            judgement = judgement if plainly == _SURVIVED else plainly
        is_seen = baseline.running(candidate.edit.target, candidate.lines) or baseline.ran_at_import(candidate)
        if judgement.status is MutantStatus.SURVIVED and not is_seen and candidate.traceable:
            return Judgement(MutantStatus.NO_COVERAGE)
        return judgement

    def _by_trials(self, candidate: Candidate) -> Judgement:
        """Start from the latest pause. If the mutant cannot be put in there, or the pause is unfit, start earlier."""
        facts, trial = self._facts, replace(self._limits, edit=candidate.edit)
        if self._worker.owns_servers:
            # What earlier trials left in a server can hide a mutant, so used servers are only good for a quick kill.
            trial = replace(trial, last=self._baseline.running_or_using(candidate).bit_length() - 1)
        for start in [] if facts.needs_new_servers else self._starts(self._baseline.fork_step(candidate)):
            expected = self._baseline.sure_to_run(candidate) if start > COLLECTED else ()
            line = candidate.lines.start if expected else None
            judgement = self._settle(replace(trial, start=start, watched_line=line, expected=expected))
            if judgement and (judgement.status.caught or not self._worker.owns_servers):
                return judgement
            if judgement or facts.needs_new_servers:
                break
            log.debug("Slower for %s: it has to start before step %d", candidate.mutant.id, start)
        if self._worker.owns_servers:
            return self._on_new_servers(candidate, replace(trial, last=None))
        return _UNSTEADY

    def _starts(self, step: int) -> list[int]:
        self._worker.collection()
        self._facts.waiting_at[step] -= 1
        gap = self._baseline.seconds_before(step) - self._baseline.seconds_before(self._nearest(step))
        if gap * self._facts.waiting_at[step] > _PAUSE_SECONDS:
            self._pause_at(step)
        return list(
            dict.fromkeys(self._nearest(min(step, latest)) for latest in (step, COLLECTED, BEFORE_IMPORT, NEW_PROCESS))
        )

    def _nearest(self, step: int) -> int:
        return max(pause for pause in self._worker.pauses - self._facts.unfit if pause <= step)

    def _pause_at(self, step: int) -> None:
        """Go on from the nearest pause, with no mutant, to make one at this step."""
        worker, facts = self._worker, self._facts
        has_room = len(worker.pauses) < max(_FEWEST_PAUSES, _BYTES_FOR_PAUSES // max(1, self._baseline.memory))
        if has_room and COLLECTED < step <= self._baseline.last_pause and step not in facts.unfit | worker.pauses:
            self._run(replace(self._limits, start=self._nearest(step), pause_at=step, tolerated=self._tolerated))
            if step not in worker.pauses:
                facts.unfit.add(step)

    @property
    def _tolerated(self) -> frozenset[int]:
        return self._facts.failing | self._facts.flaky

    def _run(self, trial: Trial) -> TrialResult:
        return self._worker.run(trial, self._deadline)

    def _settle(self, trial: Trial, tolerated: frozenset[int] | None = None) -> Judgement | None:
        """The status that a trial gives. None: it cannot be had from this start."""
        facts, doubted = self._facts, set[int]()
        tolerated = facts.failing if tolerated is None else tolerated
        for _ in range(_ATTEMPTS):
            trial = replace(trial, tolerated=tolerated | facts.flaky | doubted, flaky=frozenset(facts.flaky))
            result = self._run(trial)
            if result.end is End.PASSED:
                return self._survivor(doubted - facts.flaky | result.listed("never_passed"))
            if result.end in (End.UNSWAPPABLE, End.STALE):
                return None
            if result.end is End.CONFIRMED:
                return _caught(result)
            if self._passes_with_no_mutant(trial, result):
                if self._happens_again(trial, result):
                    return _caught(result)
                doubted.add(result.test)
            self._probe(trial, result.test)
            if result.test not in doubted | facts.flaky:
                self._give_up_on(trial)
                return None
        return None

    def _survivor(self, unsure: set[int]) -> Judgement:
        """A flaky test proves no kill, but it must be seen to pass with the mutant before that has survived."""
        if not unsure:
            return _SURVIVED
        name = self._baseline.tests[max(unsure)].nodeid if max(unsure) >= 0 else "pytest"
        return Judgement(MutantStatus.ERROR, reason=f"{name} fails with this mutant, but is not steady enough to tell")

    def _passes_with_no_mutant(self, trial: Trial, result: TrialResult) -> bool:
        """Whether the same trial gets past the test that failed, and well within the limits."""
        facts = self._facts
        # Little has happened by then that time or another trial could spoil, so one look is enough.
        is_lasting = trial.start < COLLECTED and not (trial.is_plain or self._baseline.shares)
        if is_lasting and FINISHING < result.test <= facts.passes_up_to:
            return True
        control = replace(_up_to(trial, result.test), edit=None, each=trial.each / 2, total=trial.total / 2)
        has_passed = result.end is not End.UNFIT and self._run(control).end is End.PASSED
        if has_passed and is_lasting:
            facts.passes_up_to = max(facts.passes_up_to, result.test)
        return has_passed

    def _happens_again(self, trial: Trial, result: TrialResult) -> bool:
        is_import = result.test == COLLECTING and result.end is End.FAILED and not self._baseline.chancy_collection
        if result.end in (End.TWICE, End.ENDLESS, End.SLOW) or is_import:
            return True
        is_chancy = result.test >= 0 and self._baseline.tests[result.test].chancy
        repeats = (self._run(_up_to(trial, result.test)) for _ in range(_CHANCY_REPEATS if is_chancy else 1))
        # A runaway meets the limit on its memory or its files in one run, and that on its time in the next.
        return all(again.end is not End.PASSED and again.test == result.test for again in repeats)

    def _probe(self, trial: Trial, test: int) -> None:
        """Run a suspect test with no mutant until it has both passed and failed, which makes it flaky."""
        if test < 0 or test in self._facts.flaky:
            return
        control = replace(_up_to(trial, test), edit=None)
        seen, deadline = set(), Deadline.after(_PROBE_SECONDS)
        for count in range(_PROBES):
            result = self._run(control)
            seen.add(result.end is End.PASSED)
            if result.end is not End.PASSED and (result.test != test or self._worker.owns_servers):
                return
            if len(seen) == 2:
                log.debug("Slower: %s is flaky, so its kills are tried again", self._baseline.tests[test].nodeid)
                self._facts.flaky.add(test)
            if len(seen) == 2 or (count >= _LEAST_PROBES and deadline.is_over):
                return

    def _give_up_on(self, trial: Trial) -> None:
        if self._worker.owns_servers:
            log.debug("Slower: the tests leave something in their servers, so `setup` runs before each trial")
            self._facts.needs_new_servers = True
        elif trial.start != NEW_PROCESS:
            self._facts.unfit.add(trial.start)

    def _on_new_servers(self, candidate: Candidate, trial: Trial) -> Judgement:
        """The plain way, `setup` included. The baseline had new servers too, and stands for a run with no mutant."""
        path, facts = candidate.mutant.path, self._facts
        files = {path: mutated_file((self._worker.spec.project.root / path).read_bytes(), candidate.mutant)}
        trial = replace(trial, tolerated=self._tolerated, flaky=frozenset(facts.flaky))
        results: list[TrialResult] = []
        try:
            while len(results) < 2 and all(result.end in (End.FAILED, End.DIED) for result in results):
                with self._worker.on_new_servers(files) as worker:
                    results.append(worker.run(trial, self._deadline))
        except SetupBlocked as blocked:
            return Judgement(
                MutantStatus.ERROR, reason=f"a write of `environment.setup` was blocked: {blocked.refusal}"
            )
        except SetupFailed:
            return Judgement(MutantStatus.KILLED, reason="`environment.setup` fails with it")
        if results[-1].end is End.UNFIT:
            return _UNSTEADY
        if results[-1].end is End.PASSED:
            return self._survivor({result.test for result in results[:-1]} | results[-1].listed("never_passed"))
        return _caught(results[-1])

    def _differs_from_own_pytest(self) -> bool:
        """Whether the project's own pytest checks more than a trial does. It is asked once, when that first matters."""
        facts, baseline = self._facts, self._baseline
        with facts.turn:
            if not (facts.knows_plain or baseline.is_partial):
                is_due = baseline.needs_coverage or any(test.passes_plainly for test in baseline.tests)
                if is_due or baseline.having(Health.SKIPPED):
                    odd = () if is_due else baseline.having(Health.SKIPPED)
                    facts.plain = run_plainly(self._worker, baseline, odd, self._deadline)
                facts.knows_plain = True
        return facts.plain is not None

    def _by_own_pytest(self, candidate: Candidate) -> Judgement:
        baseline, control = self._baseline, self._facts.plain
        assert control
        self._worker.plan(baseline.plan())
        failing = {test for test in self._facts.failing if not baseline.tests[test].passes_plainly}
        trial = replace(plain_trial(baseline), edit=candidate.edit)
        judgement = None
        if control.lists_outcomes:
            judgement = self._settle(trial, frozenset(failing | control.listed("failed")))
        if judgement is None:
            return replace(_SURVIVED, reason=UNCONFIRMED)
        return replace(judgement, reason=CAUGHT_BY_PYTEST) if judgement.status.caught else judgement


def _up_to(trial: Trial, test: int) -> Trial:
    return replace(trial, expected=(), last=None if test == FINISHING else test)


def _caught(result: TrialResult) -> Judgement:
    if result.end in (End.ENDLESS, End.SLOW):
        return Judgement(MutantStatus.TIMEOUT)
    return Judgement(MutantStatus.KILLED, result.test if result.test >= 0 else None)
