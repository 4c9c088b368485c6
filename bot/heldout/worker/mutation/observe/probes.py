"""Code that notes its own statements as they run, at a fraction of a tracer's cost."""

import ast
import warnings
from types import CodeType
from typing import Any

from ..edits import TargetFile
from ..swap import nested
from .tracing import ANY_BRANCH, ANY_LINE, Arc

HITS = "__heldout_hits__"  # a built-in name, for the set that probes add their numbers to
_BRANCHING = (ast.If, ast.For, ast.AsyncFor, ast.While)


class Prober:
    def __init__(self, target: int, meanings: list[list[Arc]]) -> None:
        self._target, self._meanings = target, meanings

    def probe(self, place: ast.stmt | ast.expr, arcs: list[tuple[int, int]]) -> ast.expr:
        self._meanings.append([(self._target, start, end) for start, end in arcs])
        at: dict[str, Any] = {"lineno": place.lineno, "end_lineno": place.lineno, "col_offset": 0, "end_col_offset": 0}
        add = ast.Attribute(ast.Name(HITS, ast.Load(), **at), "add", ast.Load(), **at)
        return ast.Call(add, [ast.Constant(len(self._meanings) - 1, **at)], [], **at)

    def statement(self, place: ast.stmt, arcs: list[tuple[int, int]]) -> ast.stmt:
        call = self.probe(place, arcs)
        return ast.copy_location(ast.Expr(call), call)

    def add_to(self, tree: ast.Module) -> None:
        for node in list(ast.walk(tree))[1:]:
            if isinstance(node, ast.Lambda):
                probe = self.probe(node, [(ANY_LINE, node.lineno)])
                node.body = ast.copy_location(ast.BoolOp(ast.Or(), [probe, node.body]), node.body)
                continue
            entering = [(node.lineno, _first_line(node.body))] if isinstance(node, _BRANCHING) else []
            for name in ("body", "orelse", "finalbody"):
                if isinstance(block := getattr(node, name, None), list):
                    setattr(node, name, [part for statement in block for part in self._with_probe(statement)])
            if isinstance(node, _BRANCHING):
                node.body.insert(0, self.statement(node, entering))
                node.orelse.insert(0, self.statement(node, [(ANY_BRANCH, node.lineno)]))

    def _with_probe(self, statement: ast.stmt) -> list[ast.stmt]:
        if isinstance(statement, ast.Expr) and isinstance(getattr(statement.value, "value", None), str):
            return [statement]  # a docstring has to stay first
        # An `except` or a `case` is consulted without being entered, so it counts with its statement.
        clauses = [*getattr(statement, "handlers", ()), *(case.pattern for case in getattr(statement, "cases", ()))]
        arcs = [(ANY_BRANCH, part.lineno) for part in (*clauses, *getattr(statement, "decorator_list", ()))]
        arcs.append((ANY_LINE if isinstance(statement, _BRANCHING) else ANY_BRANCH, statement.lineno))
        return [self.statement(statement, arcs), statement]


def _first_line(block: list[ast.stmt]) -> int:
    """The line that a tracer would report on entering the block."""
    first = next((each for each in block if not isinstance(each, (ast.Global, ast.Nonlocal))), block[0])
    return min(int(part.lineno) for part in (first, *getattr(first, "decorator_list", ())))


def probed_code(source: TargetFile, target: int, meanings: list[list[Arc]]) -> dict[CodeType, CodeType]:
    """Each code object of a file, with its probed twin. What each new probe stands for is added to `meanings`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source.text)
            Prober(target, meanings).add_to(tree)
            probed = list(nested(compile(tree, source.path, "exec", dont_inherit=True)))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    plain = list(nested(source.code))
    twins = dict(zip(plain, probed, strict=True)) if len(plain) == len(probed) else {}
    return {
        code: twin
        for code, twin in twins.items()
        if (code.co_name, code.co_firstlineno, code.co_freevars)
        == (twin.co_name, twin.co_firstlineno, twin.co_freevars)
    }
