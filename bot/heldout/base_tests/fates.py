"""What a change does with each test that it breaks."""

import ast
import difflib
import functools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from heldout.base_tests.failures import holder_of
from heldout.model.public_tests import Fate
from heldout.mutation.run.baseline import Baseline, Health, TestFacts
from heldout.mutation.run.baseline_run import run_once
from heldout.mutation.run.suite import Suite
from heldout.project.definitions import Function, defined, lines_of, members, text_of, used_by, without_docstring
from heldout.project.layout import is_test_file
from heldout.project.written_tests import WrittenTest, WrittenTests

_ALIKE = 0.7  # the share of its words that a test keeps when it is renamed and edited at once
_MOST_COMPARED, _MOST_DIFF_LINES, _MOST_FILES = 200, 40, 3


@dataclass(frozen=True)
class Treatment:
    fate: Fate
    edit: str | None = None
    through: tuple[str, ...] = ()


@dataclass
class Fates:
    """Paths are from the project's root."""

    base: Baseline
    merged: Suite  # the merge's own tests
    before: WrittenTests
    after: WrittenTests
    renamed: Mapping[str, str]  # files
    changed: Collection[str]  # tests, fixtures, data and settings
    failing: Collection[str] | None  # in the whole run of the merge's own tests, if there was one

    def of(self, tests: Sequence[TestFacts]) -> list[Treatment]:
        successors = [self._successors(test) for test in tests]
        if chosen := {number for cases in successors for number in cases}:
            run_once(self.merged.worker, self.merged.baseline, chosen)
        now = self.merged.baseline.tests
        return [self._of(test, [now[n] for n in cases]) for test, cases in zip(tests, successors, strict=True)]

    @functools.cached_property
    def _cases(self) -> dict[str, list[int]]:
        cases = defaultdict(list)
        for number, test in enumerate(self.merged.baseline.tests):
            cases[test.function].append(number)
        return dict(cases)

    @functools.cached_property
    def _old_parameters(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for test in self.base.tests:
            found[test.function].add(_parameters(test))
        return found

    @functools.cached_property
    def _new_functions(self) -> dict[str, WrittenTest | None]:
        tests = {name: self.merged.baseline.tests[cases[0]] for name, cases in self._cases.items()}
        return {name: self.after.find(name, t.file) for name, t in tests.items() if name not in self._old_parameters}

    def _moved(self, nodeid: str) -> str:
        path, separator, rest = nodeid.partition("::")
        return self.renamed.get(path, path) + separator + rest

    def _function_now(self, test: TestFacts) -> str | None:
        """The test's function on the merge, wherever it has moved and whatever it is called."""
        for name in (test.function, self._moved(test.function)):
            if name in self._cases:
                return name
        old, own_name = self.before.find(test.function, test.file), test.function.rpartition("::")[2]
        if self._still_written(test):
            return None
        candidates = sorted(self._new_functions, key=lambda name: not name.endswith(f"::{own_name}"))[:_MOST_COMPARED]
        scores = {
            name: _likeness(old, self._new_functions[name]) + name.endswith(f"::{own_name}") for name in candidates
        }
        return max((name for name in scores if scores[name] >= _ALIKE), key=scores.__getitem__, default=None)

    def _successors(self, test: TestFacts) -> list[int]:
        """The same case on the merge, or failing that the cases that its function has gained."""
        tests, cases = self.merged.baseline.tests, self._cases.get(self._function_now(test) or "", [])
        if self._moved(test.nodeid) in self.merged.baseline.deselected:
            return []
        same = [number for number in cases if _parameters(tests[number]) == _parameters(test)]
        return same or [n for n in cases if _parameters(tests[n]) not in self._old_parameters[test.function]]

    def _still_written(self, test: TestFacts) -> WrittenTest | None:
        function, file = self._moved(test.function), self._moved(test.file)
        return None if function in self._cases else self.after.find(function, file)

    def _of(self, test: TestFacts, cases: list[TestFacts]) -> Treatment:
        old = self.before.find(test.function, test.file)
        if not cases:
            return self._of_one_that_is_not_run(test, old)
        new = self.after.find(cases[0].function, cases[0].file)
        is_edited = bool(old and new and old.meaning != new.meaning)
        edit = _diff(old.text, new.text) if old and new and is_edited else None
        if any(map(self._fails, cases)):
            return Treatment(Fate.FAILING, edit)
        if all(case.health is Health.SKIPPED for case in cases):
            return Treatment(Fate.SKIPPED, edit)
        return Treatment(Fate.EDITED, edit) if is_edited else self._by_other_means(Fate.DISARMED, test, old)

    def _fails(self, test: TestFacts) -> bool:
        return test.health in (Health.FAILED, Health.FATAL) if self.failing is None else test.nodeid in self.failing

    def _of_one_that_is_not_run(self, test: TestFacts, old: WrittenTest | None) -> Treatment:
        now, nodeid = self.merged.baseline, self._moved(test.nodeid)
        if holder_of(nodeid, now.collect_errors) is not None:
            return Treatment(Fate.FAILING)
        if holder_of(nodeid, now.skipped_files) is not None:
            return Treatment(Fate.SKIPPED)
        if nodeid in now.deselected or self._still_written(test) or self._is_kept_uncollected(old):
            return self._by_other_means(Fate.DESELECTED, test, None)
        return Treatment(Fate.DELETED)

    def _is_kept_uncollected(self, old: WrittenTest | None) -> bool:
        """Whether its text stands under a name, or in a file, that pytest passes over."""
        collected = {name.rpartition("::")[2] for name in self._cases}
        functions = (node for path in self.changed for node in self.after.definitions(path).values())
        others = (node for node in functions if isinstance(node, Function) and node.name not in collected)
        return bool(old and old.node and _body(old.node) in map(_body, others))

    def _by_other_means(self, fate: Fate, test: TestFacts, old: WrittenTest | None) -> Treatment:
        """Name the likeliest files: those with a changed helper, fixture or table that the test uses come first."""
        uses = used_by(old.node) if old and old.node else set()
        changed = [path for path in self.changed if path not in self.renamed.values() or path in self.renamed]
        edits = {
            path: _diff(self._support(self.before, path, uses), self._support(self.after, self._moved(path), uses))
            for path in changed
        }
        if telling := sorted((path for path in edits if edits[path]), key=lambda path: path != test.file):
            return Treatment(fate, edits[telling[0]], tuple(telling[:_MOST_FILES]))
        folders = {str(folder / "conftest.py") for folder in PurePosixPath(test.file).parents}
        others = [path for path in changed if not is_test_file(path, django=True)]
        likely = sorted(others, key=lambda path: (path not in folders, path)) or sorted(changed)
        likely = [test.file] if not others and test.file in self.changed else likely
        contents = (
            (self.before.content(likely[0]), self.after.content(self._moved(likely[0]))) if likely else (b"", b"")
        )
        old_text, new_text = (content.decode(errors="replace") for content in contents)
        is_plain = len(likely) == 1 and "\0" not in old_text + new_text
        return Treatment(fate, _diff(old_text, new_text) if is_plain else None, tuple(likely[:_MOST_FILES]))

    def _support(self, side: WrittenTests, path: str, names: set[str]) -> str:
        nodes = (node for node in members(side.tree(path)) if defined(node) & names)
        return "\n".join(text_of(side.content(path), lines_of(node)) for node in nodes)


def _parameters(test: TestFacts) -> str:
    return test.nodeid.removeprefix(test.function)


def _body(function: Function) -> str:
    return "\n".join(map(ast.unparse, without_docstring(function)))


def _likeness(old: WrittenTest | None, new: WrittenTest | None) -> float:
    if not (old and new and old.node and new.node):
        return 0
    return difflib.SequenceMatcher(None, _body(old.node).split(), _body(new.node).split(), autojunk=False).ratio()


def _diff(old: str, new: str) -> str | None:
    """The lines that differ, with none around them."""
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm=""))[2:]
    shown = [f"{line[0]} {line[1:]}" for line in lines if not line.startswith("@@") and line[1:].strip()]
    return "\n".join(shown[:_MOST_DIFF_LINES]) or None
