"""How many cases a run will report, told without running. Each set of a test's parameters is a case."""

import ast
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from heldout.hidden.cases.pytest_cases import Function, Source, assignments
from heldout.model.text import plural

_BUILT_IN_FIXTURES = frozenset(
    {"cache", "capfd", "capfdbinary", "caplog", "capsys", "capsysbinary", "monkeypatch", "pytestconfig", "recwarn"}
    | {"request", "subtests", "tmp_path", "tmp_path_factory", "tmpdir", "tmpdir_factory", "self", "cls"}
)
_PLAIN_BASES = ("TestCase", "object")


@dataclass(frozen=True)
class Count:
    least: int = 1
    exact: bool = True  # False: only a run can tell whether there are more

    @classmethod
    def total(cls, counts: Iterable["Count"]) -> "Count":
        listed = list(counts)
        return cls(sum(count.least for count in listed), all(count.exact for count in listed))

    def __str__(self) -> str:
        return f"{self._qualifier}{self.least:,}"

    def of(self, noun: str) -> str:
        return self._qualifier + plural(self.least, noun)

    @property
    def _qualifier(self) -> str:
        return "" if self.exact else "at least "


def count_tests(source: Source, conftests: Iterable[Source]) -> dict[str, Count]:
    """The cases of each test in a file, by its name. `conftests` are the hidden ones that apply to it."""
    file = _CaseCounter(source, [*conftests, source])
    return {test.name: file.count(test.node, test.marks) for test in source.tests}


class _CaseCounter:
    def __init__(self, source: Source, scope: list[Source]) -> None:
        functions = [node for each in scope for node in ast.walk(each.tree) if isinstance(node, Function)]
        self._fixtures = {node.name: node for node in functions if _fixture_options(node) is not None}
        self._automatic = [name for name, node in self._fixtures.items() if "autouse" in (_fixture_options(node) or ())]
        self._constants = _constants(source.tree)
        # A hook can give any test parameters, and a subclass runs the tests of its bases again.
        self._is_plain = not (any(node.name == "pytest_generate_tests" for node in functions) or _inherits(source.tree))

    def count(self, test: Function, marks: Iterable[ast.expr]) -> Count:
        rows, given, wanted = [], set[str](), [*_arguments(test), *self._automatic]
        for mark in marks:
            kind = ast.unparse(getattr(mark, "func", mark))
            if isinstance(mark, ast.Call) and kind.endswith("parametrize"):
                parts = dict(zip(("argnames", "argvalues"), mark.args, strict=False))
                parts |= {keyword.arg: keyword.value for keyword in mark.keywords if keyword.arg}
                given.update(self._words(parts.get("argnames")))
                rows.append(self._length(parts.get("argvalues")))
            elif isinstance(mark, ast.Call) and kind.endswith("usefixtures"):
                wanted += self._words(mark)
            elif "mark." not in kind and "patch" not in kind and not kind.startswith("unittest."):
                rows.append(None)  # a decorator from elsewhere
        exact = self._is_plain and None not in rows and self._have_no_parameters(wanted, given)
        return Count(math.prod(length or 1 for length in rows), exact)  # with no rows, a test is one skipped case

    def _have_no_parameters(self, fixtures: list[str], settled: set[str]) -> bool:
        """Whether these fixtures run a test just once. That is not known of the project's, or of a plugin's."""
        while fixtures:
            name = fixtures.pop()
            if name in settled or name in _BUILT_IN_FIXTURES:
                continue
            settled.add(name)
            if name not in self._fixtures or "params" in (_fixture_options(self._fixtures[name]) or ()):
                return False
            fixtures += _arguments(self._fixtures[name])
        return True

    def _resolved(self, node: ast.expr | None) -> ast.expr | None:
        return self._constants.get(node.id) if isinstance(node, ast.Name) else node

    def _words(self, node: ast.expr | None) -> Iterator[str]:
        for part in ast.walk(self._resolved(node) or ast.Tuple([])):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                yield from part.value.replace(",", " ").split()

    def _length(self, node: ast.expr | None) -> int | None:
        match self._resolved(node):
            case ast.List(rows) | ast.Tuple(rows) if not any(isinstance(row, ast.Starred) for row in rows):
                return len(rows)
            case ast.Call(ast.Name("range"), bounds, []):
                try:
                    return len(range(*map(ast.literal_eval, bounds)))
                except (ValueError, TypeError, OverflowError):
                    return None
        return None


def _arguments(function: Function) -> list[str]:
    return [argument.arg for argument in (*function.args.args, *function.args.kwonlyargs)]


def _fixture_options(function: Function) -> set[str | None] | None:
    """The keywords that its `fixture` decorator is given. None: it has none."""
    for decorator in function.decorator_list:
        if ast.unparse(getattr(decorator, "func", decorator)).endswith("fixture"):
            return {keyword.arg for keyword in getattr(decorator, "keywords", ())}
    return None


def _constants(tree: ast.Module) -> dict[str, ast.expr]:
    """What the file binds once, and then neither adds to nor takes from."""
    bound: Counter[str] = Counter()
    for node in ast.walk(tree):
        match node:
            case (
                ast.Name(name, ast.Store())
                | ast.Attribute(ast.Name(name))
                | ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del())
            ):
                bound[name] += 1
    return {name: value for name, value in assignments(tree.body) if bound[name] == 1}


def _inherits(tree: ast.Module) -> bool:
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name.startswith("Test")]
    return any(not ast.unparse(base).endswith(_PLAIN_BASES) for node in classes for base in node.bases)
