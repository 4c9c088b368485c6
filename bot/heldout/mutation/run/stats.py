"""What the workers learn about the tests as they go, and the order to try them in that follows from it."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from heldout.mutation.generate.candidate import Candidate
from heldout.mutation.run.baseline import Baseline, Health, members
from heldout.mutation.run.trials import Edit, Stage
from heldout.mutation.run.unread import Unread

_KNOWN_KILLERS = 6
_MOST_SPENT_PROCESSES = 3
_LEAST_HUNT_SECONDS, _FORK_SECONDS = 0.01, 0.05
_HUNT_SHARE = 0.15  # of the run that settles a mutant: what a survivor pays for the chance of an early kill


@dataclass
class SuiteStats:
    """What all workers know. Each update is one operation on a dict or a set, and a lost one only costs time."""

    baseline: Baseline
    flaky: set[int]
    controls: dict[tuple[Stage, tuple[int, ...] | None], bool] = field(default_factory=dict)
    sound_up_to: dict[Stage, int] = field(default_factory=dict)  # the suite passed from there, as far as this test
    passes_alone: dict[int, bool] = field(default_factory=dict)
    stands_alone: dict[int, bool] = field(default_factory=dict)
    spent_processes: Counter[int] = field(default_factory=Counter)  # failures that reuse could not confirm
    unread: dict[int, Unread] = field(default_factory=dict)  # by target
    spoiled_in_vain: dict[Edit, bool] = field(default_factory=dict)  # the suite passed with this spoiler
    slack: float = 0  # seconds that a trial may need for set-up that the baseline paid for only once
    hunted: set[Edit] = field(default_factory=set)  # in vain
    timed: set[int] = field(default_factory=set)
    probed: set[int] = field(default_factory=set)
    _killers: dict[tuple[object, ...], list[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        tests = self.baseline.tests
        self.failing = self.baseline.having(Health.FAILED, Health.FATAL)
        self.writers = [n for n, test in enumerate(tests) if test.writes and test.health is not Health.FATAL]

    def record_kill(self, candidate: Candidate, test: int) -> None:
        for place in _places(candidate):
            earlier = [other for other in self._killers.get(place, ()) if other != test]
            self._killers[place] = [test, *earlier][:_KNOWN_KILLERS]

    def has_killed_near(self, candidate: Candidate, test: int) -> bool:
        return test in self._killers.get(_places(candidate)[0], ())

    def is_repeatable(self, test: int) -> bool:
        """Whether it can run again and again in one process, as far as is known."""
        return self.spent_processes[test] < _MOST_SPENT_PROCESSES

    def usable(self, tests: int) -> list[int]:
        return [number for number in members(tests) if number not in self.failing]

    def reaching(self, candidate: Candidate) -> list[int]:
        target = candidate.edit.target
        return self.usable(self.baseline.running(target, candidate.lines) | self.baseline.by_file.get(target, 0))

    def with_writers(self, tests: Iterable[int]) -> tuple[int, ...]:
        """The tests in the suite's order, with every earlier test that may leave something behind for them."""
        facts, chosen = self.baseline.tests, set(tests)
        last = max(chosen, default=-1)
        chosen.update(self.writers, *{facts[test].stretch for test in chosen})
        return tuple(test for test in sorted(chosen) if test <= last and facts[test].health is not Health.FATAL)

    def to_watch(self, tests: list[int]) -> tuple[int, ...]:
        """The same, and on to the next point at which the baseline's state is known."""
        facts = self.baseline.tests
        known = (test for test in range(max(tests, default=len(facts)), len(facts)) if facts[test].state)
        return self.with_writers([*tests, next(known, len(facts) - 1)] if tests else [])

    def seconds(self, tests: Iterable[int]) -> float:
        return sum(self.baseline.tests[test].seconds for test in tests)

    def by_promise(self, candidate: Candidate, tests: list[int]) -> list[int]:
        """Order tests: nearby killers, then the quickest, with one of each function before its other parameters."""
        facts, allowed = self.baseline.tests, set(tests) - self.flaky
        known = [test for place in _places(candidate) for test in self._killers.get(place, ()) if test in allowed]
        families: dict[str, list[int]] = {}
        for test in sorted(allowed, key=lambda test: (facts[test].chancy, facts[test].writes, facts[test].seconds)):
            families.setdefault(facts[test].key.rpartition("#")[0], []).append(test)
        rest = [test for row in itertools.zip_longest(*families.values()) for test in row if test is not None]
        return list(dict.fromkeys([*known, *rest]))

    def hunt(self, candidate: Candidate, tests: list[int], settling_seconds: float, most_seconds: float) -> list[int]:
        """The few tests most likely to kill a mutant quickly."""
        ordered, facts = self.by_promise(candidate, tests), self.baseline.tests
        line_killers = set(self._killers.get(_places(candidate)[0], ()))
        if candidate.edit in self.hunted:  # and then put off, so only what was learnt since can help
            return [test for test in ordered if test in line_killers and facts[test].seconds <= most_seconds]
        allowance, chosen = max(_LEAST_HUNT_SECONDS, min(_HUNT_SHARE * settling_seconds, most_seconds)), list[int]()
        for test in ordered:
            is_first = not chosen and facts[test].seconds <= _FORK_SECONDS
            if is_first or test in line_killers or facts[test].seconds <= allowance:
                chosen.append(test)
                allowance -= facts[test].seconds
        return chosen


def _places(candidate: Candidate) -> list[tuple[object, ...]]:
    mutant = candidate.mutant
    return [(mutant.path, candidate.lines.start), (mutant.path, mutant.function)]
