"""Which of the base's tests a change may have weakened, from reading their source."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from heldout.git.repo import Repo
from heldout.model.change import Change, FileChange
from heldout.mutation.weakened.settings import settings_differ
from heldout.project.definitions import Function, defined, mentioned, used_by
from heldout.project.layout import is_test_code, is_test_file

_SWITCHED_OFF = re.compile(r"skip|xfail|expectedFailure|collect_ignore|__test__", re.IGNORECASE)
_CHECKING_CALL = re.compile(r"assert|raises|warns|check|verify|expect", re.IGNORECASE)
_TELLING_NAME = re.compile(r"assert\w*|\w*(Error|Exception)|ANY|any|all")
_REPLACING_CALL = re.compile(r"patch|setattr|Mock|stub|suppress")


@dataclass
class Suspects:
    prefixes: set[str] = field(default_factory=set)  # of the base's test keys; "" is every test
    names: set[str] = field(default_factory=set)  # that those tests mention, which is how they reach constants
    files: set[str] | None = field(default_factory=set)  # that hold them; None: any may
    may_deselect: bool = False  # a setting has changed, so only pytest can say which tests it no longer picks up

    def __bool__(self) -> bool:
        return bool(self.prefixes)

    def add(self, functions: Collection[str]) -> None:
        self.prefixes.update(f"{function}#" for function in functions)
        if self.files is not None:
            self.files.update(function.partition("::")[0] for function in functions)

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

    @cached_property
    def expectations(self) -> set[str]:
        return _expectations(self.node)

    @cached_property
    def replacements(self) -> int:
        """Calls that put something else in the product's place, or swallow a failure."""
        calls = (node for part in (self.node, *self.marks) for node in ast.walk(part) if isinstance(node, ast.Call))
        return sum(bool(_REPLACING_CALL.search(ast.unparse(call.func))) for call in calls)

    def is_kept_in(self, other: "_Test") -> bool:
        """Whether the test is still there, under any name and in any file, with whatever more at its end."""
        same = other.body[: len(self.body)] == self.body and self.cases <= other.cases
        return same and other.switches <= self.switches

    def may_be_stronger_than(self, other: "_Test") -> bool:
        """Whether it may be. Only a run can tell a new expected value from a looser one."""
        has_more = self.checks > other.checks or len(self.cases) > len(other.cases)
        is_freer = self.switches < other.switches or self.replacements < other.replacements
        return has_more or is_freer or not self.expectations <= other.expectations


@dataclass(frozen=True)
class _TestFile:
    tests: list[_Test]
    support: list[ast.stmt]  # fixtures, helpers and data, at the top and in classes


def _identifiers(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute):
            yield node.id if isinstance(node, ast.Name) else node.attr


def _expectations(node: ast.AST, under: str = "") -> set[str]:
    """What is asserted, and inside which blocks. Names are left out, so that a rename alters none."""
    found = set()
    for child in ast.iter_child_nodes(node):
        is_check = isinstance(child, ast.Call) and _CHECKING_CALL.search(ast.unparse(child.func))
        if is_check or isinstance(child, ast.Assert):
            part = child.test if isinstance(child, ast.Assert) else child
            found.add(under + _nameless(part) + "".join(sorted(filter(_TELLING_NAME.fullmatch, mentioned(part)))))
        else:
            is_detour = isinstance(child, ast.If | ast.Try | ast.For | ast.While | ast.Lambda | Function)
            found |= _expectations(child, under + type(child).__name__ * is_detour)
    return found


def _nameless(node: ast.AST) -> str:
    return re.sub(r"\b(id|attr)='\w+'", "", ast.dump(node))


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


def find_suspects(repo: Repo, change: Change, *, tests_only: bool) -> Suspects:
    """The tests that may have been weakened. In a change to tests alone, any edit but an addition is suspect.

    Beside a change to the code, tests are edited as a matter of course. There only a test is that is removed or
    switched off, or that expects something else, itself or through a helper or a constant.
    """
    suspects, prefix = Suspects(), f"{repo.folder}/" if repo.folder else ""
    versions: list[tuple[str, _TestFile | None, _TestFile | None]] = []
    for file in change.files:
        path = (file.old_path or file.new_path or "").removeprefix(prefix)
        if is_test_code(path) and path.endswith(".py"):
            before = _read(repo, change.commits.merge_base, file.old_path)
            versions.append((path, before, _read(repo, change.commits.head, file.new_path)))
            suspects.may_deselect |= path.endswith("conftest.py") and _picks_tests(repo, change, file)
        elif settings_differ(
            repo, change.commits.merge_base, change.commits.head, file.old_path or file.new_path or ""
        ):
            suspects.prefixes.update([""] if tests_only else [])
            suspects.may_deselect = True
        elif tests_only and is_test_code(path) and file.old_path:  # test data
            suspects.prefixes.add("")
    remaining = [test for _, _, after in versions if after for test in after.tests]
    support = {ast.dump(node) for _, _, after in versions if after for node in after.support}
    files, inherited = set[str](), False
    loosened = _loosened(versions)
    for user in repo.files_with(change.commits.merge_base, loosened):
        path = user.removeprefix(prefix)
        if is_test_file(path, django=True) and all(path != each[0] for each in versions):
            versions.append((path, unchanged := _read(repo, change.commits.merge_base, user), unchanged))
            remaining += unchanged.tests if unchanged else []
            support |= {ast.dump(node) for node in unchanged.support} if unchanged else set()
    for path, before, after in versions:
        whole = f"{path}::" if is_test_file(path, django=True) else ""
        if before is None or after is None:
            suspects.prefixes.update([whole] if tests_only else [])
            files.add(path)
            continue
        lost = [
            test for test in before.tests if _is_suspect(test, remaining, tests_only) or used_by(test.node) & loosened
        ]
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


def _picks_tests(repo: Repo, change: Change, file: FileChange) -> bool:
    content = (file.new_path and repo.read(change.commits.head, file.new_path)) or b""
    return bool(re.search(rb"pytest_(collection_modifyitems|ignore_collect|pycollect_makeitem)", content))


def _loosened(versions: list[tuple[str, _TestFile | None, _TestFile | None]]) -> set[str]:
    """The names of the helpers that no longer assert what they did, and of the numbers that have another value."""
    names = set()
    for _, before, after in versions:
        now = {name: node for node in (after.support if after else ()) for name in defined(node)}
        for node in before.support if before else ():
            for name in defined(node) & now.keys():
                is_number = isinstance(getattr(getattr(node, "value", None), "value", None), int | float)
                if ast.dump(node) != ast.dump(now[name]) and (
                    is_number or _expectations(node) - _expectations(now[name])
                ):
                    names.add(name)
    return names


def _is_imported(repo: Repo, change: Change, paths: set[str]) -> bool:
    """Whether another file of the base may run the tests of one of these as its own."""
    return bool(repo.files_with(change.commits.merge_base, [PurePosixPath(path).stem for path in paths]))


def _is_suspect(test: _Test, remaining: list[_Test], tests_only: bool) -> bool:
    namesakes = [other for other in remaining if other.name == test.name]
    if any(test.is_kept_in(other) for other in (*namesakes, *remaining)):
        return False
    return tests_only or all(test.may_be_stronger_than(other) for other in namesakes)
