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
from heldout.project.definitions import Function, defined, mentioned
from heldout.project.layout import is_test_code, module_name
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed

_SET_UP = re.compile(r"set_?up_?(module|function)|tear_?down_?(module|function)", re.IGNORECASE)


@dataclass(frozen=True)
class Piece:
    """One statement at the top of a file."""

    text: str
    names: frozenset[str]  # that it binds
    is_import: bool = False  # and so may move to the top
    acts_alone: bool = False  # on every case of its file, unasked


class SuiteSource:
    """The public tests' files."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._paths = {path for path, _ in project.files() if path.endswith(".py") and is_test_code(path)}
        self.loaded = set(map(str, Fixtures.find(project).conftests_for("test_draft.py")))  # by any hidden run
        self.tree = functools.cache(self._tree)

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

    def path_of(self, module: str, importer: str) -> str | None:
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
    stored = {each.id for each in ast.walk(statement) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    return defined(statement) & stored if isinstance(statement, ast.Assign | ast.AnnAssign) else defined(statement)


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
            for name in {name for each in suite.tree(provider).body for name in bound_by(each)}:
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
        for statement in body:
            is_idle = "__name__" in mentioned(statement) or not mentioned(statement)
            is_done = path in self._suite.loaded and own.isdisjoint(mentioned(statement))
            if bound_by(statement) & {"*", "annotations"} or not (bound_by(statement) or is_idle or is_done):
                self._take(path, statement, acts_alone=not bound_by(statement))

    def _origins(self, path: str, name: str, depth: int = 0) -> Iterator[tuple[str, ast.stmt]]:
        """The statements that bind a name, also in the test files that it is imported from."""
        for statement in (each for each in self._suite.tree(path).body if name in bound_by(each)):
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
            self.needs_of(path, without_tests(statement))
            self.found[statement] = path, acts_alone
        elif acts_alone and statement in self.found:
            self.found[statement] = path, True

    def needs_of(self, path: str, node: ast.AST) -> None:
        for each in ast.walk(node):
            if isinstance(each, ast.Name):
                self._name(path, each.id)
            elif isinstance(each, Function) and (fixture_mark(each) or each.name.startswith("test")):
                for argument in each.args.args:
                    self._fixture(argument.arg)
            elif isinstance(each, ast.Call) and ast.unparse(each.func).endswith(("usefixtures", "getfixturevalue")):
                for word in each.args:
                    self._fixture(str(getattr(word, "value", "")))


def without_tests(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.ClassDef):
        statement = copy.copy(statement)
        kept = [each for each in statement.body if not (isinstance(each, Function) and each.name.startswith("test"))]
        statement.body = kept or [ast.Pass()]
    return statement


def set_up_for(suite: SuiteSource, path: str, nodes: Iterable[ast.AST], *, shares_fixtures: bool) -> tuple[Piece, ...]:
    """What `nodes` need, were they in the test file at `path`, in an order in which it can run.

    Unless it `shares_fixtures`, each case gets them anew, and so owes nothing to an earlier one.
    """
    gathering = _Gathering(suite, path)
    for node in nodes:
        gathering.needs_of(path, node)
    found = gathering.found
    files = list(dict.fromkeys(file for file, _ in reversed(found.values())))[::-1]
    pieces, has_acted = [], set()
    for statement in sorted(found, key=lambda each: (files.index(found[each][0]), each.lineno)):
        file, acts_alone = found[statement]
        is_import = isinstance(statement, ast.Import | ast.ImportFrom) and file not in has_acted
        has_acted |= {file} if acts_alone and not bound_by(statement) else set()
        text = _text(statement, file, shares_fixtures)
        pieces.append(Piece(text, frozenset(bound_by(statement) - {"*"}), is_import, acts_alone))
    if clash(
        pieces,
        pieces,
        files={text: found[each][0] for each in found for text in [_text(each, found[each][0], shares_fixtures)]},
    ):
        raise Unwritable
    return tuple(dict.fromkeys(pieces))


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


def clash(some: Iterable[Piece], others: Iterable[Piece], files: dict[str, str] | None = None) -> bool:
    """Whether a name would get two meanings. One of the `files` may give it several, one after the other."""
    meanings: dict[str, set[str]] = {}
    for piece in some:
        for name in piece.names:
            meanings.setdefault(name, set()).add(piece.text)

    def differ(text: str, other: str) -> bool:
        is_same_package = text.startswith("import ") and other.startswith("import ") and " as " not in text + other
        return text != other and not is_same_package and not (files and files[text] == files[other])

    return any(differ(piece.text, text) for piece in others for name in piece.names for text in meanings.get(name, ()))
