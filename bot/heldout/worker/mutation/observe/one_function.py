"""What one function does in a test, as two digests that runs with and without a mutant can be compared by.

Inside: after one statement, its variables and which statement is next.
Outside: each result, the arguments afterwards, each statement that acts, and each call that leaves the project.

Both leave out what was already so when the function began, such as an object's id or its time of creation.
"""

import ast
import contextlib
import dis
import functools
import os
import re
import sys
import threading
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ..setting import Message, Setting
from .state import UNREAD, Fact, facts

_MOST_CALLS = 100  # that are watched in one test
# A test that needs more says nothing, since two runs would be cut at different points.
_MOST_LOOKS, _MOST_LINES = 1000, 50_000
_HAS_NO_EFFECT = re.compile(
    r"<.*|.*/python[\d.]+t?/(re|sre_\w+|enum|typing|collections|functools|dataclasses|json|textwrap|copy|string|logging)\b.*"
)
_CONTAINERS = (list, dict, set)


@dataclass(frozen=True)
class _Statement:
    number: int  # since a mutant can move lines
    node: ast.stmt
    names: tuple[str, ...]


def _statements(path: str, line: int) -> tuple[tuple[str, int], dict[int, _Statement]]:
    """The name and first line of the function around a line, and the statement that each of its lines belongs to."""
    with open(path, "rb") as file:
        nodes = ast.walk(ast.parse(file.read()))
    functions = (each for each in nodes if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef)))
    *_, function = (each for each in functions if each.body[0].lineno <= line <= (each.end_lineno or 0))
    inner = (each for each in ast.walk(function) if isinstance(each, ast.stmt))
    by_line: dict[int, _Statement] = {}
    for number, node in enumerate(sorted(inner, key=lambda each: (each.lineno, each.col_offset))):
        names = sorted({each.id for each in ast.walk(node) if isinstance(each, ast.Name)})
        lines = range(node.lineno, (node.end_lineno or 0) + 1)
        by_line |= dict.fromkeys(lines, _Statement(number, node, tuple(names)))
    return (function.name, min(each.lineno for each in (function, *function.decorator_list))), by_line


class FunctionWatch:
    def __init__(self, setting: Setting, target: int, line: int, target_of: Callable[[str], int | None]) -> None:
        """It watches the statement on this line, from now on."""
        self._function, self.statements = _statements(setting.targets[target], line)
        self.statement, self._top = self.statements[line], os.path.join(setting.top, "")
        self._target, self._target_of = target, target_of
        self._is_own, self._has_effect = functools.cache(self._is_own_file), functools.cache(self._is_foreign)
        self._begin()

    def _begin(self) -> None:
        self._calls: dict[FrameType, _Call] = {}
        self.running = self.lines = self._looks = 0
        self.seen = {"inside": 0, "outside": 0, "runs": 0, "unseen": 0}
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def take(self) -> Message:
        """What the last test showed. `runs` counts the statement's, and `unseen` where a difference could hide."""
        seen = dict.fromkeys(self.seen, 0) if self.is_cut else self.seen
        self._begin()
        return seen

    @property
    def is_cut(self) -> bool:
        return self._looks >= _MOST_LOOKS or self.lines >= _MOST_LINES

    def _is_own_file(self, file: str) -> bool:
        return file.startswith(self._top) and "site-packages" not in file

    def _is_foreign(self, file: str) -> bool:
        return not (self._is_own(file) or _HAS_NO_EFFECT.fullmatch(file))

    def _is_own_class(self, kind: type) -> bool:
        return self._is_own(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")

    def look(self, named: Iterable[tuple[str, Any]]) -> list[Fact]:
        self._looks += 1
        return list(facts(named, self._is_own_class))

    def note(self, side: str, *what: object) -> None:
        self.seen[side] = zlib.crc32(ascii(what).encode(), self.seen[side])

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if self.is_cut or (len(self._calls) >= _MOST_CALLS and not self.running):
            sys.settrace(None)  # so that the rest of the test runs at full speed
            return None
        if (code.co_name, code.co_firstlineno) == self._function and self._target_of(code.co_filename) == self._target:
            if frame not in self._calls and len(self._calls) < _MOST_CALLS:  # a generator is called at each step
                self._calls[frame] = _Call(self, frame)
            if call := self._calls.get(frame):
                self.running += 1
                return call.trace
        caller = frame.f_back
        if self.running and caller and self._is_own(caller.f_code.co_filename) and self._has_effect(code.co_filename):
            self.note("outside", code.co_name, self.look(each for each in frame.f_locals.items() if each[0] != "self"))
        return None


class _Call:
    def __init__(self, watch: FunctionWatch, frame: FrameType) -> None:
        self._watch = watch
        self._raised: object = None
        self._at: _Statement | None = None
        shared = (name for name in frame.f_code.co_names if name in frame.f_globals)
        self._given = [*frame.f_locals.items(), *((name, frame.f_globals[name]) for name in shared)]
        self._at_first = set(watch.look(self._given))

    def _news(self, named: Iterable[tuple[str, Any]]) -> list[Fact]:
        return [each for each in self._watch.look(named) if each not in self._at_first]

    def _variables(self, frame: FrameType, statement: _Statement) -> list[Fact]:
        variables = frame.f_locals
        return self._news((name, variables[name]) for name in statement.names if name in variables)

    def trace(self, frame: FrameType, event: str, result: Any) -> Any:
        watch = self._watch
        watch.lines += 1
        if watch.is_cut:
            sys.settrace(None)
        elif event == "exception":
            self._raised = [result[0].__name__, getattr(result[1], "args", result[1])]
        elif event == "return":
            watch.running -= 1
            has_result = dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith(("RETURN", "YIELD", "RESUME"))
            news = [*self._news([("result", result if has_result else self._raised)]), *self._news(self._given)]
            watch.note("outside", news)
            watch.seen["unseen"] += any(said == UNREAD for _, said in news)
            self._leave(frame, None)
        elif (statement := watch.statements.get(frame.f_lineno)) and statement is not self._at:
            self._leave(frame, statement.number)
            self._enter(frame, statement)
        return self.trace

    def _leave(self, frame: FrameType, following: int | None) -> None:
        watch = self._watch
        if self._at is watch.statement:
            watch.note("inside", following, self._news(frame.f_locals.items()))

    def _enter(self, frame: FrameType, statement: _Statement) -> None:
        watch, self._at = self._watch, statement
        is_watched = statement is watch.statement
        acts = _acts(statement.node, frame) and not (is_watched and _is_so_already(statement.node, frame))
        if acts:
            watch.note("outside", statement.number, self._variables(frame, statement))
        watch.seen["runs"] += is_watched
        watch.seen["unseen"] += is_watched and acts


def _acts(statement: ast.stmt, frame: FrameType) -> bool:
    """Whether it is there for an effect, which may lie where no look can see it."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            return type(frame.f_locals.get(name)) not in _CONTAINERS
        case ast.Expr(ast.Call() | ast.Await()) | ast.With() | ast.AsyncWith():
            return True
        case ast.Assign(targets) | ast.Delete(targets):
            return any(_is_outside(each, frame) for target in targets for each in ast.walk(target))
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return _is_outside(target, frame)
    return False


def _is_outside(target: ast.AST, frame: FrameType) -> bool:
    code = frame.f_code
    if isinstance(target, ast.Name):
        return not isinstance(target.ctx, ast.Load) and target.id not in (*code.co_varnames, *code.co_cellvars)
    return isinstance(target, (ast.Attribute, ast.Subscript))


def _is_so_already(statement: ast.stmt, frame: FrameType) -> bool:
    """Whether it sets an attribute to a constant that this has."""
    match statement:
        case ast.Assign([ast.Attribute(ast.Name(name), attribute)], ast.Constant(value)):
            with contextlib.suppress(Exception):
                now = getattr(frame.f_locals[name], attribute)
                return type(now) is type(value) and bool(now == value)
    return False
