"""What can be known of a pytest file without running it."""

import ast
import codecs
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Any

from heldout.errors import PrivateError
from heldout.hidden.results import Label
from heldout.yamlfile import near_miss

Function = ast.FunctionDef | ast.AsyncFunctionDef
Marks = tuple[ast.expr, ...]
_LABEL_KEYS = [field.name for field in fields(Label)]


@dataclass(frozen=True)
class Test:
    name: str  # with its classes, as pytest writes it: "TestRefund::test_full"
    label: Label
    lines: range
    node: Function
    marks: Marks  # its decorators, and those of its classes and its file


@dataclass(frozen=True)
class Source:
    path: str
    tree: ast.Module
    lines: list[bytes]

    @classmethod
    def parse(cls, path: str, content: bytes) -> "Source":
        try:
            with warnings.catch_warnings(action="ignore"):  # a warning would print a hidden line
                return cls(path, ast.parse(content), content.removeprefix(codecs.BOM_UTF8).splitlines())
        except (SyntaxError, ValueError, RecursionError) as error:
            line, problem = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
            raise PrivateError(f"{path}, line {line}: heldout's Python cannot parse this: {problem}.") from None

    @cached_property
    def tests(self) -> tuple[Test, ...]:
        found = {}
        for name, marks, node in self._tests(self.tree.body, "", ()):
            first = min(part.lineno for part in (node, *node.decorator_list))
            label = reduce(lambda label, mark: self._label(mark, label), marks, Label())
            found[name] = Test(name, label, range(first - 1, node.end_lineno or first), node, marks)
        return tuple(found.values())

    @cached_property
    def shared_code(self) -> str:
        """The file's text without its tests."""
        inside = {line for test in self.tests for line in test.lines}
        return self.text(line for line, text in enumerate(self.lines) if text.strip() and line not in inside)

    def text(self, lines: Iterable[int]) -> str:
        """These lines, for a digest. The syntax tree would not do, since it differs between releases of Python."""
        return b"\n".join(self.lines[line] for line in lines).decode("latin-1")

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        """Every `heldout` mark, wherever it stands."""
        return tuple(self._label(node, Label()) for node in ast.walk(self.tree) if _is_mark(node))

    @cached_property
    def imports(self) -> frozenset[str]:
        """Dotted names that it may import, with their parents. A relative import counts from the hidden folder."""
        names = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                package = self.path.split("/")[: -node.level] if node.level else []
                names |= {".".join(filter(None, [*package, node.module, alias.name])) for alias in node.names}
        return frozenset(name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1))

    @cached_property
    def _assigned(self) -> dict[str, ast.expr]:
        return dict(assignments(self.tree.body))

    def _tests(self, body: list[ast.stmt], prefix: str, marks: Marks) -> Iterator[tuple[str, Marks, Function]]:
        marks = self._marked([value for name, value in assignments(body) if name == "pytestmark"], marks)
        for node in body:
            if isinstance(node, Function) and node.name.startswith("test"):
                if not any("fixture" in ast.unparse(getattr(mark, "func", mark)) for mark in node.decorator_list):
                    yield prefix + node.name, self._marked(node.decorator_list, marks), node
            elif isinstance(node, ast.ClassDef) and (
                node.name.startswith("Test") or any(ast.unparse(base).endswith("TestCase") for base in node.bases)
            ):
                yield from self._tests(node.body, f"{prefix}{node.name}::", self._marked(node.decorator_list, marks))

    def _marked(self, written: list[ast.expr], marks: Marks) -> Marks:
        for mark in map(self._resolved, written):
            marks = self._marked(mark.elts, marks) if isinstance(mark, ast.List | ast.Tuple) else (*marks, mark)
        return marks

    def _resolved(self, node: ast.expr) -> ast.expr:
        return self._assigned.get(node.id, node) if isinstance(node, ast.Name) else node

    def _label(self, mark: Any, label: Label) -> Label:
        """Apply a mark from the source: labels are published, and a running test could be made to say anything."""
        if not _is_mark(mark):
            return label
        where = f"{self.path}, line {mark.lineno}: the `heldout` mark"
        if mark.args:
            raise PrivateError(f"{where} takes only `category=`, `hint=`, `issue=` and `regression=`.")
        for keyword in mark.keywords:
            if keyword.arg not in _LABEL_KEYS:
                suggestion = near_miss(keyword.arg or "", _LABEL_KEYS)
                raise PrivateError(f"{where} takes only `category=`, `hint=`, `issue=` and `regression=`.{suggestion}")
            node, kind = self._resolved(keyword.value), {"issue": int, "regression": bool}.get(keyword.arg, str)
            if not isinstance(node, ast.Constant) or type(node.value) not in (kind, type(None)):
                literal = {int: "a number", bool: "True or False", str: "a string"}[kind]
                raise PrivateError(f"{where} needs {literal} for `{keyword.arg}`, written there or in a constant.")
            given: dict[str, Any] = {keyword.arg: node.value}
            label = replace(label, **given)
        return label


def _is_mark(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "heldout"


def assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr]]:
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from ((target.id, node.value) for target in targets if isinstance(target, ast.Name))
