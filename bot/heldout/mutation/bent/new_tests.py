"""The tests that a change adds or edits: those that fail, and those that pass only after another has run."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from heldout.deadline import BudgetSpent, Deadline
from heldout.model.public_tests import Bend, BentCode
from heldout.mutation.generate.scope import Scope
from heldout.mutation.run.baseline import Baseline, Health
from heldout.mutation.run.baseline_run import run_apart
from heldout.mutation.run.worker import MutationWorker
from heldout.project.definitions import Function, definitions, meaning_of
from heldout.project.layout import is_test_code
from heldout.project.syntax_trees import parsed
from heldout.project.written_tests import WrittenTests

_MOST_TRIED_ALONE = 20


@dataclass
class AddedTests:
    scope: Scope
    baseline: Baseline
    sources: WrittenTests

    @functools.cached_property
    def _files(self) -> set[str]:
        """The changed files that may hold tests, by their old names and their new."""
        assert self.scope.repo and self.scope.change
        files = self.scope.change.within(self.scope.repo.folder)
        holders = self.baseline.test_files
        return {path for pair in files for path in pair if path and (is_test_code(path) or pair[1] in holders)}

    @functools.cached_property
    def _earlier(self) -> set[str]:
        assert self.scope.repo and self.scope.change
        repo, commit = self.scope.repo, self.scope.change.commits.merge_base
        old = (path for path in self._files if path.endswith(".py"))
        nodes = (
            node
            for path in old
            for node in definitions(parsed(repo.read(commit, repo.in_project(path)) or b"")).values()
        )
        return {meaning_of(node) for node in nodes if isinstance(node, Function)}

    @functools.cached_property
    def numbers(self) -> list[int]:
        @functools.cache
        def is_new(function: str, file: str) -> bool:
            test = self.sources.find(function, file) if file in self._files else None
            return bool(test and test.meaning not in self._earlier)

        return [number for number, test in enumerate(self.baseline.tests) if is_new(test.function, test.file)]

    def failing(self) -> tuple[str, ...]:
        """With the changed files of tests that cannot be imported."""
        new = {self.baseline.tests[number].nodeid for number in self.numbers}
        tests = (test.nodeid for test in self.baseline.failing_by_themselves if test.nodeid in new)
        return (*(path for path in self.baseline.collect_errors if path in self._files), *tests)

    def needing_earlier_ones(self, worker: MutationWorker, deadline: Deadline) -> Iterator[BentCode]:
        """Run them backwards, with no other test. Only if one fails there is each tried alone."""
        baseline, passing = self.baseline, self.baseline.having(Health.PASSED).intersection(self.numbers) - {0}
        if not passing:
            return
        worker.plan(baseline.plan())
        with suppress(BudgetSpent):
            backwards = run_apart(worker, baseline, passing, deadline, is_backwards=True)
            suspects = sorted(passing, key=lambda number: backwards.get(number) is None)
            tried = suspects[:_MOST_TRIED_ALONE] if backwards.get(suspects[0]) is not None else []
            for number in tried:
                if (failure := self._failure_alone(worker, number, deadline)) is not None:
                    yield self._found(number, failure)
                    return  # the others most likely have the same cause

    def _failure_alone(self, worker: MutationWorker, number: int, deadline: Deadline) -> str | None:
        """It must fail alone twice, and then pass again in order, so neither chance nor a used server is why."""
        failures = (run_apart(worker, self.baseline, [number], deadline).get(number) for _ in range(2))
        if (failure := next(failures)) is None or next(failures) is None:
            return None
        in_order = run_apart(worker, self.baseline, range(number + 1), deadline)
        return failure if in_order.get(number, "") is None else None

    def _found(self, number: int, failure: str) -> BentCode:
        test = self.baseline.tests[number]
        written = self.sources.find(test.function, test.file)
        path, line = (written.path, written.lines.start) if written else (test.file, 1)
        return BentCode(Bend.NEEDS_EARLIER_TEST, path, line, test.function.rpartition("::")[2], failure, test.nodeid)
