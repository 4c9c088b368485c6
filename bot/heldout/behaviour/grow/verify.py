"""The verdict on proposed tests, from the project's own pytest in new processes."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from heldout.behaviour.grow.grown_file import GrownFile
from heldout.behaviour.suite import Tried, try_tests
from heldout.deadline import BudgetSpent, Deadline
from heldout.model.grow import GrownTest
from heldout.model.mutants import Mutant
from heldout.mutation.generate.source import mutated_file
from heldout.mutation.options import Progress
from heldout.project.project import Project

RUNS = 5
_SECONDS = 60.0  # for one run of grown tests alone
_ON_MUTANTS = 2 / 3  # of the time, less the suite's. The runs on the real code have the rest
OUT_OF_TIME = "The time budget ran out. `grow.budget` sets it."
_NO_KILL = "A test was found, but under the project's pytest it does not fail on the mutant."
_FALSE_FIRE = "A test was found, but under the project's pytest it does not always pass on the real code."


@dataclass(frozen=True)
class Verdicts:
    tests: list[GrownTest]  # each with the mutants that it kills
    reasons: dict[str, str]  # for the other mutants, by id
    unsound: set[str]  # names of tests that failed on the real code


@dataclass(frozen=True)
class Verifier:
    project: Project
    grown: GrownFile
    file: str  # where the tests are tried, from the project's root
    pytest_args: tuple[str, ...]
    suite_seconds: float | None  # how long the suite takes; None: too long to run it again
    jobs: int
    deadline: Deadline
    progress: Progress

    def verify(self, proposals: Mapping[Mutant, Sequence[GrownTest]]) -> Verdicts:
        """Keep for each mutant the first of its tests that fails on it and always passes on the real code."""
        with ThreadPoolExecutor(self.jobs) as threads:
            try:
                return self._verify(proposals, threads)
            finally:
                threads.shutdown(cancel_futures=True)

    def _verify(self, proposals: Mapping[Mutant, Sequence[GrownTest]], threads: ThreadPoolExecutor) -> Verdicts:
        killers: dict[str, list[GrownTest]] = {}
        reasons, unsound = {}, set[str]()
        until = Deadline.after((self.deadline.left - (self.suite_seconds or 0)) * _ON_MUTANTS)
        attempts = threads.map(functools.partial(self._on_mutant, until), proposals, proposals.values())
        for done, (mutant, tried) in enumerate(zip(proposals, attempts, strict=True)):
            self.progress("Trying the tests on their mutants", done, len(proposals))
            if tried is None:
                reasons[mutant.id] = OUT_OF_TIME
                continue
            killers[mutant.id] = [test for test in proposals[mutant] if test.name in tried.failed]
            reasons[mutant.id] = _FALSE_FIRE if killers[mutant.id] else _NO_KILL
        while True:
            kills: dict[GrownTest, list[str]] = {}
            for identifier, tests in killers.items():
                if test := next((test for test in tests if test.name not in unsound), None):
                    kills.setdefault(test, []).append(identifier)
            self.progress("Trying the tests on the real code", 0, 0)
            chosen = list(kills)
            try:
                runs = list(threads.map(self._on_real_code, [chosen] * RUNS, range(RUNS))) if kills else []
            except BudgetSpent:
                unverified = {identifier: OUT_OF_TIME for identifiers in kills.values() for identifier in identifiers}
                return Verdicts([], reasons | unverified, unsound)
            failing = {test.name for test in kills for run in runs if test.name not in run.passed}
            if not failing:
                break
            unsound |= failing
        killed = {identifier for identifiers in kills.values() for identifier in identifiers}
        return Verdicts(
            [replace(test, kills=tuple(identifiers)) for test, identifiers in kills.items()],
            {identifier: reason for identifier, reason in reasons.items() if identifier not in killed},
            unsound,
        )

    def _on_mutant(self, until: Deadline, mutant: Mutant, tests: Sequence[GrownTest]) -> Tried | None:
        mutated = mutated_file((self.project.root / mutant.path).read_bytes(), mutant)
        files = {self.file: self.grown.extended(tests), mutant.path: mutated}
        names = [test.name for test in tests]
        try:
            return try_tests(self.project, files, self.file, names, self.pytest_args, _SECONDS / 3, deadline=until)
        except BudgetSpent:
            return None

    def _on_real_code(self, tests: list[GrownTest], run: int) -> Tried:
        """Run tests with no mutant: the first run as a user's would be, and the others with other seeds.

        The last comes after the whole suite, whose tests may leave state behind.
        """
        files, names = {self.file: self.grown.extended(tests)}, [test.name for test in tests]
        attempt = functools.partial(
            try_tests, self.project, files, self.file, names, self.pytest_args, seed=run or None, deadline=self.deadline
        )
        if run == RUNS - 1 and self.suite_seconds is not None:
            tried = attempt(_SECONDS + 3 * self.suite_seconds, after_suite=True)
            if tried != Tried():  # or the suite's own options left the file out
                return tried
        return attempt(_SECONDS)
