"""Probes that note how a condition within a statement came out, which following statements cannot tell."""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

from ..mutation.observe.tracing import Arc

NOTE = "__heldout_condition__"  # a built-in name, for `noted`
Span = tuple[int, int, int, int]  # the line and the column of a start and of an end


def span_of(node: ast.expr) -> Span:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def is_outcome(way: int) -> bool:
    """Whether the middle of an arc stands for a condition's outcome."""
    return way < 0


def noted(hits: set[int], value: Any, probe: int) -> Any:
    if type(value) is bool:  # asking anything else for its truth would run the project's code
        hits.add(probe + value)
    return value


class ConditionProber(ast.NodeTransformer):
    def __init__(self, target: int, meanings: list[list[Arc]], spans: Iterable[Sequence[int]]) -> None:
        self._target, self._meanings = target, meanings
        self._numbers = {tuple(span): number for number, span in enumerate(spans)}

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node, ast.expr) or (number := self._numbers.pop(span_of(node), None)) is None:
            return node
        probe = ast.Constant(len(self._meanings))
        self._meanings += [[(self._target, -1 - 2 * number - outcome, node.lineno)] for outcome in (False, True)]
        call = ast.Call(ast.Name(NOTE, ast.Load()), [node, probe], [])
        return ast.fix_missing_locations(ast.copy_location(call, node))
