"""Conditions on the platform or on Python's version, and the code that they keep from running here."""

import ast
import operator
import os
import platform
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import libcst as cst

from heldout.mutation.generate.syntax import Syntax

_UNKNOWN: Any = object()
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge, ast.In: lambda part, whole: part in whole, ast.NotIn: lambda part, whole: part not in whole,
}  # fmt: skip
# A flag that comes from another module is known only by its name.
_ELSEWHERE = re.compile(r"_?((IS|ON)_)?(WIN|WIN32|WINDOWS|CYGWIN|MSYS2?|PYPY|JYTHON|PY2)", re.IGNORECASE)
_LEAVES = (cst.Return, cst.Raise, cst.Continue, cst.Break)


def _variables(syntax: Syntax) -> Iterator[str]:
    """Names that a parameter, a function or a class binds, which may mean something else there."""
    for node in syntax.nodes:
        match node.cst:
            case cst.Param(name=cst.Name(value=name)):
                yield name
            case cst.AssignTarget(target=cst.Name(value=name)) | cst.AnnAssign(target=cst.Name(value=name)):
                if any(isinstance(outer.cst, cst.FunctionDef | cst.ClassDef) for outer in node.ancestors()):
                    yield name


class Platform:
    def __init__(self, syntax: Syntax, python: tuple[int, int]) -> None:
        self._syntax = syntax
        self._facts = {
            "sys.platform": sys.platform,
            "os.name": os.name,
            "platform.system()": platform.system(),
            "platform.python_implementation()": "CPython",
            "sys.implementation.name": "cpython",
            "sys.version_info": (*python, 99),
            "sys.version_info.major": python[0],
            "sys.version_info.minor": python[1],
        }
        self._variables = set(_variables(syntax))

    def parts(self) -> Iterator[cst.CSTNode]:
        """Such conditions, the flags that hold them, and the branches that are not taken."""
        for node in self._syntax.nodes:
            match node.cst:
                case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))], value=value) if (
                    not node.indents
                ):
                    self._facts[name] = self._holds(value)
                    if self._facts[name] is not _UNKNOWN:
                        yield node.cst
                case cst.Comparison() | cst.Call():
                    if self._holds(node.cst) is not _UNKNOWN:
                        yield node.cst
                case cst.If(test=test, body=body, orelse=orelse) | cst.IfExp(test=test, body=body, orelse=orelse):
                    if (holds := self._holds(test)) is not _UNKNOWN:
                        yield from filter(None, (test, orelse if holds else body))
                        yield from self._after(node.cst) if holds else ()

    def _after(self, branch: cst.CSTNode) -> list[cst.CSTNode]:
        """What follows a branch that is always taken, and that never comes back."""
        parent = self._syntax[branch].parent
        last = branch.body.body[-1] if isinstance(branch, cst.If) else None
        last = last.body[-1] if isinstance(last, cst.SimpleStatementLine) else last
        if not (isinstance(last, _LEAVES) and parent and isinstance(parent.cst, cst.IndentedBlock)):
            return []
        return [each.cst for each in parent.children if each.start >= self._syntax[branch].end]

    def _holds(self, test: cst.CSTNode) -> Any:
        text = self._syntax.text(test)
        words = set(re.findall(r"\w+", text))
        flags = (word for word in words if isinstance(self._facts.get(word), bool) or _ELSEWHERE.fullmatch(word))
        if words.isdisjoint(("sys", "os", "platform")) and not any(flags):
            return _UNKNOWN
        try:
            value = self._value(ast.parse(f"({text})", mode="eval").body)
        except (SyntaxError, TypeError, ValueError, LookupError, RecursionError):
            return _UNKNOWN
        return value if isinstance(value, bool) else _UNKNOWN

    def _value(self, node: ast.expr) -> Any:
        if (text := ast.unparse(node)) in self._facts:
            return _UNKNOWN if text.partition(".")[0] in self._variables else self._facts[text]
        match node:
            case ast.Name(name) | ast.Attribute(attr=name):
                is_flag = name.isupper() and _ELSEWHERE.fullmatch(name) and name not in self._variables
                return False if is_flag else _UNKNOWN
            case ast.UnaryOp(ast.Not(), operand):
                return _UNKNOWN if (value := self._value(operand)) is _UNKNOWN else not value
            case ast.BoolOp(kind, operands):
                values, deciding = [self._value(each) for each in operands], isinstance(kind, ast.Or)
                if any(value is deciding for value in values):
                    return deciding
                return not deciding if all(isinstance(value, bool) for value in values) else _UNKNOWN
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
                known, other = self._value(left), self._value(right)
                if known is not _UNKNOWN:
                    return _COMPARISONS[type(comparison)](known, ast.literal_eval(right))
                if other is not _UNKNOWN:
                    return _COMPARISONS[type(comparison)](ast.literal_eval(left), other)
            case ast.Call(ast.Attribute(owner, "startswith"), [start]) if isinstance(name := self._value(owner), str):
                return name.startswith(ast.literal_eval(start))
            case ast.Subscript(owner, index) if isinstance(version := self._value(owner), tuple):
                if isinstance(index, ast.Slice) and index.upper:
                    return version[: ast.literal_eval(index.upper)]
                return version[ast.literal_eval(index)]
        return _UNKNOWN
