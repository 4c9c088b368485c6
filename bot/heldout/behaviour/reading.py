"""What the source says about a function: its literals, its statements, and where a mutant takes effect."""

import ast
import contextlib
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from heldout.deadline import NEVER, Deadline
from heldout.model.mutants import Mutant
from heldout.project.definitions import Function, assigned, mentioned
from heldout.project.layout import is_test_code
from heldout.project.project import Project
from heldout.project.syntax_trees import parsed


@dataclass(frozen=True)
class Reach:
    """Where a mutant shows."""

    functions: frozenset[int]  # first lines; none: anywhere in its file
    lines: frozenset[int]  # a call must run one of these; none: any call


class File:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self._tree = parsed(self.content)
        self._functions = {first_line(node): node for node in ast.walk(self._tree) if isinstance(node, Function)}
        self._constants: dict[str, ast.stmt] = {
            name: node for node in _outside_functions(self._tree) for name in assigned(node)
        }

    def reach(self, mutant: Mutant) -> Reach:
        line = mutant.start.line
        around = [node for first, node in self._functions.items() if first <= line <= (node.end_lineno or 0)]
        if around:
            inner = max(around, key=first_line)
            spans = [span for span in map(_header, _statements(inner.body)) if line in span]
            return Reach(frozenset(map(first_line, around)), frozenset(spans[-1] if spans else ()))
        names = {name for name, node in self._constants.items() if line in _header(node)}
        for name, node in self._constants.items():  # a table built from the constant, say
            if names & mentioned(node):
                names.add(name)
        users = frozenset(first for first, node in self._functions.items() if names & mentioned(node))
        return Reach(users, frozenset())

    def span(self, line: int) -> range:
        """The lines of the function at `line`."""
        return range(line, (self._functions[line].end_lineno or line) + 1) if line in self._functions else range(0)

    @property
    def functions(self) -> list[int]:
        return sorted(self._functions)

    def digest(self, line: int) -> str:
        """A hash of the function at `line`, which stays the same when it moves or its comments change."""
        node = self._functions.get(line)
        return hashlib.sha256(ast.dump(node).encode() if node else self.content).hexdigest()[:16]

    def literals(self, line: int, *, decorators: bool = False) -> list[Any]:
        """The literals in the function at `line`, and in the constants that it uses."""
        if not (node := self._functions.get(line)):
            return []
        body = node.body if ast.get_docstring(node) is None else node.body[1:]
        used = [self._constants[name] for name in sorted(mentioned(node) & self._constants.keys())]
        return [
            value
            for part in (*node.args.defaults, *(node.decorator_list if decorators else ()), *body, *used)
            for value in literals_in(part)
        ]

    def compared_with(self, line: int, parameter: str) -> list[Any]:
        """Literals that a function tests a parameter against. A test of its truth counts as one against 0."""
        found: list[Any] = []
        truth_tests = (parameter, f"not {parameter}")
        for node in ast.walk(self._functions[line]) if line in self._functions else ():
            if isinstance(node, ast.Compare):
                sides = [node.left, *node.comparators]
                if any(ast.unparse(side) in (parameter, f"len({parameter})") for side in sides):
                    found += [value for side in sides for value in literals_in(side)]
            elif isinstance(node, (ast.If, ast.IfExp, ast.While)) and ast.unparse(node.test) in truth_tests:
                found.append(0)
        return found

    def unreached(self, line: int, lines_run: set[int]) -> bool:
        """Whether a function has a statement that did not run, leaving aside those on the way to a `raise`."""
        if not (node := self._functions.get(line)):
            return True
        return any(lines_run.isdisjoint(_header(statement)) for statement in _statements(node.body, returning=True))

    def lists_a_set(self, line: int) -> bool:
        """Whether a function has `list(set(...))`, whose order is an accident even if it never varies."""
        return line in self._functions and any(
            isinstance(node, ast.Call) and ast.unparse(node).startswith(("list(set(", "tuple(set(", "list({"))
            for node in ast.walk(self._functions[line])
        )


class Sources:
    """The Python files of one version of a project, less its tests. Reading them all keeps to `deadline`."""

    def __init__(self, project: Project, also: Iterable[str] = (), deadline: Deadline = NEVER) -> None:
        self.project, self._deadline = project, deadline
        files = deadline.in_time(project.files())
        self._python = [path for path, entry in files if path.endswith(".py") and entry.is_file(follow_symlinks=False)]
        self._paths = {*also, *(path for path in self._python if not is_test_code(path))}
        self.paths = sorted(self._paths)
        self._files: dict[str, File] = {}

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def file(self, path: str) -> File:
        if path not in self._files:
            self._files[path] = File((self.project.root / path).read_bytes() if path in self else b"")
        return self._files[path]

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        return ((path, (self.project.root / path).read_bytes()) for path in self._deadline.in_time(paths))

    def attributes_in_tests(self) -> set[str]:
        """The attributes that tests and doctests mention, which makes them part of the interface."""
        return {name for text in self._tests() for name in re.findall(r"\.([^\W\d_]\w*)", text)}

    def tests_name(self, *words: str) -> bool:
        return any(word in text for text in self._tests() for word in words)

    def _tests(self) -> Iterator[str]:
        for path, content in self.contents(self._python):
            text = content.decode(errors="replace")
            yield text if is_test_code(path) else "\n".join(re.findall(">>> .*", text))


def first_line(node: Function) -> int:
    return min(each.lineno for each in (node, *node.decorator_list))


def _blocks(node: ast.AST) -> list[list[ast.stmt]]:
    clauses = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    blocks = (getattr(each, name, None) for each in clauses for name in ("body", "orelse", "finalbody"))
    return [block for block in blocks if block]


def _statements(block: list[ast.stmt], *, returning: bool = False) -> Iterator[ast.stmt]:
    """The statements of a block that run when they are reached, outer ones first."""
    if returning and isinstance(block[-1], ast.Raise):
        return
    for node in block:
        silent = isinstance(node, (ast.Expr, ast.AnnAssign)) and isinstance(node.value, (ast.Constant, type(None)))
        if not (silent or isinstance(node, (ast.Global, ast.Nonlocal, ast.Pass, ast.Try))):
            yield node
        for inner in _blocks(node):
            yield from _statements(inner, returning=returning)


def _header(node: ast.stmt) -> range:
    """A statement's own lines, without its block."""
    blocks = _blocks(node)
    last = max(node.lineno, blocks[0][0].lineno - 1) if blocks else node.end_lineno or node.lineno
    return range(node.lineno, last + 1)


def _outside_functions(node: ast.AST) -> Iterator[ast.stmt]:
    for statement in (statement for block in _blocks(node) for statement in block):
        if not isinstance(statement, Function):
            yield statement
            yield from _outside_functions(statement)


def literals_in(node: ast.AST) -> Iterable[Any]:
    if isinstance(node, ast.Raise):  # the words of a message make poor inputs
        return
    if isinstance(node, ast.Constant) and type(node.value) in (str, bytes):
        yield node.value
    elif (number := _folded(node)) is not None:
        yield number
    for child in ast.iter_child_nodes(node):
        yield from literals_in(child)


def _folded(node: ast.AST) -> int | float | None:
    """The value of `-1`, `24 * 3600` or `2**16`."""
    number: Any = None
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        number = node.value
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and (inner := _folded(node.operand)):
        number = -inner
    elif isinstance(node, ast.BinOp) and (left := _folded(node.left)) and (right := _folded(node.right)):
        with contextlib.suppress(ArithmeticError):
            if isinstance(node.op, ast.Mult):
                number = left * right
            elif isinstance(node.op, ast.Pow) and 0 < right <= 128 and left > 0:
                number = left**right
    return number if number is not None and abs(number) < 1e150 else None
