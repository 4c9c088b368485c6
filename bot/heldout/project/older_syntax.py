"""Source in a spelling that Python 3.11 can parse. Every statement keeps its lines.

It is for reading: type parameters are dropped, and a template string becomes an ordinary one.
"""

import ast
import functools
from typing import Any

import libcst as cst

_code = cst.Module([]).code_for_node
_INTERPOLATED = (cst.FormattedString, cst.TemplatedString)


@functools.lru_cache(64)
def in_older_syntax(content: bytes) -> bytes:
    """Raises SyntaxError if no version of Python takes it."""
    try:
        return cst.parse_module(content).visit(_Older()).bytes
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError):
        raise SyntaxError from None


class _Older(cst.CSTTransformer):
    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, (*_INTERPOLATED, cst.ConcatenatedString))

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = updated_node
        match node:
            case (
                cst.ExceptHandler(type=cst.Tuple(lpar=[]) as kinds)
                | cst.ExceptStarHandler(type=cst.Tuple(lpar=[]) as kinds)
            ):
                return node.with_changes(type=kinds.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()]))
            case cst.FunctionDef(type_parameters=cst.TypeParameters() as dropped):
                return node.with_changes(type_parameters=None, whitespace_after_name=_continued(dropped))
            case cst.ClassDef(type_parameters=cst.TypeParameters() as dropped):
                return node.with_changes(type_parameters=None, whitespace_after_name=_continued(dropped))
            case cst.TypeAlias(name=name, value=value, type_parameters=dropped):
                target = cst.AssignTarget(name, whitespace_before_equal=_continued(dropped))
                return cst.Assign([target], value, semicolon=node.semicolon)
            case cst.FormattedString() | cst.TemplatedString() | cst.ConcatenatedString() if not _is_known(node):
                text = _formatted(node)
                padding = "\n" * (_code(node).count("\n") - text.count("\n"))
                return cst.parse_expression(f"({text}{padding})")
        return node


def _continued(dropped: cst.CSTNode | None) -> cst.SimpleWhitespace:
    return cst.SimpleWhitespace(" \\\n" * (_code(dropped).count("\n") if dropped else 0))


def _is_known(node: cst.CSTNode) -> bool:
    try:
        ast.parse(f"({_code(node)})")
    except SyntaxError:
        return False
    return True


def _formatted(node: Any) -> str:
    """A string with expressions in it, as a call of `format`."""
    if isinstance(node, cst.ConcatenatedString):
        return f"{_formatted(node.left)} + {_formatted(node.right)}"
    if not isinstance(node, _INTERPOLATED):
        return str(node.value)
    values: list[str] = []

    def template(parts: Any) -> str:
        return "".join(each.value if hasattr(each, "value") else field(each) for each in parts)

    def field(part: Any) -> str:
        values.append(f"({_code(part.expression.visit(_Older()))})")
        conversion = f"!{part.conversion}" if part.conversion else ""
        return f"{{{conversion}:{template(part.format_spec or ())}}}"

    text = template(node.parts)
    return f"{'r' if 'r' in node.start.lower() else ''}{node.end}{text}{node.end}.format({', '.join(values)})"
