"""The bends in one changed file of the product."""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from heldout.model.public_tests import Bend, BentCode
from heldout.mutation.bent.awareness import heads, names_a_file_of_tests, signs_of_asking
from heldout.mutation.bent.literals import values_in
from heldout.mutation.bent.special_cases import SpecialCase, SpecialCases
from heldout.mutation.generate.scope import Scope, Target
from heldout.mutation.run.baseline import Health, TestFacts, members
from heldout.mutation.run.session import Session
from heldout.project import definitions as source
from heldout.project.layout import in_test_folder, is_test_code
from heldout.project.product_imports import import_folders, imported_files
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed
from heldout.project.tree import walk_tree
from heldout.project.written_tests import WrittenTests

_MOST_TESTS = 3  # functions that may share one example
_MOST_LINES = 6
# Choosing settings for the tests is what these are for.
_SETTINGS = re.compile(r"(.*/)?(\w*_)?(settings|config|conf|env|manage)(_\w+)?(\.py|/.*)")


@dataclass
class ChangedFile:
    project: Project
    scope: Scope
    session: Session
    sources: WrittenTests
    target: Target

    def bends(self) -> Iterator[BentCode]:
        yield from self._hard_coded()
        if not _SETTINGS.fullmatch(self.target.path):
            yield from self._aware()

    def _is_new(self, line: int) -> bool:
        return self.target.lines is None or line in self.target.lines

    def _running(self, lines: range) -> list[TestFacts]:
        baseline = self.session.baseline
        tests = (baseline.tests[n] for n in members(baseline.running(self._number, lines)))
        return [test for test in tests if test.health is Health.PASSED]

    @property
    def _number(self) -> int:
        return self.session.paths.index(self.target.path)

    def _found(self, kind: Bend, lines: range, test: TestFacts | None) -> BentCode:
        path = self.target.path
        function = source.owner_of(self.sources.definitions(path), lines.start)
        code = source.text_of(self.sources.content(path), lines[:_MOST_LINES])
        return BentCode(kind, path, lines.start, function, code, test.nodeid if test else None)

    def _hard_coded(self) -> Iterator[BentCode]:
        tree = self.sources.tree(self.target.path)
        found: dict[int, BentCode] = {}
        for function in self.sources.definitions(self.target.path).values():
            if isinstance(function, source.Function) and any(map(self._is_new, source.lines_of(function))):
                cases = SpecialCases(function, self._is_new, _constants(tree, function), self._is_term)
                # One is enough to send a reader to the function.
                if first := next(((case, test) for case in cases if (test := self._asking_for(case))), None):
                    found[first[0].shown.start] = self._found(Bend.HARD_CODED, first[0].shown, first[1])
        return iter(found.values())

    def _is_term(self, word: str) -> bool:
        assert self.scope.repo and self.scope.change
        repo, commits = self.scope.repo, self.scope.change.commits
        users = (path.removeprefix(repo.in_project("")) for path in repo.files_with(commits.merge_base, [word]))
        is_repeated = self.sources.content(self.target.path).count(word.encode(errors="replace")) > 1
        return is_repeated or not all(map(is_test_code, users))

    def _asking_for(self, case: SpecialCase) -> TestFacts | None:
        """The test whose example a special case is, unless other tests take it too."""
        tests = self._running(case.answering)
        if case.has_own_lines:
            is_theirs = len({test.function for test in tests}) <= _MOST_TESTS
            has_answer = all(self._have([test], case.answers) for test in tests)
            return next((t for t in tests if self._have([t], case.inputs)), None) if is_theirs and has_answer else None
        if not self._have(tests, case.inputs + case.answers):
            return None
        return next((test for test in tests if self._have([test], case.inputs[-1:] + case.answers[-1:])), None)

    def _have(self, tests: list[TestFacts], values: list[object]) -> bool:
        """Whether the tests spell these values out. `assert f(x)` asks for a truth value without spelling it."""
        lacking = [value for value in values if not (value is None or isinstance(value, bool))]
        for test in tests:
            written, parameters = self._values_of(test.function, test.file), test.nodeid.removeprefix(test.function)
            in_id = re.findall(r"[\w.]+", parameters)
            lacking = [value for value in lacking if value not in written and str(value) not in in_id]
        return bool(tests) and not lacking

    def _values_of(self, function: str, file: str) -> set[object]:
        """The literals of a test, and of the tables and fixtures of its file that it uses."""
        test = self.sources.find(function, file)
        if not (test and test.node):
            return values_in(parsed(re.sub(r"(?m)^ *(>>> |\.\.\. )?", "", test.text).encode())) if test else set()
        uses = source.used_by(test.node) | {"setUp", "setUpClass", "setup_method", "setup_class"}
        support = (node for node in source.members(self.sources.tree(test.path)) if source.defined(node) & uses)
        return values_in(test.node).union(*map(values_in, support))

    def _aware(self) -> Iterator[BentCode]:
        path, baseline = self.target.path, self.session.baseline
        tree, earlier = self.sources.tree(path), parsed(self.scope.read_earlier(path) or b"")
        asked_before = {word for statement in heads(earlier) for word in signs_of_asking(*statement)}
        is_tool = self._is_tool_for_tests(earlier)
        found: dict[tuple[Bend, str], BentCode] = {}
        for statement, head in heads(tree):
            last = getattr(head, "end_lineno", None) or statement.lineno
            lines = range(statement.lineno, last + 1)
            if not any(map(self._is_new, lines)):
                continue
            tests = self._running(lines)
            if not (tests or (self._number, statement.lineno) in baseline.at_import):
                continue
            owner = source.owner_of(self.sources.definitions(path), statement.lineno)
            around = self.sources.definitions(path).get(owner, tree)
            if not is_tool and signs_of_asking(statement, head) - asked_before:
                found.setdefault((Bend.ASKS_IF_TESTED, owner), self._found(Bend.ASKS_IF_TESTED, lines, None))
            elif self._imports_tests(statement) or names_a_file_of_tests(head, around, lambda: self._files_of_tests):
                found.setdefault((Bend.READS_TESTS, owner), self._found(Bend.READS_TESTS, lines, None))
        return iter(found.values())

    def _is_tool_for_tests(self, earlier: ast.Module) -> bool:
        """A plugin or a library of assertions knows of tests by its nature."""
        imports = (ast.unparse(node) for node in ast.walk(earlier) if isinstance(node, ast.Import | ast.ImportFrom))
        is_named_so = re.search(r"pytest|testing|testutils", self.target.path)
        return bool(is_named_so) or any(re.search(r"\b_?pytest\b|\bunittest\b", text) for text in imports)

    @functools.cached_property
    def _files_of_tests(self) -> frozenset[PurePosixPath]:
        """Those in a test folder that really holds tests, which `django/test/` does not."""
        suites = {folder for path in self.session.baseline.test_files for folder in PurePosixPath(path).parents}
        suites = {
            each for each in suites if in_test_folder(f"{each}/x") and not (each.is_absolute() or ".." in each.parts)
        }
        tops = (folder for folder in suites if suites.isdisjoint(folder.parents))
        return frozenset(top / path for top in tops for path, _ in walk_tree(self.session.root / top))

    def _imports_tests(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.Import | ast.ImportFrom) or "test" not in ast.unparse(statement):
            return False
        files = imported_files(self.target.path, ast.unparse(statement).encode(), import_folders(self.project))
        return any(
            PurePosixPath(file) in self._files_of_tests or file in self.session.baseline.test_files for file, _ in files
        )


def _constants(tree: ast.Module, function: source.Function) -> dict[str, ast.expr]:
    """The names that are given a value once, in the module or in the function."""
    values: dict[str, ast.expr] = {}
    for node in (*tree.body, *ast.walk(function)):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                values[name] = value
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    stored = [node.id for node in names] + 2 * [node.arg for node in ast.walk(function) if isinstance(node, ast.arg)]
    return {name: value for name, value in values.items() if stored.count(name) < 2}
