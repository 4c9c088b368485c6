"""The fixtures, helpers and imports that a case brings with it, so that no later edit of the tests can bend it."""

import ast
import copy
import functools
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from heldout.behaviour.boundary.respelling import Unwritable
from heldout.hidden.run.fixtures import Fixtures
from heldout.mutation.removed.kinds import name_of
from heldout.project.definitions import Function, defined, mentioned
from heldout.project.layout import is_test_code, module_name
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed

_PLAIN_IMPORT = re.compile(r"import [\w.]+")
_SET_UP = re.compile(r"set_?up_?(module|function)|tear_?down_?(module|function)", re.IGNORECASE)


@dataclass(frozen=True)
class Piece:
    """One statement at the top of a file."""

    text: str
    names: frozenset[str]  # that it binds
    is_import: bool = False  # and so may move to the top
    acts_alone: bool = False  # on every case of its file, unasked


@dataclass(frozen=True)
class Needs:
    """What some code may take from around it."""

    names: tuple[str, ...]
    fixtures: tuple[str, ...]

    @classmethod
    def of(cls, *trees: ast.AST) -> "Needs":
        names, fixtures = set(), set()
        for node in (node for tree in trees for node in ast.walk(tree)):
            if isinstance(node, ast.Name):
                names.add(node.id)
            elif isinstance(node, Function) and (fixture_mark(node) or node.name.startswith("test")):
                fixtures |= {each.arg for each in node.args.args}
            elif isinstance(node, ast.Call) and name_of(node) in ("usefixtures", "getfixturevalue"):
                fixtures |= {str(getattr(each, "value", "")) for each in node.args}
        return cls(tuple(sorted(names)), tuple(sorted(fixtures)))


class SuiteSource:
    """The public tests' files."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._paths = {path for path, _ in project.files() if path.endswith(".py") and is_test_code(path)}
        self.loaded = set(map(str, Fixtures.find(project).conftests_for("test_draft.py")))  # by any hidden run
        self.tree, self.path_of = functools.cache(self._tree), functools.cache(self._path_of)
        self.binding, self.set_up = functools.cache(self._binding), functools.cache(self._set_up)

    def _tree(self, path: str) -> ast.Module:
        """With one name to an import, and none relative."""
        tree = parsed((self._project.root / path).read_bytes() if path in self._paths else b"")
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                package = self._package_of(path)[: 1 - node.level or None]
                node.module, node.level = ".".join([*package, *filter(None, [node.module])]), 0
        tree.body = [each for statement in tree.body for each in _one_by_one(statement)]
        return tree

    def _package_of(self, path: str) -> list[str]:
        parts = path.split("/")[:-1]
        while parts and not (self._project.root / "/".join(path.split("/")[: -len(parts)]) / "__init__.py").exists():
            parts = parts[1:]
        return parts or path.split("/")[:-1]

    def _binding(self, path: str) -> dict[str, list[ast.stmt]]:
        """The statements at the top of a file, by each name that they bind."""
        found: dict[str, list[ast.stmt]] = {}
        for statement in self.tree(path).body:
            for name in bound_by(statement):
                found.setdefault(name, []).append(statement)
        return found

    def _set_up(self, path: str, needs: Needs, shares_fixtures: bool) -> tuple[Piece, ...]:
        """What a case of the test file at `path` has to bring, in an order in which it can run.

        Unless it `shares_fixtures`, each case gets them anew, and so owes nothing to an earlier one.
        """
        gathering = _Gathering(self, path)
        gathering.meet(path, needs)
        return _pieces(gathering.found, shares_fixtures)

    def _path_of(self, module: str, importer: str) -> str | None:
        """The test file that an import names, if it is one."""
        roots = (*map(str, PurePosixPath(importer).parents), "src", "tests", "test")
        return next((path for root in roots for path in sorted(self._paths) if module_name(path, root) == module), None)

    def providers(self, path: str) -> list[str]:
        """The files whose fixtures a test file can use, the nearest first."""
        conftests = [str(folder / "conftest.py") for folder in PurePosixPath(path).parents]
        conftests = [each for each in conftests if each in self._paths]
        lists = (each for file in conftests for each in self.tree(file).body if "pytest_plugins" in defined(each))
        modules = (node.value for each in lists for node in ast.walk(each) if isinstance(node, ast.Constant))
        return [path, *conftests, *filter(None, (self.path_of(str(each), path) for each in modules))]


def _one_by_one(statement: ast.stmt) -> Iterator[ast.stmt]:
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        yield statement
        return
    for alias in statement.names:
        (single := copy.copy(statement)).names = [alias]
        yield single


def bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.If | ast.Try):
        inner = (each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.stmt))
        return {name for each in inner for name in bound_by(each)}
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        names = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
        return defined(statement) & {each.id for each in names if isinstance(each.ctx, ast.Store)}
    return defined(statement)


def fixture_mark(statement: ast.AST) -> ast.expr | None:
    marks = statement.decorator_list if isinstance(statement, Function) else []
    return next((each for each in marks if ast.unparse(getattr(each, "func", each)).endswith("fixture")), None)


def fixture_option(statement: ast.AST, name: str) -> object:
    options = getattr(fixture_mark(statement), "keywords", ())
    return next((getattr(each.value, "value", None) for each in options if each.arg == name), None)


class _Gathering:
    def __init__(self, suite: SuiteSource, path: str) -> None:
        self._suite, self._providers = suite, suite.providers(path)
        self.found: dict[ast.stmt, tuple[str, bool]] = {}  # each one's file, and whether it acts alone
        self._entered: set[str] = set()
        self._visited: set[ast.stmt] = set()
        for provider in reversed(self._providers):
            self._enter(provider)
            for name in suite.binding(provider):
                is_automatic = any(fixture_option(each, "autouse") for _, each in self._origins(provider, name))
                if is_automatic or (provider == path and _SET_UP.fullmatch(name)):
                    self._fixture(name, acts_alone=True) if is_automatic else self._name(path, name, acts_alone=True)

    def _enter(self, path: str) -> None:
        """Take what a file does as it is imported. Of one that is loaded anyway, only what it does with its own."""
        if path in self._entered:
            return
        self._entered.add(path)
        body = self._suite.tree(path).body
        own = {name for each in body if not isinstance(each, ast.Import | ast.ImportFrom) for name in bound_by(each)}
        for statement in (each for each in body if bound_by(each) <= {"*", "annotations"}):
            is_idle = "__name__" in mentioned(statement) or not mentioned(statement)
            is_done = path in self._suite.loaded and own.isdisjoint(mentioned(statement))
            if bound_by(statement) or not (is_idle or is_done):
                self._take(path, statement, acts_alone=not bound_by(statement))

    def _origins(self, path: str, name: str, depth: int = 0) -> Iterator[tuple[str, ast.stmt]]:
        """The statements that bind a name, also in the test files that it is imported from."""
        for statement in self._suite.binding(path).get(name, ()):
            inner: list[tuple[str, ast.stmt]] = []
            if isinstance(statement, ast.ImportFrom) and not statement.names[0].asname and depth < 5:
                other = self._suite.path_of(statement.module or "", path)
                inner = list(self._origins(other, name, depth + 1)) if other else []
            yield from inner or [(path, statement)]

    def _name(self, path: str, name: str, *, acts_alone: bool = False) -> None:
        for file, statement in self._origins(path, name):
            self._take(file, statement, acts_alone=acts_alone)

    def _fixture(self, name: str, *, acts_alone: bool = False) -> None:
        for path in self._providers:
            named = ((path, each) for each in self._suite.tree(path).body if fixture_option(each, "name") == name)
            for file, statement in (*named, *self._origins(path, name)):
                if fixture_mark(statement):
                    return self._take(file, statement, acts_alone=acts_alone)
        return None

    def _take(self, path: str, statement: ast.stmt, *, acts_alone: bool) -> None:
        if statement not in self._visited:
            self._visited.add(statement)
            self._enter(path)
            self.meet(path, Needs.of(without_tests(statement)))
            self.found[statement] = path, acts_alone
        elif acts_alone and statement in self.found:
            self.found[statement] = path, True

    def meet(self, path: str, needs: Needs) -> None:
        for name in needs.names:
            self._name(path, name)
        for name in needs.fixtures:
            self._fixture(name)


def without_tests(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.ClassDef):
        statement = copy.copy(statement)
        kept = [each for each in statement.body if not (isinstance(each, Function) and each.name.startswith("test"))]
        statement.body = kept or [ast.Pass()]
    return statement


def _pieces(found: dict[ast.stmt, tuple[str, bool]], shares_fixtures: bool) -> tuple[Piece, ...]:
    """A file comes after those that it imports from. Raises `Unwritable` if two give a name different meanings."""
    pieces: dict[Piece, None] = {}
    for file in list(dict.fromkeys(file for file, _ in reversed(found.values())))[::-1]:
        own, has_acted = [], False
        for statement in sorted((each for each in found if found[each][0] == file), key=lambda each: each.lineno):
            names, acts_alone = frozenset(bound_by(statement)), found[statement][1]
            is_import = isinstance(statement, ast.Import | ast.ImportFrom) and not has_acted
            own.append(Piece(_text(statement, file, shares_fixtures), names - {"*"}, is_import, acts_alone))
            has_acted |= not names
        if clash(pieces, own):
            raise Unwritable
        pieces |= dict.fromkeys(own)
    return tuple(pieces)


def _text(statement: ast.stmt, path: str, shares_fixtures: bool) -> str:
    statement = without_tests(statement)
    if not shares_fixtures and fixture_option(statement, "scope") and not fixture_option(statement, "loop_scope"):
        statement = copy.deepcopy(statement)
        mark = fixture_mark(statement)
        assert isinstance(mark, ast.Call)
        mark.keywords = [each for each in mark.keywords if each.arg != "scope"]
    return at_home(ast.unparse(statement), path).replace("fixture()\n", "fixture\n")


def at_home(text: str, path: str) -> str:
    """A hidden case runs in the project's root, and lies elsewhere."""
    return re.sub(r"\b__file__\b", lambda _: f"os.path.abspath({posixpath.normpath(path)!r})", text)


def clash(some: Iterable[Piece], others: Iterable[Piece]) -> bool:
    """Whether a name would get two meanings."""
    meanings = {name: piece.text for piece in some for name in piece.names}
    pairs = ((piece.text, meanings.get(name, piece.text)) for piece in others for name in piece.names)
    return any(text != other and not all(map(_PLAIN_IMPORT.fullmatch, (text, other))) for text, other in pairs)
