"""Which of the base's tests a change may have weakened, from reading their source."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from heldout.git.repo import Repo
from heldout.model.change import Change, FileChange
from heldout.project.layout import is_test_code, is_test_file

_PYTEST_CONFIG = re.compile(r"(.*/)?(\.?pytest\.(ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini)")
_PYTEST_SECTION = re.compile(rb"^\[(?:tool[.:])?pytest.*?(?=^\[\w|\Z)", re.MULTILINE | re.DOTALL)
_SWITCHED_OFF = re.compile(r"skip|xfail|expectedFailure|collect_ignore|__test__", re.IGNORECASE)
_CHECKING_CALL = re.compile(r"assert|raises|warns|check|verify|expect", re.IGNORECASE)
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Suspects:
    prefixes: set[str] = field(default_factory=set)  # of the base's test keys; "" is every test
    names: set[str] = field(default_factory=set)  # that those tests mention, which is how they reach constants
    files: set[str] | None = field(default_factory=set)  # that hold them; None: any may

    def __bool__(self) -> bool:
        return bool(self.prefixes)

    def include(self, key: str) -> bool:
        """A class's tests are also run by its subclasses, in any file, so a test goes by its own name."""
        name = "::" + key.rpartition("::")[2]
        return any(key.startswith(prefix) or name.startswith(prefix or "\0") for prefix in self.prefixes)


@dataclass(frozen=True)
class _Test:
    name: str
    node: Function
    marks: tuple[ast.expr, ...]  # its decorators and its classes'
    is_method: bool

    @cached_property
    def body(self) -> list[str]:
        statements = self.node.body[1:] if ast.get_docstring(self.node) is not None else self.node.body
        return [ast.dump(statement) for statement in statements]

    @cached_property
    def cases(self) -> set[str]:
        """Its marks, with a list of parameters counted row by row."""
        found = set()
        for mark in self.marks:
            rows = mark.args[1] if isinstance(mark, ast.Call) and len(mark.args) > 1 else None
            found |= set(map(ast.dump, rows.elts if isinstance(rows, ast.List | ast.Tuple) else [mark]))
        return found

    @cached_property
    def switches(self) -> int:
        """Ways in which it may not run to its end."""
        returns = sum(isinstance(statement, ast.Return) for statement in self.node.body)
        return returns + sum(_switches(part) for part in (*self.marks, *self.node.body))

    @cached_property
    def checks(self) -> int:
        """A rough weight. A bare call counts for a little, since it is often a helper that asserts."""
        count = 0
        for node in ast.walk(self.node):
            if isinstance(node, ast.Expr):
                count += isinstance(node.value, ast.Call)
            elif isinstance(node, ast.Assert):
                count += 2 + sum(isinstance(part, ast.Eq | ast.Is) for part in ast.walk(node.test))
            elif isinstance(node, ast.Call) and _CHECKING_CALL.search(called := ast.unparse(node.func)):
                count += 1 + ("Equal" in called)
        return count

    def is_kept_in(self, other: "_Test") -> bool:
        """Whether the test is still there, under any name and in any file, with whatever more at its end."""
        same = other.body[: len(self.body)] == self.body and self.cases <= other.cases
        return same and other.switches <= self.switches

    def is_stronger_than(self, other: "_Test") -> bool:
        return self.checks > other.checks or len(self.cases) > len(other.cases) or self.switches < other.switches


@dataclass(frozen=True)
class _TestFile:
    tests: list[_Test]
    support: list[ast.stmt]  # fixtures, helpers and data, at the top and in classes


def _identifiers(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute):
            yield node.id if isinstance(node, ast.Name) else node.attr


def _switches(tree: ast.AST) -> int:
    return sum(bool(_SWITCHED_OFF.search(name)) for name in _identifiers(tree))


def _read(repo: Repo, commit: str, path: str | None) -> _TestFile | None:
    """Read a file's tests. None if this Python cannot parse it."""
    file = _TestFile([], [])
    if path is None or not path.endswith(".py"):
        return file

    def visit(statements: list[ast.stmt], marks: tuple[ast.expr, ...], collected: bool, in_class: bool = False) -> None:
        for node in statements:
            if isinstance(node, Function) and node.name.startswith("test") and collected:
                file.tests.append(_Test(node.name, node, (*marks, *node.decorator_list), in_class))
            elif isinstance(node, ast.ClassDef):
                file.support.extend(ast.Expr(base) for base in node.bases)
                runs = collected and ("Test" in node.name or bool(node.bases))
                visit(node.body, (*marks, *node.decorator_list), runs, in_class=True)
            elif not isinstance(node, ast.Import | ast.ImportFrom | ast.Pass) and not _is_docstring(node):
                file.support.append(node)

    try:
        with warnings.catch_warnings(action="ignore"):
            visit(ast.parse(repo.read(commit, path) or b"").body, (), is_test_file(path, django=True))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return file


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _pytest_settings_differ(repo: Repo, change: Change, file: FileChange) -> bool:
    sides = ((change.commits.merge_base, file.old_path), (change.commits.head, file.new_path))
    before, after = (_PYTEST_SECTION.findall((path and repo.read(commit, path)) or b"") for commit, path in sides)
    return b"".join(before).split() != b"".join(after).split()


def find_suspects(repo: Repo, change: Change, *, tests_only: bool) -> Suspects:
    """The tests that may have been weakened. In a change to tests alone, any edit but an addition is suspect.

    Beside a change to the code, tests are edited as a matter of course. There only a test that is removed, switched
    off, or left with fewer checks or cases is.
    """
    suspects, prefix = Suspects(), f"{repo.folder}/" if repo.folder else ""
    versions: list[tuple[str, _TestFile | None, _TestFile | None]] = []
    for file in change.files:
        path = (file.old_path or file.new_path or "").removeprefix(prefix)
        if is_test_code(path) and path.endswith(".py"):
            before = _read(repo, change.commits.merge_base, file.old_path)
            versions.append((path, before, _read(repo, change.commits.head, file.new_path)))
        elif tests_only and (
            (is_test_code(path) and file.old_path)  # test data
            or (_PYTEST_CONFIG.fullmatch(path) and _pytest_settings_differ(repo, change, file))
        ):
            suspects.prefixes.add("")
    remaining = [test for _, _, after in versions if after for test in after.tests]
    support = {ast.dump(node) for _, _, after in versions if after for node in after.support}
    files, inherited = set[str](), False
    for path, before, after in versions:
        whole = f"{path}::" if is_test_file(path, django=True) else ""
        if before is None or after is None:
            suspects.prefixes.update([whole] if tests_only else [])
            files.add(path)
            continue
        lost = [test for test in before.tests if _is_suspect(test, remaining, tests_only)]
        switched_off = sum(map(_switches, after.support)) > sum(map(_switches, before.support))
        reworked = any(ast.dump(node) not in support for node in before.support) or (not whole and after.support)
        if (switched_off and (before.tests or not whole)) or (tests_only and reworked):
            suspects.prefixes.add(whole)
            lost = before.tests
        suspects.prefixes.update(f"::{test.name}#" for test in lost)
        suspects.names.update(name for test in lost for name in _identifiers(test.node))
        files.update([path] if lost or whole in suspects.prefixes else [])
        inherited |= any(test.is_method for test in lost)
    is_anywhere = inherited or "" in suspects.prefixes or _is_imported(repo, change, files)
    suspects.files = None if is_anywhere else files
    return suspects


def _is_imported(repo: Repo, change: Change, paths: set[str]) -> bool:
    """Whether another file of the base may run the tests of one of these as its own."""
    names = [word for path in paths for word in ("-e", PurePosixPath(path).stem)]
    return bool(names and repo.run("grep", "-lwF", *names, change.commits.merge_base, "--", ":/*.py").stdout)


def _is_suspect(test: _Test, remaining: list[_Test], tests_only: bool) -> bool:
    namesakes = [other for other in remaining if other.name == test.name]
    if any(test.is_kept_in(other) for other in (*namesakes, *remaining)):
        return False
    return tests_only or all(test.is_stronger_than(other) for other in namesakes)
