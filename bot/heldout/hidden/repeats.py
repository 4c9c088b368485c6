"""Which hidden cases are run again, and how often, so that chance neither refuses a change nor lets it through.

The first run has `PYTHONHASHSEED=0`, and the merge's repeats count up from 1.

- A passing case is repeated 7 times, so a fault that shows half the time passes about once in a hundred checks. That
  is for files that take up to 2 s. Slower ones get fewer repeats or none: a file has 15 s for them, and all files 40
  s, the quickest first. A change of documentation alone gets none.
- A failure that would refuse counts only if it comes again, in up to 8 repeats. If it is steady, the base must pass 4
  more times.
- Mixed results get up to 40 more runs on each side. The change is refused if it fails clearly more often than the
  base, by Fisher's exact test. Otherwise the case is unsteady.

`heldout check --repeat-budget SECONDS` sets that time. Slow failures get fewer repeats, but at least one. Once five
cases of a file have timed out, the rest get a tenth of their time. Such a timeout is tried again in full, unless five
cases that would refuse have already hung for their whole time.
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from heldout.deadline import Deadline
from heldout.hidden.results import CannotStart, CaseResult
from heldout.hidden.sides import SideResults

# A case that passes half the time on both sides then refuses about one change in a thousand.
REPEATS = 4
# With the first run, a fault that shows half the time goes unseen 1 time in 256.
REPEATS_OF_A_PASS = 7
REPEAT_BUDGET = 40.0  # seconds on repeats of passes, summed over the workers
_SHARE_OF_A_FILE = 3 / 8
_TRIES_FOR_AN_EXCUSE = 3  # a hurried or unreached run of the base does not count towards the two failures that excuse
_SHARE_OF_A_REPEAT = 1 / 8  # of a failure: a slow one is repeated less often, but always once
_WHEN_DOUBTED, _WHEN_INTERMITTENT = 5, 10  # times the usual repeats
_BY_CHANCE, _UNLIKELY, _LIKELY = 0.001, 0.05, 0.2


@dataclass(frozen=True, repr=False)
class Repeater:
    head: SideResults
    base: SideResults
    repeats: int  # of a steady failure
    budget: float
    deadline_after: Callable[[float], Deadline]

    def repeat_passes(self, cases: list[CaseResult]) -> None:
        """Run passing cases under other hash seeds, the quickest files first, as often as their time allows."""
        seconds = {case.file: self.head.passes[case.id][0].seconds for case in cases}
        times, left = {}, self.budget
        for file in sorted(seconds, key=seconds.__getitem__):
            affordable = min(left, self.budget * _SHARE_OF_A_FILE) / max(seconds[file], 0.001)
            times[file] = min(REPEATS_OF_A_PASS, int(affordable))
            left -= times[file] * seconds[file]
        with contextlib.suppress(CannotStart):  # a set-up that fails only now and then says nothing of a case
            for done in range(REPEATS_OF_A_PASS):
                self.head.run_again([c for c in cases if times[c.file] > done and not self.head.failures[c.id]])

    def ask_base(self, failed: list[CaseResult]) -> None:
        """Learn whether the base really fails what the head does."""
        for _ in range(_TRIES_FOR_AN_EXCUSE):
            self.base.run_again([case for case in failed if not self.base.is_known(case.id)], as_at_first=True)

    def settle(self, suspects: list[CaseResult]) -> None:
        """Repeat the cases that could refuse the head, until it is clear whose fault their failure is."""
        head, base, repeats = self.head, self.base, self.repeats
        self._repeat([head.run_again], suspects, repeats, lambda id: head.is_intermittent(id) and head.failed_again(id))
        failed_once = [case for case in suspects if not head.failed_again(case.id)]
        self._repeat([head.run_again], failed_once, repeats, head.failed_again)

        confirmed = [case for case in suspects if head.failed_again(case.id)]
        steady = [case for case in confirmed if not head.passes[case.id] and not base.only_fails(case.id)]
        # Under the first hash seed: a case that needs that one on the base still shows what the head has broken.
        on_base = partial(base.run_again, as_at_first=True)
        self._repeat([on_base], steady, repeats, self._base_fails_too)
        doubted = [case for case in steady if base.is_intermittent(case.id)]
        self._repeat([head.run_again, on_base], doubted, _WHEN_DOUBTED * repeats, self._is_clear)
        intermittent = [case for case in confirmed if head.is_intermittent(case.id) and base.passes[case.id]]
        self._repeat([base.run_again, head.run_again], intermittent, _WHEN_INTERMITTENT * repeats, self._is_clear)

    def is_unsteady(self, id: str) -> bool:
        """Whether flakiness that the base has too could explain the head's failures."""
        failed, chance = self._base_failures(id), self._chance(id)
        if not self.head.passes[id]:
            return failed > 1 and chance > _BY_CHANCE
        if failed:
            return chance > _BY_CHANCE
        # A rare failure may be missed on the base however often that runs. Slow cases get the benefit of no such doubt.
        return len(self.base.passes[id]) > _WHEN_INTERMITTENT * REPEATS and chance > _UNLIKELY

    def _base_fails_too(self, id: str) -> bool:
        return self.base.is_intermittent(id) or (self.base.only_fails(id) and self.base.is_known(id))

    def _base_failures(self, id: str) -> int:
        """Count the base's failures. One that fell short of the code cannot excuse a head that reached it."""
        answered = any(result.reached for result in self.head.failures[id])
        return sum(result.reached or not answered for result in self.base.failures[id])

    def _is_clear(self, id: str) -> bool:
        failed, chance = self._base_failures(id), self._chance(id)
        if self.head.passes[id]:
            return chance <= _BY_CHANCE or (failed > 1 and chance > _LIKELY)
        return chance <= _BY_CHANCE or failed > 2 * len(self.base.passes[id])

    def _chance(self, id: str) -> float:
        """The chance that a head as flaky as the base would have got so many of the failures: Fisher's exact test."""
        on_head, failures = len(self.head.failures[id]), len(self.head.failures[id]) + self._base_failures(id)
        runs, passes = on_head + len(self.head.passes[id]), len(self.head.passes[id]) + len(self.base.passes[id])
        ways = sum(math.comb(failures, some) * math.comb(passes, runs - some) for some in range(on_head, runs + 1))
        return ways / math.comb(failures + passes, runs)

    def _repeat(
        self,
        runs: list[Callable[[list[CaseResult]], None]],
        cases: list[CaseResult],
        times: int,
        done: Callable[[str], object],
    ) -> None:
        deadline = self.deadline_after(min(times, _WHEN_DOUBTED * REPEATS) * self.budget * _SHARE_OF_A_REPEAT)
        for _ in range(times):
            if not (cases := [case for case in cases if not done(case.id)]):
                return
            for run in runs:
                run(cases)
            if deadline.is_over:
                return
