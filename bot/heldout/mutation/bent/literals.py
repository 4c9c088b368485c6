"""The fixed values in a piece of source."""

import ast
from collections.abc import Mapping

_DEEPEST = 4


def folded(node: ast.AST) -> object:
    """The value of a literal, or of text that is put together from literals. `...` if it is neither."""
    match node:
        case ast.BinOp(left, ast.Add(), right):
            first, second = folded(left), folded(right)
            return first + second if isinstance(first, str) and isinstance(second, str) else ...
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    return ...


def values_in(node: ast.AST) -> set[object]:
    return {value for each in ast.walk(node) if (value := folded(each)) is not ...}


def fixed_parts(node: ast.expr, constants: Mapping[str, ast.expr], depth: int = 0) -> list[object] | None:
    """The literals that an expression is built from, such as `date(2020, 1, 31)`. None if anything in it varies."""
    if (value := folded(node)) is not ...:
        return [value]
    parts: list[ast.expr | None] = [None]
    match node:
        case ast.Name(name) if name in constants and depth < _DEEPEST:
            parts = [constants[name]]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            parts = [*items]
        case ast.Dict(keys, values):
            parts = [*keys, *values]
        case ast.Call(ast.Name() | ast.Attribute(ast.Name()), arguments, keywords) if _makes_a_value(node.func):
            parts = [*arguments, *(keyword.value for keyword in keywords)] or [None]
    found = [fixed_parts(part, constants, depth + 1) if part else None for part in parts]
    return None if None in found else [value for values in found for value in values or ()]


def _makes_a_value(called: ast.expr) -> bool:
    name = ast.unparse(called).rpartition(".")[2]
    return name[:1].isupper() or name in ("date", "datetime", "time", "timedelta", "float", "int", "frozenset", "set")
